"""Reading images, masks, labels and strokes; writing results."""
