"""What every export is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from segment.image.source import Source
from segment.labels.nodes import Segments


@dataclass(frozen=True, eq=False)
class Labelled:
    """An image with its regions. `title` is its path within the folder that was searched."""

    source: Source
    segments: Segments
    title: str
    classes: Mapping[int, str] = field(default_factory=dict)
