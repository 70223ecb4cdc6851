"""The table of regions: each one's size, shape and brightness."""
