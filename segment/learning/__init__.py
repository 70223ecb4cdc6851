"""Learning from a few examples: pixels' classes, objects' classes, and the objects themselves."""
