"""The product's name and version."""

DISTRIBUTION = "ncut-segment"
VERSION = "0.3.0"
