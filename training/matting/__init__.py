"""Trains the network that softens a cut-out's edge."""
