"""Fits the weights that ship in `segment/models/weights`. Run `python -m training --help`."""
