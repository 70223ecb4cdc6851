"""The method of Shi and Malik (2000): an affinity graph, its lowest eigenvectors, and a cut."""

from segment._runtime.blas import serial_blas
from segment.errors import check_count
from segment.graph.start import Start
from segment.image.source import Image, Source
from segment.labels.nodes import NodeLabels
from segment.partition.spectra import by_spectrum, is_scene
from segment.recipes import Recipe
from segment.selection import Count, Level, Request, Scribbles
from segment.solved import Plan, Solved


def solve(
    image: Image,
    recipe: Recipe,
    seed: int,
    request: Request,
    earlier: Solved | None = None,
    start: Start | None = None,
) -> Solved:
    """Run the costly stages on an image: build its graph, embed, discretise and merge.

    An `earlier` solve of the same image and recipe lends its graph, if that is fine enough.
    `start` guesses the eigenvectors from those of the frame before.
    """
    plan = Plan.of(recipe, request, len(image.shape), image.n_pixels)
    stage = recipe.stage(seed, image)
    with serial_blas():
        # The affinities W between pixels, superpixels or parts of objects.
        image_graph = earlier.graph_for(plan) if earlier else None
        image_graph = image_graph or stage.builder.build(image, plan.asked or 1)
        graph = image_graph.graph
        if plan.asked:
            check_count(
                plan.asked, "k (n_segments)", graph.n_nodes, "places that can be told apart"
            )

        # The lowest eigenvectors of (D − W) u = λ D u, by multigrid-preconditioned LOBPCG.
        spectrum = stage.embed(image_graph, plan.count, start.on(graph) if start else None)

        # A k-way normalized cut: the eigenvectors, rotated into clusters.
        count = stage.choose_count(image_graph, spectrum, plan.count)
        clusters = stage.discretize(spectrum, count)

        # Connected regions. By default they merge across their weakest borders into a hierarchy.
        partition = stage.merge(image_graph, spectrum, clusters, count)
    return Solved(recipe, seed, plan, spectrum, partition)


def select(solved: Solved, request: Request, source: Source | None = None) -> NodeLabels:
    """Read the labels that a request asks for off a solved image.

    With its `source`, strokes on a multi-band scene also reach far-off pixels of their kind.
    """
    with serial_blas():
        match request:
            case Scribbles(strokes):
                walked = solved.random_walker.spread(strokes)
                if source and is_scene(source):
                    return by_spectrum(source.read(), strokes, walked)
                return walked
            case Level(level):
                clusters = solved.hierarchy.cut(solved.hierarchy.count_at(level))
            case Count(count):
                clusters = solved.partition.clusters(count, solved.seed)
        return NodeLabels.by_size(solved.graph, clusters)
