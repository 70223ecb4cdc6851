"""Superpixels, and the region adjacency graph (RAG) that holds their features."""
