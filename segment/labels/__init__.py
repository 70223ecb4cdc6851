"""Label maps: on a graph's nodes, in an array, or in chunks on disk."""
