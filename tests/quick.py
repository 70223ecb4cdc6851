"""Spares the tests of what surrounds learning the time, and the download, of DINOv2."""

import segment


def without_dinov2(monkeypatch):
    def refuse(_):
        raise segment.InputError("is left out")

    monkeypatch.setattr("segment.learning.classes.fitting.load_transformer", refuse)
