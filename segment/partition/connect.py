"""Makes each label of an image one connected region."""

import heapq

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array, linked
from segment.graph.graph import contract
from segment.graph.image_graph import ImageGraph
from segment.partition.recursive import Recursive
from segment.partition.rotation import kmeans
from segment.superpixels.borders import absorb
from segment.superpixels.rag import averaging

SPECK_PIXELS, SPECK_SHARE = 12, 5e-4
MOST_REPAIRS = 3
MOST_KMEANS = 32


def connect(image_graph: ImageGraph, labels: Array, count: int, seed: int) -> Array:
    """Repair `labels` into exactly `count` connected regions with no specks.

    Specks join their best neighbour, and then the joins that lower the Ncut most are made. If
    specks had used up labels, the largest regions are split to make up the count.
    """
    graph = image_graph.graph
    total = graph.sizes.sum()
    speck = min(max(SPECK_PIXELS, SPECK_SHARE * total * min(1, 8 / count)), total / (8 * count))
    for attempt in range(MOST_REPAIRS + 1):
        fragments, pairs = image_graph.fragments(labels)
        sizes = np.bincount(fragments, graph.sizes)
        if attempt < MOST_REPAIRS and len(pairs[0]):
            pull = contract(graph.weights, fragments).tocsr()[pairs[0], pairs[1]]
            groups = absorb(pairs, pull + 1e-300, sizes, sizes < speck)
            fragments, pairs = groups[fragments], groups[pairs]
        if fragments.max() + 1 >= count:
            break
        labels = fragments
        for fresh in range(fragments.max() + 1, count):
            splittable = np.bincount(labels, graph.sizes) * (np.bincount(labels) > 1)
            largest = np.flatnonzero(labels == splittable.argmax())
            least = max(speck, splittable.max() / 20)
            split = Recursive().bisect(graph, largest, "random_walk", seed, least)
            labels[split.nodes[split.side]] = fresh
    groups = join_greedily(contract(graph.weights, fragments).tocsr(), pairs, count)
    return share_labels(image_graph, groups[fragments], count, seed)


def join_greedily(totals: sparse.csr_array, pairs: Array, count: int) -> Array:
    """Greedily join touching fragments down to `count`, or until none touch."""
    n = totals.shape[0]
    volume, within = (totals.sum(axis=1) + 1e-300).tolist(), totals.diagonal().tolist()
    pairs = pairs[:, pairs[0] != pairs[1]]
    links: list[dict[int, float]] = [{} for _ in range(n)]
    if pairs.size:
        for a, b, weight in zip(*pairs.tolist(), totals[pairs[0], pairs[1]].tolist(), strict=True):
            links[a][b] = links[b][a] = weight

    def change(a: int, b: int) -> float:
        joined = (within[a] + within[b] + 2 * links[a][b]) / (volume[a] + volume[b])
        return within[a] / volume[a] + within[b] / volume[b] - joined

    queue = sorted((change(a, b), a, b) for a in range(n) for b in links[a] if a < b)
    joins: list[tuple[int, int]] = []
    while queue and n - len(joins) > count:
        promised, a, b = heapq.heappop(queue)
        if b not in links[a]:
            continue
        if change(a, b) > promised:
            heapq.heappush(queue, (change(a, b), a, b))
            continue
        a, b = sorted((a, b), key=lambda fragment: -len(links[fragment]))
        within[a] += within[b] + 2 * links[a].pop(b)
        volume[a] += volume[b]
        for other, weight in links[b].items():
            if other != a:
                del links[other][b]
                links[a][other] = links[other][a] = links[a].get(other, 0) + weight
                heapq.heappush(queue, (change(a, other), a, other))
        links[b] = {}
        joins.append((a, b))
    return linked(np.array(joins, int).reshape(-1, 2).T, n)


def share_labels(image_graph: ImageGraph, fragments: Array, count: int, seed: int) -> Array:
    """Cluster fragments by appearance, where a mask has more separate ones than labels."""
    if fragments.max() < count:
        return fragments
    sizes, mean = averaging(fragments, image_graph.graph.sizes)
    if count > MOST_KMEANS:
        return _divide(mean @ image_graph.descriptors, sizes, count)[fragments]
    return kmeans(mean @ image_graph.descriptors, count, sizes, rng=seed)[fragments]


def _divide(points: Array, sizes: Array, count: int) -> Array:
    """Cluster points by repeatedly halving the most spread group; k-means would cost too much."""
    labels = np.zeros(len(points), int)
    queue: list[tuple[float, int, Array, int]] = []

    def consider(members: Array) -> None:
        if len(members) < 2:
            return
        weights = sizes[members]
        centred = points[members] - weights @ points[members] / weights.sum()
        along = centred[:, (weights @ centred**2).argmax()]
        order = np.argsort(along, kind="stable")
        head, moment = weights[order].cumsum()[:-1], (weights * along)[order].cumsum()[:-1]
        balance = head * (weights.sum() - head)
        gains = moment**2 / balance + 1e-30 * balance  # equal points part in the middle
        best = int(gains.argmax())
        heapq.heappush(
            queue, (-gains[best] * weights.sum(), int(members[0]), members[order], best + 1)
        )

    consider(np.arange(len(points)))
    for fresh in range(1, count):
        _, _, members, middle = heapq.heappop(queue)
        labels[members[middle:]] = fresh
        consider(members[:middle])
        consider(members[middle:])
    return labels
