"""How unlike two places are: intensity, contour, texture, deep features, and their weighing."""
