"""The method: graph → eigenvectors → cut. `solve` does the work, and `select` reads labels off."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from segment._runtime.blas import serial_blas
from segment.errors import check_count
from segment.graph.image_graph import ObjectGraph, SuperpixelGraph
from segment.graph.start import Start
from segment.graph.superpixels import Superpixels
from segment.image.runs import Runs
from segment.image.source import Image
from segment.labels.nodes import NodeLabels
from segment.objects.counting import cut_objects
from segment.objects.spectrum import embed_components
from segment.partition.correct import correct
from segment.partition.flat import FlatPartition
from segment.partition.nested import NestedPartition
from segment.partition.split import split
from segment.recipes import RECIPES, Recipe
from segment.selection import (
    Classify,
    Correct,
    Count,
    Edit,
    Given,
    Hints,
    Level,
    Merge,
    Recut,
    Repaint,
    Request,
    Scribbles,
    Selection,
    Split,
)
from segment.solved import Plan, Solved
from segment.spectral.eigengap import eigengap_reach
from segment.spectral.embed import LARGE_TOLERANCE, embed
from segment.spectral.spectrum import Spectrum

MOST_SPLIT_PIXELS = 20_000


def solve(
    image: Image,
    recipe: Recipe,
    seed: int,
    request: Request,
    earlier: Solved | None = None,
    start: Start | None = None,
) -> Solved:
    """Solve for `request`. An `earlier` solve of the same lends its graph, if that is the same."""
    plan = Plan.of(recipe, request, len(image.shape), image.n_pixels)
    asked = request.count if isinstance(request, Count) else 0
    builder, pieces = recipe.graph.suited_to(image), recipe.merging.pieces if recipe.merging else 0
    with serial_blas():
        if earlier and not recipe.nests and earlier.plan.min_nodes == plan.min_nodes:
            image_graph = earlier.partition.image_graph
        else:
            image_graph = builder.build(image, asked or 1)
        graph = image_graph.graph
        if asked:
            check_count(asked, "k (n_segments)", graph.n_nodes, "places that can be told apart")

        def lowest(count: int) -> Spectrum:
            count, guess = min(count, graph.n_nodes), start.on(graph) if start else None
            return embed(
                graph,
                count,
                laplacian=recipe.laplacian,
                tolerance=LARGE_TOLERANCE,
                start=guess,
                rng=seed,
            )

        partition: NestedPartition | FlatPartition
        match image_graph, builder:
            case ObjectGraph() as field, _:
                spectrum, partition = count_objects(field, recipe, asked, seed)
            case SuperpixelGraph() as regions, Superpixels(cues) if pieces:
                spectrum = lowest(pieces)
                partition = NestedPartition.of(regions, spectrum, cues, recipe.method, seed)
            case _:
                spectrum = lowest(max(pieces, plan.count or eigengap_reach(graph)))
                partition = FlatPartition.of(
                    image_graph, spectrum, plan.count, pieces, recipe.method, seed
                )
    return Solved(recipe, seed, plan, spectrum, partition)


def count_objects(
    field: ObjectGraph, recipe: Recipe, count: int, seed: int
) -> tuple[Spectrum, FlatPartition]:
    spectrum = embed_components(field.graph, field.ceiling, count, recipe.laplacian)
    return spectrum, cut_objects(field, spectrum, bool(count), recipe.method, seed)


def select(solved: Solved, selection: Selection) -> NodeLabels:
    """The labels that `selection` asks for, with its edits made."""
    with serial_blas():
        match selection.request:
            case Count(count):
                clusters = solved.partition.clusters(count, solved.seed)
                labelling = NodeLabels.by_size(solved.graph, clusters)
            case Level(level):
                clusters = solved.hierarchy.cut(solved.hierarchy.count_at(level))
                labelling = NodeLabels.by_size(solved.graph, clusters)
            case Scribbles(strokes):
                labelling = solved.random_walker.spread(strokes)
            case Given(labels):
                labelling = NodeLabels.of(solved.graph, labels.array())
    for edit in selection.edits:
        labelling = apply(solved, labelling, edit)
    return labelling


def apply(solved: Solved, labelling: NodeLabels, edit: Edit) -> NodeLabels:
    with serial_blas():
        match edit:
            case Merge():
                return labelling.renamed(edit.rename)
            case Split(label, fresh):
                return split(solved.partition, labelling, label, fresh, solved.seed)
            case Correct(strokes):
                return correct(solved.partition, labelling, strokes)
            case Repaint(labels):
                return labelling.with_pixels(*labels.marked(blank=-1)).settled()
            case Recut(count, kept):
                return labelling.refilled(solved.hierarchy.cut(count), kept)
            case Classify() | Hints():
                return labelling


def split_pixels(image: Image, inside: np.ndarray, fresh: int, seed: int) -> Repaint:
    """The edit that splits a region whose nodes are too few to tell how, by a cut of its own."""
    box = ndimage.find_objects(inside.view(np.uint8))[0]
    window = tuple(slice(max(span.start - 2, 0), span.stop + 2) for span in box)
    piece = replace(image, pixels=image.pixels[window], mask=inside[window])
    recipe = RECIPES["shi-malik" if piece.n_pixels < MOST_SPLIT_PIXELS else "intensity"]
    halves = select(solve(piece, recipe, seed, Count(2)), Selection(Count(2)))
    labels = np.full(inside.shape, -1, np.int32)
    labels[window][halves.paint() == 2] = fresh
    return Repaint(Runs.of(labels))
