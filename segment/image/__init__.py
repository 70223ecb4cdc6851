"""Images with known axes, their value ranges and colours, and resampling."""
