"""PyTorch layers, the optimiser and 8-bit rounding, for tuning and for `training/`.

These need the extra "train", so import them only when they are used.
"""
