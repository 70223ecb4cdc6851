"""Splits one region in two, and leaves the others as they are."""

import numpy as np

from segment._runtime.arrays import Array, paint
from segment.graph.image_graph import ImageGraph
from segment.labels.nodes import NodeLabels
from segment.partition.flat import FlatPartition
from segment.partition.nested import NestedPartition
from segment.superpixels.borders import absorb

LEAST_COMPONENT = 0.02  # a smaller separate part of a region is no reason to split it there


def split(
    partition: NestedPartition | FlatPartition,
    labelling: NodeLabels,
    label: int,
    fresh: int,
    seed: int,
) -> NodeLabels:
    """Split the region `label`, of two nodes or more, and label its smaller side `fresh`."""
    image_graph, inside = partition.image_graph, labelling.of_nodes == label
    sizes = image_graph.graph.sizes
    components = image_graph.fragments(inside.astype(int))[0]
    areas = np.bincount(components, sizes * inside)
    main = inside & (components == areas.argmax())
    if areas.max() < (1 - LEAST_COMPONENT) * areas.sum() or main.sum() == 1:
        side = inside & ~main
    else:
        side = np.zeros_like(inside)
        side[main] = partition.halve(np.flatnonzero(main), seed)
        side = _connected(image_graph, main, side)
    if sizes @ side > sizes @ (inside & ~side):
        side = inside & ~side

    strays = labelling.pixels[labelling.of_pixels == label]
    if len(strays):  # the region's pixels in other regions' nodes follow the side next to them
        pull = image_graph.graph.weights @ np.where(side, 1.0, -1.0 * inside)
        strays = strays[paint(image_graph.graph.nodes.take(strays), pull) > 0]
    return labelling.with_nodes(side, fresh).with_pixels(strays, np.full(len(strays), fresh))


def _connected(image_graph: ImageGraph, members: Array, side: Array) -> Array:
    """Make both halves of a split connected, by giving each one's stray fragments to the other."""
    halves = members.astype(int) + side
    components, pairs = image_graph.fragments(halves)
    half, areas = (
        np.zeros(components.max() + 1, int),
        np.bincount(components, image_graph.graph.sizes),
    )
    half[components] = halves
    largest = [np.argmax(areas * (half == each)) for each in (1, 2)]
    minor = half > 0
    minor[largest] = False
    pairs = pairs[:, half[pairs].all(axis=0)]
    groups = absorb(pairs, np.ones(pairs.shape[1]), areas, minor)
    return groups[components] == groups[largest[1]]
