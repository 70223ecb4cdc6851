"""Counting cells, particles and grains: a network's maps, their graph, and its cut."""
