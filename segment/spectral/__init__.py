"""The lowest eigenpairs of a graph Laplacian. Nothing here knows of images."""
