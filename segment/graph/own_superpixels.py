"""The graph over superpixels that the caller made, such as scikit-image's `slic`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segment._runtime.arrays import Array, as_numbers, read_only, size_text
from segment.errors import InputError
from segment.graph.image_graph import SuperpixelGraph
from segment.graph.superpixels import Superpixels, measured
from segment.image.source import Image
from segment.image.view import view_of

MOST_SUPERPIXELS = 1_000_000


@dataclass(frozen=True)
class OwnSuperpixels(Superpixels):
    """`Superpixels` whose nodes are given: `labels` numbers them from 0, with −1 for none."""

    labels: Array = field(kw_only=True, repr=False)

    def __eq__(self, other: object) -> bool:
        return self is other

    @classmethod
    def of(cls, builder: Superpixels, given: Any, image: Image) -> "OwnSuperpixels":
        """Check a caller's label array. Each of its values within the mask, even 0, is a node."""
        values = as_numbers(given, "the superpixels")
        if values.shape != image.shape:
            raise InputError(
                f"the superpixels are {size_text(values.shape)}, "
                f"but the image is {size_text(image.shape)}"
            )
        if values.dtype.kind == "f" and np.any(values != np.floor(values)):
            raise InputError("the superpixels must be whole numbers")
        inside: Any = ... if image.mask is None else image.mask
        names = np.unique(values[inside])
        if len(names) > MOST_SUPERPIXELS:
            raise InputError(f"{len(names):,} superpixels are more than {MOST_SUPERPIXELS:,}")
        labels = np.full(image.shape, -1, np.min_scalar_type(-len(names)))
        labels[inside] = np.searchsorted(names, values[inside])
        return cls(builder.cues, len(names), builder.sigma_position, labels=read_only(labels))

    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        return self.count or 1

    def build(self, image: Image, n_segments: int = 1) -> SuperpixelGraph:
        if self.labels.shape != image.shape:
            raise InputError("this recipe lacks the superpixels of this image; give them again")
        view = view_of(image)[0]
        labels = self.labels[view.window].astype(np.int32)
        every = np.arange(self.count or 1)
        return self.join(
            *measured(view, self.cues.measure(view), labels, labels, every), view.steps
        )
