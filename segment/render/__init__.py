"""Pictures of results: overlays, and plots for notebooks."""
