"""Results on disk: their files, whose they are, and how they are saved and loaded."""
