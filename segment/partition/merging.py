"""Merges regions across their weakest borders, from the k-way cut up to the whole image."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segment.errors import check_count
from segment.partition.hierarchy import Hierarchy
from segment.spectral.spectrum import Spectrum
from segment.superpixels.rag import RAG, KWay

SMALL_REGION = 0.002  # the share of the image at which a region's borders count half
HOLD = 0.1  # what a border gains by lying on the k-way cut
CONTRAST_LEVEL = 0.25  # up to which a plainly different thing holds out, however small
SPOT_AREA = 2.0  # in working pixels, the size at which it holds half as long
PACE = 0.55  # the share of regions that merge before strengths are taken again


@dataclass(frozen=True)
class Merging:
    """The partition stage that oversegments by a k-way cut, and then merges into a hierarchy.

    Every number of regions is then a level of that one hierarchy.

    Parameters
    ----------
    pieces : int
        The k of the k-way cut, whatever number of regions is asked for.
    """

    pieces: int = 24

    def __post_init__(self) -> None:
        check_count(self.pieces, "pieces")


def k_way(rag: RAG, spectrum: Spectrum, pieces: np.ndarray) -> KWay:
    """The regions' places in the embedding, and the borders between the k-way cut's `pieces`."""
    # Commute-time scaling, softened so that a nearly separate speck does not drown the rest.
    values = spectrum.values
    vectors = spectrum.vectors / np.sqrt(np.square(spectrum.vectors).T @ rag.area / rag.area.sum())
    place = (vectors / np.sqrt(1 + values / (0.05 * values[-1] + 1e-300))).astype(np.float32)
    is_cut = pieces[rag.pairs[0]] != pieces[rag.pairs[1]]
    return KWay(place, is_cut.astype(np.float32), np.log1p(rag.distance(place)))


def merge(
    rag: RAG,
    kway: KWay,
    strength: Callable[[RAG, KWay], np.ndarray],
    contrast: Callable[[RAG], np.ndarray],
) -> Hierarchy:
    """Build a hierarchy by merging regions in rounds, recomputing `strength` after each.

    Borders of the k-way cut hold until the weak ones within its clusters are gone. A region joins
    at most one larger neighbour in a round, so that it cannot bridge two.
    """
    n_leaves, small = len(rag), SMALL_REGION * rag.area.sum()
    leaf, height = np.arange(n_leaves), np.zeros(n_leaves)
    merged, altitudes = [np.empty((2, 0), int)], [np.empty(0)]
    while len(rag.length):
        smaller, larger = rag.sides
        cost = np.maximum(strength(rag, kway), 1e-3)
        cost = np.maximum(cost, HOLD * kway.taken * (1 + cost))
        area = rag.area[smaller]
        floor = CONTRAST_LEVEL * contrast(rag) * area**2 / (area**2 + SPOT_AREA**2)
        cost = np.maximum(cost * area / (area + small), floor * (0.8 + 0.2 * cost))

        order = np.argsort(cost, kind="stable")
        rank = np.full(len(rag), len(order))
        np.minimum.at(rank, smaller[order], np.arange(len(order)))
        chosen = order[np.sort(rank[rank < len(order)])[: _round_size(len(rag))]]

        root = np.arange(len(rag))
        root[smaller[chosen]] = larger[chosen]
        ends = np.stack([smaller[chosen], larger[chosen]])
        merged.append(leaf[ends])
        altitudes.append(np.maximum(cost[chosen], height[ends].max(axis=0)))
        is_root = root == np.arange(len(rag))
        while not is_root[root].all():
            root = root[root]
        groups = (np.cumsum(is_root) - 1)[root]
        leaf, height = leaf[is_root], height[is_root]
        np.maximum.at(height, groups[ends[0]], altitudes[-1])
        rag, within, across = rag.merged(groups)
        kway = kway.merged(within, across)
    return Hierarchy.from_merges(
        np.concatenate(merged, axis=1), np.concatenate(altitudes), n_leaves
    )


def _round_size(count: int) -> int:
    """Return how many regions merge in a round: fewer near the top, where each matters most."""
    return math.ceil(count * PACE * min(1.0, (count / 400) ** 0.25))
