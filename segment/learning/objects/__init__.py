"""Tunes the objects network on a few examples. It needs the extra "train"."""
