"""Results on disk: their records, their names, and whose each file is."""
