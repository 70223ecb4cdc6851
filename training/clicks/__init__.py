"""Trains the model that weighs clicks, on a simulated user."""
