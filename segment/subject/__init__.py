"""Finds the subject of a picture among its superpixels, with or without hints."""
