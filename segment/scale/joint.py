"""Several images cut at once: each into small regions, and then all of those by their looks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from segment import pipeline
from segment._runtime.blas import serial_blas
from segment.errors import InputError, check_count
from segment.graph.alike import Alike
from segment.graph.graph import Graph
from segment.graph.neighbours import Neighbours
from segment.graph.nystrom import farthest_points
from segment.image.runs import Runs
from segment.image.source import Image
from segment.image.values import on_one_scale
from segment.labels.nodes import NodeLabels
from segment.partition.discretize import discretize
from segment.partition.merging import Merging
from segment.partition.objectives import cut_values
from segment.recipes import Recipe
from segment.result import Segmentation
from segment.selection import Count, Given, Selection
from segment.solved import Solved
from segment.spectral.embed import LARGE_TOLERANCE, embed
from segment.spectral.spectrum import Spectrum
from segment.superpixels.rag import averaging

Array = np.ndarray

REGION_LEVEL = 0.25
LEAST_REGIONS = 12
MOST_NODES = 1500
WIDTH = 0.5  # the Gaussian's σ, as a share of the spread of all the looks
MOST_KINDS = 12
KIND_EIGENVALUE = 0.6  # below this, an eigenvector stands for a kind of thing


@dataclass(frozen=True, eq=False)
class Group:
    """Images that are cut together, each solved on its own."""

    images: Sequence[Image]
    solved: Sequence[Solved]

    @classmethod
    def of(cls, images: Sequence[Image], recipe: Recipe, seed: int) -> "Group":
        if isinstance(recipe.graph, Alike):
            raise InputError("a joint cut has its own look-alike graph; give it a plain recipe")
        recipe = replace(recipe, graph=recipe.superpixels, merging=recipe.merging or Merging())
        solved = [pipeline.solve(image, recipe, seed, Count()) for image in on_one_scale(images)]
        if len({each.partition.image_graph.descriptors.shape[1] for each in solved}) > 1:
            raise InputError(
                "images that are cut together need the same channels, "
                "and sides of 16 pixels or more"
            )
        return cls(images, solved)

    def cut(self, n_segments: int | None) -> "JointCut":
        count = n_segments or 0
        if n_segments is not None:
            check_count(
                n_segments, "k (n_segments)", sum(each.n_pixels for each in self.images), "pixels"
            )
        recipe, seed = self.solved[0].recipe, self.solved[0].seed
        with serial_blas():
            graph, tables = _joint_graph(self.solved, max(LEAST_REGIONS, 2 * count))
            check_count(count or 1, "k (n_segments)", graph.n_nodes, "places that differ in looks")
            solve = partial(embed, graph, tolerance=LARGE_TOLERANCE, rng=seed)
            if not count:
                values = solve(min(MOST_KINDS, graph.n_nodes)).values
                count = int(np.count_nonzero(values < KIND_EIGENVALUE))
            spectrum = solve(count, laplacian=recipe.laplacian)
            clusters = discretize(spectrum, count, method=recipe.method, rng=seed)
        return JointCut(self, spectrum, NodeLabels.by_size(graph, clusters).of_nodes, tables)


@dataclass(frozen=True, eq=False)
class JointCut:
    """`labels` are the joint nodes'. `tables` give each image's superpixels their joint node."""

    group: Group
    spectrum: Spectrum
    labels: Array
    tables: Sequence[Array]

    def results(self) -> list[Segmentation]:
        return [JointSegmentation(self, index) for index in range(len(self.tables))]


class JointSegmentation(Segmentation):
    """One image of a joint cut. Its edits follow its own hierarchy, and change no other image."""

    def __init__(self, cut: JointCut, index: int) -> None:
        self._cut, self._index = cut, index
        solved = cut.group.solved[index]
        labelling = NodeLabels(solved.graph, cut.labels[cut.tables[index]])
        given = Given(Runs.of(labelling.paint()), int(cut.labels.max()), shared=True)
        super().__init__(cut.group.images[index], solved, Selection(given), labelling)

    @property
    def spectrum(self) -> Spectrum:
        return self._cut.spectrum

    @cached_property
    def nodes(self) -> Array:
        return self.solved.graph.paint(self._cut.tables[self._index].astype(np.int32), -1)

    @cached_property
    def ncut_value(self) -> float:
        return cut_values(self.graph, self._cut.labels).ncut

    def recut(
        self, n_segments: int | None = None, *, level: float | None = None, scribbles: Any = None
    ) -> Segmentation:
        if level is not None or scribbles is not None:
            raise InputError("a joint cut has no levels, and does not take scribbles")
        return JointSegmentation(self._cut.group.cut(n_segments), self._index)


def _joint_graph(parts: Sequence[Solved], least: int) -> tuple[Graph, list[Array]]:
    """One graph over at least `least` regions of each image, and each superpixel's node in it.

    All pairs of regions are joined by a wide Gaussian, because nearest neighbours would stay
    within one image. Every image weighs the same.
    """
    regions, areas, descriptors = [], [], []
    for solved in parts:
        count = max(solved.hierarchy.count_at(REGION_LEVEL), least)
        regions.append(solved.hierarchy.cut(min(count, solved.graph.n_nodes)))
        area, mean = averaging(regions[-1], solved.graph.sizes)
        areas.append(area)
        descriptors.append(mean @ solved.partition.image_graph.descriptors)
    points = np.concatenate(descriptors).astype(float)
    anchors = farthest_points(points, MOST_NODES)
    used, nearest = np.unique(Neighbours(anchors).query(points, 1)[1][:, 0], return_inverse=True)
    anchors = anchors[used]
    mass = np.bincount(nearest, np.concatenate([area / area.sum() for area in areas]))

    squares = scipy.spatial.distance.cdist(anchors, anchors, "sqeuclidean")
    variance = mass @ squares @ mass / (2 * mass.sum() ** 2)
    variance += 1e-8 * np.square(anchors).sum(axis=1).max() + 1e-300  # rounding is no difference
    kernel = np.exp(-np.minimum(squares / (2 * WIDTH**2 * variance), 14))
    sizes = np.bincount(nearest, np.concatenate(areas)).astype(int)
    graph = Graph(sparse.csr_array(kernel * np.outer(mass, mass)), nearest, sizes)
    nodes = np.split(nearest, np.cumsum([len(area) for area in areas])[:-1])
    return graph, [table[region] for table, region in zip(nodes, regions, strict=True)]
