"""Runs the package's own stages on training pictures, to fit the boundary classifiers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from segment._runtime.blas import serial_blas
from segment.cues.base import Maps
from segment.cues.deep import Deep
from segment.cues.intensity import contrast
from segment.cues.photo import Photo, with_mixtures
from segment.graph.superpixels import Superpixels, describe
from segment.image.view import View, view_of
from segment.io.read import read_image
from segment.metrics.regions import table_scores
from segment.partition.discretize import discretize
from segment.partition.hierarchy import Hierarchy
from segment.partition.merging import Merging, k_way, merge
from segment.partition.rotation import cluster_sums
from segment.spectral.embed import LARGE_TOLERANCE, embed
from segment.superpixels.rag import RAG, KWay
from training.examples import Example
from training.merging import Arrays, Recorder, fit_classifier, rows_of, stacked, with_truth

LEVELS = np.linspace(0.3, 0.8, 11)


@dataclass(frozen=True)
class Draft(Photo):
    """The learned cues, with weights that are still being fitted."""

    arrays: Arrays = field(default_factory=dict)

    @property
    def weights(self) -> Arrays:
        return self.arrays


@dataclass(frozen=True)
class DeepDraft(Draft, Deep):
    pass


@dataclass(frozen=True)
class Case:
    """A picture's superpixels, with the true regions among their means."""

    regions: RAG


def case_of(example: Example, measure: Callable[[View], Maps]) -> Case:
    image = read_image(example.pixels)
    with serial_blas():
        view, full = view_of(image)
        count = Superpixels().min_nodes(2, image.n_pixels, 1)
        nodes, _, regions = describe(view, full, measure(view), count)
    return Case(with_truth(regions, nodes, example.truths))


def cut_regions(case: Case, cues: Photo) -> tuple[RAG, KWay]:
    """The superpixels once the k-way cut is made, ready to merge."""
    area = case.regions.area
    image_graph = Superpixels(cues).join(np.arange(len(area)), area, case.regions, np.ones(2))
    spectrum = embed(image_graph.graph, min(Merging().pieces, len(area)), tolerance=LARGE_TOLERANCE)
    pieces = discretize(spectrum, len(spectrum.values), starts=1)
    return image_graph.rag, k_way(image_graph.rag, spectrum, pieces)


def fit_classifiers(
    draft: type[Draft], cases: Sequence[Case], weights: Arrays, steps: int, seed: int
) -> Arrays:
    """`weights` with both classifiers added.

    The regions that "strength" meets depend on its own earlier merges, so it is fitted twice:
    on merges by the superpixels' chances, then on those and its own.
    """
    rng = np.random.default_rng(seed)
    features = draft().edge_features
    mixed = (with_mixtures(case.regions, weights) for case in cases)
    rows = stacked([rows_of(rag, features(rag), rng, 1000) for rag in mixed])
    weights = weights | fit_classifier(rows, "affinity", steps // 2, seed)
    with serial_blas():
        starts = [cut_regions(case, draft(arrays=weights)) for case in cases]
    recorder = Recorder(features, lambda regions, _: regions.edge_features["chance"][:, 0], rng, [])
    for stage, share in enumerate((2, 1)):
        with serial_blas():
            for start in starts[::share]:
                merge(*start, recorder, contrast)
        weights = weights | fit_classifier(
            stacked(recorder.rows), "strength", steps // share, seed + stage
        )
        recorder = replace(recorder, strength=draft(arrays=weights).strength)
    return weights


def level_scores(regions: RAG, hierarchy: Hierarchy, levels: np.ndarray = LEVELS) -> np.ndarray:
    """(levels, 3): covering, PRI and VI against the truth that the superpixels carry."""
    truths = [shares for name, shares in regions.node_features.items() if name.startswith("truth")]
    scores = []
    for level in levels:
        count = hierarchy.count_at(level)
        labels = hierarchy.cut(count)
        tables = [cluster_sums(shares, labels, regions.area, count).T for shares in truths]
        scores.append(np.mean([table_scores(sparse.coo_array(table)) for table in tables], axis=0))
    return np.array(scores)
