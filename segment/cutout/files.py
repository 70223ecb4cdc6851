"""Tells whether a cut-out's destination is a file or a folder, before anything heavy is loaded."""

from pathlib import Path

from segment.io.formats import SUFFIXES


def names_a_picture(path: Path) -> bool:
    """Whether a path is named as some picture or video is, and is not a folder already."""
    return path.name.lower().endswith(SUFFIXES) and not path.is_dir()
