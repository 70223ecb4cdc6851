"""Fits the network of `segment.objects.maps`."""
