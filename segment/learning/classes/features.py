"""The features of an image's pixels, block by block: filter responses, and DINOv2's patches."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.threads import together
from segment.image.source import Image, Source
from segment.image.windows import Window, between, corners, shape_of, tiling, widened, within
from segment.learning.classes.filters import FilterBank
from segment.learning.classes.grids import Grid
from segment.learning.classes.patches import FOR_TEXTURES, FOR_THINGS, describe, patches_under
from segment.learning.classes.scaling import Scaling

BLOCK_PIXELS = 2**20
CACHED_BYTES = 2**30

Arrays = tuple[Array, ...]


class FeatureCache:
    """Keeps the features of the pixels that were used last, between fits and predictions.

    Threads may share one.

    Parameters
    ----------
    most_bytes : int
        The memory for filter responses. DINOv2's features, which are far smaller and slower to
        compute, have a quarter as much again.
    """

    def __init__(self, most_bytes: int = CACHED_BYTES) -> None:
        self.filters = _Recent(most_bytes)
        self.patches = _Recent(max(most_bytes, CACHED_BYTES // 2) // 4)


class _Recent:
    """A least-recently-used cache of arrays, with a limit on their total size."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._kept: OrderedDict[Hashable, Arrays] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Arrays]) -> Arrays:
        with self._lock:
            arrays = self._kept.pop(key, None)
        arrays = arrays or compute()
        with self._lock:
            self._kept[key] = arrays
            while (
                sum(each.nbytes for kept in self._kept.values() for each in kept) > self._most_bytes
            ):
                self._kept.popitem(last=False)
        return arrays


@dataclass(frozen=True, eq=False)
class Block:
    """The features in a `window` of an image.

    Attributes
    ----------
    mask : bool array of the window's shape, or None
    fine : (responses, *shape) array
        The fine filters' responses in the window.
    grids : list of Grid
        The coarse filters' responses, and then DINOv2's features if they are used.
    filters : array
        The kind and the σ of each filter's response.
    """

    window: Window
    mask: Array | None
    fine: Array
    grids: list[Grid]
    filters: Array

    def at(self, points: Array) -> Array:
        """Return a row of all features for each of (count, axes) pixels of the image."""
        fine = self.fine[:, *(points - corners(self.window)[0]).T].T
        return np.hstack([fine, *(grid.at(points) for grid in self.grids)])


@dataclass(frozen=True)
class Extractor:
    """What fixes the features: the values' scale, the largest filter, and a patch's size or 0.

    DINOv2's patches describe kinds of thing, unless they are `of_textures`.
    """

    scaling: Scaling
    largest_scale: int
    patch_size: float
    of_textures: bool = False

    @classmethod
    def stored_in(cls, settings: Mapping[str, Any]) -> "Extractor":
        sizes = settings["largest_scale"], settings["patch_size"]
        return cls(Scaling.stored_in(settings), *sizes, settings.get("of_textures", False))

    def as_settings(self) -> dict[str, Any]:
        sizes = {"largest_scale": self.largest_scale, "patch_size": self.patch_size}
        return self.scaling.as_settings() | sizes | {"of_textures": self.of_textures}

    def bank(self, source: Source) -> FilterBank:
        steps = np.divide(source.spacing, min(source.spacing))
        return FilterBank(self.largest_scale, tuple(steps.tolist()))

    def block(
        self, source: Source, window: Window, frame: int | None, gain: float, cache: FeatureCache
    ) -> Block:
        """Compute the features in a window, as they are within the whole image."""
        bank = self.bank(source)
        # The pyramid's cells must lie as they do in the whole image.
        coarsest = bank.strides(bank.largest)
        starts, stops = corners(widened(window, bank.halo, source.space))
        outer = between(starts // coarsest * coarsest, stops)
        part = source.read(outer, frame)
        viewing = FOR_TEXTURES if self.of_textures else FOR_THINGS

        def filtered() -> Arrays:
            basis = np.array(self.scaling.basis, np.float32)
            return bank.responses(np.tensordot(basis, self.scaling.scaled(part, gain), (0, -1)))

        def described(pixels: Window, patches: tuple[int, ...]) -> Array:
            view = source.read(pixels, frame)
            key = self._key(view, gain), patches, viewing.layers
            return cache.patches.get(
                key, lambda: (describe(self.scaling.scaled(view, gain), patches, viewing.layers),)
            )[0]

        def patches() -> list[Grid]:
            if not self.patch_size:
                return []
            around = widened(window, bank.strides(), source.space)  # the coarse cells under it
            return [patches_under(around, source.space, self.patch_size, viewing, described)]

        key = self._key(part, gain), bank, repr(self.scaling.basis)
        grids, (fine, coarse, filters) = together(patches, lambda: cache.filters.get(key, filtered))
        inner = within(window, outer)
        mask = None if part.mask is None else part.mask[inner]
        cells = Grid(coarse, corners(outer)[0] // bank.strides(), bank.strides())
        return Block(window, mask, fine[:, *inner], [cells, *grids], filters)

    def _key(self, image: Image, gain: float) -> Hashable:
        mask = None if image.mask is None else hash(np.packbits(image.mask).tobytes())
        scale = *self.scaling.low, *self.scaling.high, gain
        return image.digest, image.pixels.shape, image.pixels.dtype, mask, scale


def divided(window: Window, most_pixels: int = BLOCK_PIXELS) -> list[Window]:
    """Divide a window evenly into compact parts. By default their features fit in memory."""
    shape, corner = np.array(shape_of(window)), corners(window)[0]
    counts = np.ones(len(shape), int)
    while math.prod(sides := -(-shape // counts)) > most_pixels:
        counts[sides.argmax()] += 1
    parts = tiling(shape_of(window), sides.tolist())
    return [between(*(each + corner for each in corners(part))) for part in parts]
