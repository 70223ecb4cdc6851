"""Cues that measure how two regions differ: intensity, contour, texture and deep features."""
