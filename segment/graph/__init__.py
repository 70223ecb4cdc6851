"""Affinity graphs over pixels, superpixels and points."""
