"""Carries strokes' labels to every place with the same spectrum, in a multi-band scene.

A random walk keeps a label near its stroke, which suits one thing in a photo. In a scene of many
bands a label means a kind of cover, wherever it lies, and its patches may be a pixel wide.
"""

import numpy as np

from segment._runtime.arrays import Array
from segment.graph.neighbours import Neighbours
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.image.values import even_sample, neighbour_differences
from segment.labels.nodes import NodeLabels

LEAST_BANDS = 3
MOST_LABELS = 32  # more than this are things, and not kinds
PROTOTYPES = 128  # marked pixels that stand for each label
MOST_CONFUSED = 0.3  # the share of a label's marks that may look more like another label
LEAST_APART = 0.15  # between two kinds' mean spectra, in deviations of the whole scene
ON_THE_LINE = 0.15  # how near a spectrum lies to the blends of two others, if it is one of them
USUAL = 90  # the percentile of a label's own distances, within which a pixel is not unlike it
VALUES_AT_ONCE = 2**22


def is_scene(source: Source) -> bool:
    """Whether a source is a flat image whose channels are bands, or a map in colour."""
    if not source.has_pixels or len(source.shape) != 2:
        return False
    corner = source.corner()
    is_map = source.geometry.kind == "geotiff"
    return corner.pixels.shape[-1] >= LEAST_BANDS and (is_map or not corner.colour)


def by_spectrum(image: Image, strokes: Runs, walked: NodeLabels) -> NodeLabels:
    """Correct the labels of a random walk by each pixel's nearest marked spectrum.

    The walk still decides between labels that look alike, such as two fields of one crop.
    """
    marked, labels = strokes.marked()
    names, index = np.unique(labels, return_inverse=True)
    if not 2 <= len(names) <= MOST_LABELS:
        return walked
    kinds = _Kinds(image, [marked[index == kind] for kind in range(len(names))])
    if not kinds.are_distinct.any():
        return walked
    graph = walked.graph
    inside = np.flatnonzero(graph.nodes >= 0)
    nodes = graph.nodes.take(inside)
    parts = np.array_split(inside, 1 + len(inside) * kinds.width // VALUES_AT_ONCE)
    nearest, is_typical = map(np.concatenate, zip(*map(kinds.nearest, parts), strict=True))

    # A node follows most of its pixels, unless it is marked. Doubtful blends vote to stay.
    own = names.searchsorted(walked.of_nodes)
    ballots = np.where(kinds.is_blend[own[nodes], nearest] & ~is_typical, own[nodes], nearest)
    votes = np.bincount(nodes * len(names) + ballots, minlength=graph.n_nodes * len(names))
    voted = votes.reshape(-1, len(names)).argmax(axis=1)
    follows = kinds.are_distinct[own, voted]
    follows[graph.nodes.take(marked)] = False
    own = np.where(follows, voted, own)
    walked = walked.with_nodes(np.flatnonzero(follows), names[own[follows]])

    # A pixel leaves its node only if it is unlike that label's marks, and so not by noise.
    hosts = own[nodes]
    leaves = kinds.are_distinct[hosts, nearest] & ~kinds.is_blend[hosts, nearest]
    for kind in range(len(names)):
        rows = np.flatnonzero(leaves & (hosts == kind))
        leaves[rows] = kinds.is_unlike(inside[rows], kind)
    return walked.with_pixels(inside[leaves], names[nearest[leaves]]).with_pixels(marked, labels)


class _Kinds:
    """The marked spectra of each label, which are given as lists of flat pixel indices.

    Attributes
    ----------
    are_distinct : (labels, labels) bool array
        Whether the marks of two labels can be told apart.
    is_blend : (labels, labels) bool array
        Whether the second looks like the first blended with a third, as a border's pixels do.
    """

    def __init__(self, image: Image, marks: list[Array]) -> None:
        self._bands = image.pixels.reshape(-1, image.pixels.shape[-1])
        sample = self._bands[even_sample(image.shape, image.mask)].astype(float)
        self._centre = sample.mean(axis=0)
        self._spread = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), 1)
        self.width = len(self._centre)
        noise = np.median(neighbour_differences(image.pixels, image.mask))
        noise *= np.sqrt(np.mean(self._spread**-2.0))

        kept = [own[even_sample(own.shape, None, PROTOTYPES)] for own in marks]
        spectra = [self._spectra(own) for own in kept]
        self._each = [Neighbours(own) for own in spectra]
        self._all = Neighbours(np.vstack(spectra))
        self._owners = np.repeat(np.arange(len(marks)), [len(own) for own in kept])
        distances = [
            # A single click has no other mark to be compared with.
            each.query(own, 2)[0][:, 1] if len(own) > 1 else np.array([noise])
            for each, own in zip(self._each, spectra, strict=True)
        ]
        self._usual = np.maximum([np.percentile(own, USUAL) for own in distances], noise)
        confused = np.array(
            [
                [np.mean(other.query(own, 1)[0][:, 0] <= near) for other in self._each]
                for own, near in zip(spectra, distances, strict=True)
            ]
        )
        means = np.array([own.mean(axis=0) for own in spectra])
        apart = np.sqrt(np.square(means[:, None] - means).mean(axis=-1))
        self.are_distinct = (np.maximum(confused, confused.T) < MOST_CONFUSED) & (
            apart > LEAST_APART
        )
        self.is_blend = _blends(means)

    def _spectra(self, pixels: Array) -> Array:
        return (self._bands[pixels] - self._centre) / self._spread

    def nearest(self, pixels: Array) -> tuple[Array, Array]:
        """Return the label, from 0, of each pixel's nearest mark, and whether that is close."""
        distances, marks = self._all.query(self._spectra(pixels), 1)
        kinds = self._owners[marks[:, 0]]
        return kinds, distances[:, 0] <= self._usual[kinds]

    def is_unlike(self, pixels: Array, kind: int) -> Array:
        """Return whether pixels are further from a label's marks than those are from each other."""
        if not len(pixels):
            return np.zeros(0, bool)
        return self._each[kind].query(self._spectra(pixels), 1)[0][:, 0] > self._usual[kind]


def _blends(means: Array) -> Array:
    """Return whether each second spectrum lies on the way from the first to some third."""
    steps = means - means[:, None]
    products = steps @ steps.swapaxes(1, 2)
    squares = np.square(steps).sum(axis=-1)
    to_third = squares[:, None] + 1e-12
    along = products / to_third
    off = squares[..., None] / to_third - along**2
    return np.any((along > ON_THE_LINE) & (along < 1 - ON_THE_LINE) & (off < ON_THE_LINE**2), -1)
