"""Several images cut at once: each into small regions, and then all of those by appearance."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy
from scipy import sparse

from segment import pipeline
from segment._runtime.arrays import Array
from segment._runtime.blas import serial_blas
from segment.errors import InputError, check_count
from segment.graph.graph import Graph
from segment.graph.neighbours import Neighbours
from segment.graph.nystrom import farthest_points
from segment.image.source import Image
from segment.image.values import on_one_scale
from segment.labels.nodes import NodeLabels
from segment.partition.discretize import discretize
from segment.partition.merging import Merging
from segment.recipes import Recipe
from segment.selection import Count
from segment.solved import Solved
from segment.spectral.embed import LARGE_TOLERANCE, embed
from segment.spectral.spectrum import Spectrum
from segment.superpixels.rag import averaging

REGION_LEVEL = 0.25
LEAST_REGIONS = 12
MOST_NODES = 1500
WIDTH = 0.5  # the Gaussian's σ, as a share of the spread of all descriptors
MOST_KINDS = 12
KIND_EIGENVALUE = 0.6  # below this, an eigenvector stands for a kind of thing


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Images that are cut together, each solved on its own."""

    images: Sequence[Image]
    solved: Sequence[Solved]

    @classmethod
    def of(cls, images: Sequence[Image], recipes: Sequence[Recipe], seed: int) -> "ImageSet":
        """Solve each image by its own recipe. They may differ only in their feature maps."""
        if recipes[0].superpixels is not recipes[0].graph:
            raise InputError("a joint cut has its own look-alike graph; give it a plain recipe")
        solved = [
            pipeline.solve(image, replace(each, merging=each.merging or Merging()), seed, Count())
            for image, each in zip(on_one_scale(images), recipes, strict=True)
        ]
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
            check_count(
                count or 1, "k (n_segments)", graph.n_nodes, "places that differ in appearance"
            )
            solve = partial(embed, graph, tolerance=LARGE_TOLERANCE, rng=seed)
            if not count:
                values = solve(min(MOST_KINDS, graph.n_nodes)).values
                count = int(np.count_nonzero(values < KIND_EIGENVALUE))
            spectrum = solve(count, laplacian=recipe.laplacian)
            clusters = discretize(spectrum, count, method=recipe.method, rng=seed)
        return JointCut(self, spectrum, NodeLabels.by_size(graph, clusters).of_nodes, tables)


@dataclass(frozen=True, eq=False)
class JointCut:
    """The cut of one graph over all the images' regions.

    `labels` has one for each of its nodes. `tables` give each image's superpixels their node.
    """

    image_set: ImageSet
    spectrum: Spectrum
    labels: Array
    tables: Sequence[Array]

    @cached_property
    def digest(self) -> str:
        """Tells this cut from those of other images, and from those with other labels."""
        digest = hashlib.sha256(self.labels.astype("<i4").tobytes())
        for image in self.image_set.images:
            digest.update(image.digest.encode())
        return digest.hexdigest()[:16]

    def nodes_of(self, index: int) -> Array:
        """The node of the joint graph that each pixel of one image belongs to."""
        return self.image_set.solved[index].graph.paint(self.tables[index].astype(np.int32), -1)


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
