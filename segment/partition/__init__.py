"""From a spectrum to labels: discretisation, recursive cuts, merging and scribbles."""
