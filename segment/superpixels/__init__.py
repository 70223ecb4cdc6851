"""Superpixels: how they are grown, where they touch, and what lies in and between them."""
