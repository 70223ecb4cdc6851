"""Cues from any feature map, combined with other cues by an untrained rule."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array, read_only
from segment.cues.base import Cues, Maps
from segment.cues.intensity import Intensity
from segment.errors import InputError
from segment.image.source import Image
from segment.image.view import View
from segment.models.dino import patch_features
from segment.superpixels.rag import RAG, KWay

MOST_CHANNELS = 96
LEAST_CELLS = 100  # a coarser map is trusted as if it had this many
STEEPNESS = 6.0
RIDGE_HEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Features(Cues):
    """Cues from a feature map: a boundary is strong where the features differ across it.

    Differences count relative to the features' spread over the image.

    Parameters
    ----------
    source : (..., channels) array or str
        A map of any resolution that spans the image, or the name of a DINOv2 model.
    base : Cues
        Cues that place the borders, and strengthen those that they detect too.
    level : float
        The boundary strength, 0..1, that divides the main regions when no count is given.
    """

    source: Array | str
    base: Cues = field(default_factory=Intensity)
    level: float = 0.38

    def __post_init__(self) -> None:
        # The caller may reuse their array.
        if isinstance(self.source, np.ndarray) and self.source.flags.writeable:
            object.__setattr__(self, "source", read_only(self.source.copy()))

    def suited_to(self, image: Image) -> Cues:
        if isinstance(self.source, np.ndarray) and not self.source.size:
            raise InputError("the feature map was not saved with this result; cut the image again")
        return replace(self, base=self.base.suited_to(image))

    def measure(self, view: View) -> Maps:
        if isinstance(self.source, str):
            tokens = patch_features(view, self.source)[:, :, 1:]
            values = tokens.reshape(*tokens.shape[:2], -1)
        else:
            values = within_view(self.source, view)
        values = fewer_channels(values)
        maps = self.base.measure(view)
        elevation = np.maximum(maps.elevation, _ridges(values, view.shape))
        width = (elevation.size / max(values[..., 0].size, LEAST_CELLS)) ** (1 / elevation.ndim)
        cell = np.full((1,) * values.ndim, width, np.float32)
        return Maps(
            elevation,
            {**maps.node_features, "features": values, "cell width": cell},
            maps.edge_features,
        )

    def weigh(self, rag: RAG) -> tuple[Array, RAG]:
        means = rag.node_features["features"]
        centred = means - np.average(means, axis=0, weights=rag.area)
        spread = np.sqrt(np.average(np.square(centred).sum(axis=1), weights=rag.area))
        scaled = centred / (spread + 1e-4 * np.abs(means).max() + 1e-30)
        affinity, rag = self.base.weigh(rag.adding({"scaled": scaled.astype(np.float32)}, {}))
        return np.sqrt(affinity) * np.exp(-STEEPNESS * _dissimilarity(rag)), rag

    def strength(self, rag: RAG, kway: KWay) -> Array:
        unlike, seen = _dissimilarity(rag), self.base.strength(rag, kway)
        both = (unlike + seen * np.maximum(np.sqrt(unlike), 0.3)) / 2
        # Features blur over their cells, so the image alone places a region thinner than one.
        width = (4 * rag.area / rag.perimeter)[rag.sides[0]]
        trust = width**2 / (width**2 + rag.node_features["cell width"][0, 0] ** 2)
        return seen + trust * (both - seen)

    def contrast(self, rag: RAG) -> np.ndarray:
        return self.base.contrast(rag)

    def appearance(self, rag: RAG) -> Array:
        return rag.node_features["features"]


def _dissimilarity(rag: RAG) -> Array:
    return 1 - np.exp(-np.square(rag.distance(rag.node_features["scaled"]), dtype=float))


def within_view(values: Array, view: View) -> Array:
    """Crop a map of the whole image to a view, at no more than the view's resolution."""
    for axis, (span, side) in enumerate(zip(view.window, view.image.shape, strict=True)):
        cells, length = values.shape[axis], view.shape[axis]
        if span.stop - span.start < side or cells > length:
            count = min(length, 4 * cells)
            centres = span.start + (np.arange(count) + 0.5) * (span.stop - span.start) / count
            values = values.take((centres * cells / side).astype(int), axis)
    return values


def fewer_channels(values: Array) -> Array:
    """Reduce the channels by a fixed random projection, which roughly keeps distances."""
    flat = values.reshape(-1, values.shape[-1]).astype(np.float32)
    if flat.shape[1] > MOST_CHANNELS:
        flat = flat @ _projection(flat.shape[1])
    return flat.reshape(*values.shape[:-1], -1)


@cache
def _projection(channels: int) -> Array:
    directions = np.random.default_rng(0).standard_normal((channels, MOST_CHANNELS))
    return np.linalg.qr(directions)[0].astype(np.float32)


def _ridges(values: Array, shape: tuple[int, ...]) -> Array:
    """Return low watershed ridges where the features change, for borders that the image lacks."""
    change = np.zeros(values.shape[:-1], np.float32)
    for axis in np.flatnonzero(np.array(change.shape) > 1).tolist():
        change += np.square(np.gradient(values, axis=axis)).sum(axis=-1)
    spread = values.reshape(-1, values.shape[-1]).var(axis=0).sum()
    ridges = RIDGE_HEIGHT * change / (change + spread + 1e-30)
    return ndimage.zoom(
        ridges, np.divide(shape, ridges.shape), order=2, grid_mode=True, mode="nearest"
    ).clip(0)
