"""Where an image's borders say nothing, its eigenvectors decide: flat shapes part at their necks.

In a nearly flat image, all but a few merges of the hierarchy follow noise, so that a request for
k regions would get specks. This module keeps the merges that stand for a border. Below them it
puts recursive two-way cuts of each region's bare shape, the narrowest neck first.
"""

import heapq
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from segment._runtime.arrays import Array, best_of_each, linked
from segment.graph.graph import Graph, components, symmetric
from segment.partition.hierarchy import Hierarchy
from segment.partition.patch import subgraph
from segment.partition.recursive import swept_cuts
from segment.spectral.embed import embed
from segment.superpixels.rag import RAG

FAINT = 0.12  # the altitude up to which a border has nothing for it but the k-way cut
REGIONS = 12  # an image with this many true borders is left alone; any other gets this many regions
MOST_REGIONS = 200  # while there are necks left
VISIBLE_STEP = 1.5  # in Lab
# Noise explains a step of so many standard errors, and of so many usual steps between superpixels,
# since flooding and merging both gather noise of one sign.
ERRORS, USUAL_STEPS = 5.0, 1.5
GRAINS, NOISE_NODES = 3.0, 100  # the usual step of noise is at most so many times its roughness
NOISE_TAIL = 4.0  # the 98th percentile of Gaussian noise's steps is 3.5 times their median
SPECK = 0.05  # the share of a region under which texture alone does not set a part off
NECK = 1.0  # the widest, over the root of the smaller side's area; halving a disc takes 1.6
BACKDROP_SHARE, BACKDROP_WIDTH = 0.25, 1.0  # of the frame; and what that adds to a region's necks
SLIGHT = 0.02  # the share of the image under which a part comes off late, unless at a neck
RIM = 0.9  # the share of a sliver that lies in superpixels along an edge
VECTORS = 4


@dataclass(frozen=True, order=True)
class Neck:
    """The narrowest cut of the connected `nodes`, and which of them lie on one `side` of it."""

    width: float
    nodes: Array = field(compare=False)
    side: Array = field(compare=False)


def with_necks(
    tree: Hierarchy, level: float, rag: RAG, nodes: Array, sees_texture: bool, seed: int
) -> Hierarchy:
    """Return the hierarchy as it is or, if it has few true borders, with necks in place of noise.

    The main regions, at `level`, stay as they are. `rag` holds the leaves and their mean colours,
    and `nodes` is each pixel's leaf.
    """
    if not len(tree.altitudes):
        return tree
    merges = tree.joining_merge(rag.pairs)
    is_rim = np.zeros(len(rag), bool)  # a blurred edge leaves slivers along each main border
    is_rim[rag.pairs[:, tree.altitudes[merges] > level]] = True
    if not _is_flat(rag, is_rim):
        return tree
    masses = np.vstack([rag.area, rag.area * rag.node_features["colour"].T])
    totals = np.column_stack([tree.totals(each) for each in masses])
    minor = np.take_along_axis(tree.children, totals[tree.children, 0].argmin(0)[None], 0)[0]
    smaller = totals[minor, 0]
    is_sliver = tree.totals(rag.area * is_rim)[minor] > RIM * smaller
    is_sliver &= smaller < SLIGHT * rag.area.sum()
    differs = _sides_differ(tree, rag, totals) & ~is_sliver
    is_large = smaller > SPECK * totals[tree.n_leaves :, 0]
    is_border = (tree.altitudes > FAINT) & (differs | (is_large & sees_texture))
    is_border |= tree.altitudes > level
    if np.count_nonzero(is_border) >= REGIONS:
        return tree

    # One edge for each merge gives a spanning forest, whose true borders part it into regions.
    forest = best_of_each(merges, rag.length)
    borders = forest[is_border[merges[forest]]]
    regions = linked(rag.pairs[:, np.setdiff1d(forest, borders)], len(rag))

    # Under the necks, faint borders keep their order, and among the rest larger parts go first.
    lowered = np.where(differs, np.minimum(tree.altitudes, FAINT), FAINT * smaller / rag.area.sum())
    altitudes = lowered[merges] / 2
    for rank, neck in enumerate(_necks(rag, regions, _backdrops(regions, nodes), seed)):
        sides = np.zeros(len(rag), int)
        sides[neck.nodes] = np.where(neck.side, 1, -1)
        altitudes[sides[rag.pairs].prod(axis=0) < 0] = FAINT / 2 * (1 + 0.9**rank)
    altitudes[borders] = tree.altitudes[merges[borders]]
    kept = np.union1d(np.flatnonzero(regions[rag.pairs[0]] == regions[rag.pairs[1]]), borders)
    edges = minimum_spanning_tree(symmetric(rag.pairs[:, kept], altitudes[kept], len(rag))).tocoo()
    return Hierarchy.from_merges(np.stack([edges.row, edges.col]), edges.data, len(rag))


def _is_flat(rag: RAG, is_rim: Array) -> bool:
    """Tell whether, away from the main borders, nearly all steps are invisible or even noise."""
    steps = rag.distance(rag.node_features["colour"])[~is_rim[rag.pairs].any(axis=0)]
    usual, high = np.percentile(steps, [50, 98]) if len(steps) else (0, 0)
    return bool(high < VISIBLE_STEP + NOISE_TAIL * usual)


def _sides_differ(tree: Hierarchy, rag: RAG, totals: Array) -> Array:
    """Tell which merges join two sides that differ by more than the image's noise explains."""
    areas = totals[tree.children, 0]
    means = totals[tree.children, 1:] / areas[..., None]
    # In a fine pattern most steps are true borders, and a few nodes say nothing of noise.
    most = GRAINS * np.median(rag.node_features["rough"]) if len(rag) >= NOISE_NODES else 0
    usual = min(np.median(rag.distance(rag.node_features["colour"])), most)
    error = usual * np.sqrt(rag.area.mean() * (1 / areas).mean(axis=0))
    step = np.linalg.norm(means[0] - means[1], axis=1)
    return step > VISIBLE_STEP + ERRORS * error + USUAL_STEPS * usual


def _backdrops(regions: Array, nodes: Array) -> Array:
    """Tell which regions run along much of the frame. Gaps beside shapes are not their necks."""
    frame = np.concatenate([nodes.take([0, -1], axis).ravel() for axis in range(nodes.ndim)])
    counts = np.bincount(regions[frame[frame >= 0]], minlength=regions.max() + 1)
    return counts > BACKDROP_SHARE * len(frame)


def _necks(rag: RAG, regions: Array, is_backdrop: Array, seed: int) -> list[Neck]:
    """Bisect the regions again and again, and return the cuts in the order they were made."""
    shapes = symmetric(rag.pairs, rag.length, len(rag))
    power = 1 - 1 / rag.position.shape[1]  # which makes a width the same at any scale
    queue: list[Neck] = []

    def consider(members: Array) -> None:
        if len(members) < 2:
            return
        part = Graph(subgraph(shapes, members), np.arange(len(members)))
        vectors = embed(part, min(VECTORS, len(members)), tolerance=0.01, rng=seed).vectors
        orders = np.argsort(vectors[:, 1:].T, kind="stable")
        heads = rag.area[members][orders].cumsum(axis=1)
        sizes = np.minimum(heads, heads[:, -1:] - heads)[:, :-1]
        widths = np.array([swept_cuts(part.weights, order) for order in orders]) / sizes**power
        widths += (widths > NECK) * SLIGHT * rag.area.sum() / sizes
        vector, last = np.unravel_index(widths.argmin(), widths.shape)
        side = np.argsort(orders[vector]) <= last
        for _ in range(2):  # each side hands its stray pieces to the other
            own = np.flatnonzero(side)
            pieces = components(subgraph(part.weights, own))
            side[own] = pieces == np.bincount(pieces, rag.area[members[own]]).argmax()
            side = ~side
        width = widths.min() + BACKDROP_WIDTH * is_backdrop[regions[members[0]]]
        heapq.heappush(queue, Neck(float(width), members, side))

    largest = np.argsort(-np.bincount(regions, rag.area), kind="stable")[:MOST_REGIONS]
    for region in largest:
        consider(np.flatnonzero(regions == region))
    made: list[Neck] = []
    while queue and (count := len(largest) + len(made)) < MOST_REGIONS:
        if count >= REGIONS and queue[0].width > NECK:
            break
        made.append(neck := heapq.heappop(queue))
        consider(neck.nodes[neck.side])
        consider(neck.nodes[~neck.side])
    return made
