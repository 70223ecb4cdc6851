"""File-to-file jobs: planned once, then run here, in worker processes or on a Dask cluster."""
