"""Fits the weights that ship in `segment/cues/weights`. Run `python -m training --help`."""
