"""Edits to cells that are decided by their nuclei: adding one, and splitting one."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.assay.growth import REACH
from segment.assay.run import in_memory
from segment.assay.steps import Assay
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import Window, between, widened
from segment.labels.base import LabelMap, patch_between
from segment.labels.nuclei import NuclearLabels

LEAST_SURROUND = 48  # pixels around a new nucleus, in which its stain is fitted


def cell_around(
    nuclei: NuclearLabels, label: int, point: Array, source: Source, assay: Assay
) -> Runs:
    """Return the patch that paints the cell of the nucleus `label`, which lies at `point`.

    It grows against the nuclei around it, and so takes back what their cells hold of it.
    """
    near = nuclei.read(_around(point, LEAST_SURROUND, source)) == label
    diameter = np.count_nonzero(near) ** (1 / len(source.space))
    window = _around(point, max(2 * REACH * diameter, LEAST_SURROUND), source)
    place = source.in_space(window)
    image = source.read(*place)
    if assay.cell_channel is not None:
        image = replace(image, every_channel=partial(source.with_every_channel().read, *place))
    seeds = nuclei.read(window).reshape(image.shape)
    # The nuclei of cells that were dropped still hold their ground.
    is_dropped = (nuclei.mask.read(window).reshape(image.shape) > 0) & (seeds == 0)
    index = np.searchsorted(ids := np.union1d(seeds, 0), seeds)
    index = np.where(is_dropped, len(ids) + ndimage.label(is_dropped)[0], index)
    grown = in_memory(Assay(assay.cell_channel, assay.expand), image, index)[0].read()
    cells = nuclei.cells.read(window)
    cells[(grown == np.searchsorted(ids, label)).reshape(cells.shape)] = label
    return patch_between(nuclei.cells, [(window, cells)])


def shared_out(cells: LabelMap, halves: LabelMap, label: int, steps: Array) -> Runs:
    """Return the patch that gives each pixel of the cell `label` to the nearer of two `halves`."""
    box = ndimage.find_objects((cells.read() == label).view(np.uint8))[0]
    labels = cells.read(box)
    seeds = halves.read(box) * (labels == label)
    places = ndimage.distance_transform_edt(
        seeds == 0, steps, return_distances=False, return_indices=True
    )
    return patch_between(cells, [(box, np.where(labels == label, seeds[tuple(places)], labels))])


def _around(point: Array, distance: float, source: Source) -> Window:
    """The window within a distance of a point, in its own frame."""
    margins = np.ceil(distance * min(source.spacing) / np.array(source.spacing)).astype(int)
    margins = np.array([*[0] * source.is_timed, *margins])
    return widened(between(point, point + 1), margins, source.shape)
