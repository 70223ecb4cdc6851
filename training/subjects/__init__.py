"""Trains the network that tells which parts of a photo make up its whole subject."""
