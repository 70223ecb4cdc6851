"""Corrects a segmentation by strokes, which take over parts of only the regions they touch."""

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array, paint
from segment.image.runs import Runs
from segment.labels.nodes import NodeLabels, commonest
from segment.partition.flat import FlatPartition
from segment.partition.nested import NestedPartition
from segment.partition.patch import Patch
from segment.partition.recursive import swept_cuts
from segment.spectral.direct import factorize
from segment.spectral.harmonic import PENALTY

GRAZE = 0.2  # a node with under this share of a stroke's usual marks is only grazed
LEAK = 0.5  # how fast a stroke's influence fades across its region
GROWTH = 0.2  # the power of its area by which a larger part must have a weaker border
REST = 0.1  # the share of the region under which what is left counts as a mere speck
CLEAR_GAIN = 1.4  # how much weaker than the stroke's own rim that border must be


def correct(
    partition: NestedPartition | FlatPartition, labelling: NodeLabels, strokes: Runs
) -> NodeLabels:
    """Give each stroke's label to its pixels, and to the part of a region around them."""
    pixels, labels = strokes.marked()
    hosts = labelling.graph.nodes.take(pixels)
    in_own_node = labelling.at(pixels) == paint(hosts, labelling.of_nodes)
    nodes, marks, votes = commonest(np.where(in_own_node, hosts, -1), labels, np.ones(len(labels)))
    index = np.unique(marks, return_inverse=True)[1]
    usual = np.bincount(index, votes**2) / np.bincount(index, votes)
    firm = votes >= GRAZE * np.minimum(usual[index], labelling.graph.sizes[nodes])
    wanted = np.zeros_like(labelling.of_nodes)
    wanted[nodes[firm]] = marks[firm]

    corrected = labelling
    for region in np.unique(labelling.of_nodes[(wanted > 0) & (wanted != labelling.of_nodes)]):
        members = np.flatnonzero(labelling.of_nodes == region)
        patch = partition.patch(members)
        own, cell_marks = wanted[members], np.zeros(patch.graph.n_nodes, np.int32)
        cell_marks[patch.graph.nodes[own > 0]] = own[own > 0]
        corrected = corrected.with_nodes(
            members, _claims(patch, cell_marks, region)[patch.graph.nodes]
        )
    return corrected.with_pixels(pixels, labels)


def _claims(patch: Patch, marks: Array, region: int) -> Array:
    """Label each cell of one region. With a stroke for the region itself, the labels compete."""
    weights, sizes = patch.graph.weights, patch.graph.sizes
    degrees, names = weights.sum(axis=1), np.unique(marks[marks > 0])
    scale = degrees.mean() or 1.0
    leak = (1e-9 if region in names else LEAK) * scale * sizes / sizes.sum()
    pull = PENALTY * (degrees + scale) * (marks > 0)
    system = factorize(sparse.diags_array(degrees + pull + leak) - weights)
    influence = system.solve(pull[:, None] * (marks[:, None] == names))
    strongest = np.where(influence.max(axis=1) > 0, names[influence.argmax(axis=1)], region)
    if region in names:
        return strongest
    labels = np.full(len(marks), region)
    for name, values in zip(names, influence.T, strict=True):
        labels[_enclosed(patch, marks == name, values * (strongest == name))] = name
    return labels


def _enclosed(patch: Patch, marked: Array, influence: Array) -> Array:
    """Return the marked cells, and those around them up to a clear border if there is one.

    It sweeps the level sets of their influence, as in Andersen, Chung and Lang's (2006) local
    cuts, for the least affinity per length of border.
    """
    weights, sizes = patch.graph.weights, patch.graph.sizes
    order = np.argsort(-np.where(marked, np.inf, influence), kind="stable")
    first, reached = marked.sum() - 1, np.count_nonzero(marked | (influence > 0))
    areas = sizes[order].cumsum()
    lengths = np.append(swept_cuts(patch.lengths, order), 0)[first:reached]
    cuts = np.append(swept_cuts(weights, order), 0)[first:reached]
    taken = areas[first:reached]
    is_whole = lengths < 1e-6  # separate components of the region, or all of it
    if is_whole[-1] and (taken[-1] <= areas[-1] / 2 or taken[0] > taken[-1] / 2):
        return order[:reached]
    scores = np.maximum(cuts, 0) / np.maximum(lengths, 1e-6) * (taken / taken[0]) ** GROWTH
    scores *= 1 + REST * areas[-1] / np.maximum(areas[-1] - taken, 1)
    scores[is_whole] = np.inf
    scores[0] /= CLEAR_GAIN
    return order[: first + 1 + int(scores.argmin())]
