"""Shi and Malik's graph, with a node for each pixel."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import ndimage, sparse

from segment._runtime.memory import check_fits
from segment._runtime.threads import map_threads, together
from segment.cues.intensity import WEIGHT_FLOOR
from segment.errors import InputError, check_positive
from segment.graph.builder import GraphBuilder
from segment.graph.graph import Graph
from segment.graph.image_graph import PixelGraph
from segment.image.lab import to_lab
from segment.image.source import Image
from segment.image.values import neighbour_differences, stretch

# Peak bytes of graph, multigrid and solve together, from `benchmarks/scaling.py`.
BYTES_PER_EDGE = 32
BYTES_PER_NODE = 500
BYTES_PER_VECTOR_ENTRY = 56
RIM = 4
DEEPEST = 32  # beyond this many pixels, the mask's edge has no say
BLOCK_ROWS = 8192  # whose temporary arrays stay in the cache


@dataclass(frozen=True)
class Pixels(GraphBuilder):
    """Shi and Malik's graph, which joins each pixel to those within a radius.

    The weight is (exp(−‖Fi − Fj‖² / σI²) + 1e-4) · exp(−‖Xi − Xj‖² / σX²).

    Parameters
    ----------
    radius : float
        In pixels of the finest axis. The next pixel along every axis is always joined, however
        coarse its spacing.
    sigma_intensity : float, optional
        σI, in Lab units. By default it comes from the contrast between neighbouring pixels.
    sigma_position : float
        σX, in pixels.
    necks : float
        Under a mask, weights are also scaled by the two pixels' depth in it, to this power.
        Without that, halving a large cell costs less than parting two small ones that touch.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI 22(8), 2000.
    """

    radius: float = 1.5
    sigma_intensity: float | None = None
    sigma_position: float = 4.0
    necks: float = 0.0

    most_pixels: ClassVar[int] = 300_000

    def __post_init__(self) -> None:
        check_positive(self.sigma_intensity, "sigma_intensity")
        check_positive(self.sigma_position, "sigma_position")
        check_positive(self.necks or None, "necks")
        if not 1 <= self.radius < math.inf:
            raise InputError(f"radius must be at least 1, not {self.radius}")

    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        return n_pixels

    def build(self, image: Image, n_segments: int = 1) -> PixelGraph:
        offsets, nearness = self._stencil(image)
        n = image.n_pixels
        _check_room(image, len(offsets), n_segments)
        features = to_lab(stretch(image), image.colour)

        inside = np.ones(image.shape, bool) if image.mask is None else image.mask
        nodes = np.full(image.shape, -1, np.int32)
        nodes[inside] = np.arange(n, dtype=np.int32)
        padded = np.pad(
            nodes, [(side, side) for side in np.abs(offsets).max(0, initial=0)], constant_values=-1
        )
        places = np.flatnonzero(padded >= 0)
        jumps = offsets @ (np.array(padded.strides) // padded.itemsize)
        # No edge jumps a gap in the mask, so that its pieces can be solved one by one.
        piece = None if image.mask is None else ndimage.label(inside)[0][inside]
        depth = None if image.mask is None else _depth(image.mask, image.steps)
        sigma = self.sigma_intensity or _contrast_scale(features, image.mask, depth)
        body = None if depth is None else (depth / DEEPEST) ** (self.necks / 2)
        appearance = features[inside]
        channels = np.ascontiguousarray(appearance.T) / np.float32(sigma)

        def rows(start: int) -> tuple[np.ndarray, ...]:
            stop = start + BLOCK_ROWS
            others = padded.take(places[start:stop, None] + jumps)
            exponent = np.zeros(others.shape, np.float32)
            for channel in channels:
                exponent -= np.square(channel.take(others) - channel[start:stop, None])
            joined = others >= 0
            if piece is not None:
                joined &= piece.take(others) == piece[start:stop, None]
            weights = (np.exp(np.maximum(exponent, -50)) + WEIGHT_FLOOR) * nearness
            if body is not None:
                weights *= body.take(others) * body[start:stop, None]
            return weights[joined], others[joined], joined.sum(axis=1)

        blocks = map_threads(rows, range(0, n, BLOCK_ROWS))
        weights, indices, counts = together(
            *(partial(np.concatenate, parts) for parts in zip(*blocks, strict=True))
        )
        indptr = np.r_[0, counts.cumsum()].astype(np.int32)
        matrix = sparse.csr_array((weights, indices, indptr), (n, n))
        return PixelGraph(Graph(matrix, nodes, np.ones(n, int)), appearance)

    def _stencil(self, image: Image) -> tuple[np.ndarray, np.ndarray]:
        """The offsets of a pixel's neighbours in raster order, and their position weights."""
        reach = np.minimum(np.maximum(self.radius // image.steps, 1), np.array(image.shape) - 1)
        offsets = np.argwhere(np.ones((2 * reach + 1).astype(int), bool)) - reach.astype(int)
        distance = np.linalg.norm(offsets * image.steps, axis=1)
        kept = (distance > 0) & ((distance <= self.radius) | (np.abs(offsets).sum(axis=1) == 1))
        nearness = np.exp(-np.square(np.minimum(distance, self.radius) / self.sigma_position))
        nearness /= np.square(np.maximum(distance / self.radius, 1))
        return offsets[kept], np.maximum(nearness[kept], 1e-30)


def _depth(mask: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """How far inside the mask each of its pixels lies. Lone holes, such as dead pixels, aside."""
    outside = ndimage.label(~mask)[0]
    solid = (outside == 0) | (np.bincount(outside.ravel()) <= 2)[outside]
    if solid.all():
        return np.full(np.count_nonzero(mask), float(DEEPEST))
    return np.minimum(ndimage.distance_transform_edt(solid, steps)[mask], DEEPEST)


def _contrast_scale(
    features: np.ndarray, mask: np.ndarray | None, depth: np.ndarray | None
) -> float:
    """The default σI, from the contrast between neighbouring pixels.

    It is wider in a mask that is mostly rim. There the mask has taken the objects' edges, and
    the contrast that is left is shading.
    """
    rim = 0 if depth is None else np.mean(depth <= RIM)
    typical = np.percentile(neighbour_differences(features, mask), 75)
    return float(np.clip((0.6 + 3 * rim) * typical, 2, 30))


def _check_room(image: Image, neighbours: int, n_segments: int) -> None:
    n, advice = image.n_pixels, 'use the "intensity" or "photo" recipe, which cut superpixels'
    vectors = n_segments if image.mask is None else min(n_segments, 8)  # masks solve in pieces
    check_fits(
        n * (neighbours * BYTES_PER_EDGE + BYTES_PER_NODE + vectors * BYTES_PER_VECTOR_ENTRY),
        f"a graph of {n:,} pixels",
        advice,
    )
    if n * neighbours >= 2**31:
        raise InputError(f"a graph of {n:,} pixels would have over 2^31 weights; {advice}")
