"""Draws each stage of the method on one photo, from the pipeline's own intermediate results."""

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from scipy import ndimage
from skimage.segmentation import mark_boundaries

import segment
from benchmarks.panels import draw, panels, sample, save
from segment import pipeline
from segment.image.view import view_of
from segment.partition.rotation import unit_rows
from segment.selection import Count
from segment.solved import Solved
from segment.spectral.multigrid import Multigrid, Pencil


def signed(values: np.ndarray) -> np.ndarray:
    """Colour values from blue through white at 0 to red."""
    return colormaps["RdBu_r"](0.5 + values / (2 * np.quantile(np.abs(values), 0.99)))


def outlined(photo: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return mark_boundaries(photo, labels + 1, color=(1, 1, 1), mode="inner")


def graph_stage(photo: np.ndarray, solved: Solved) -> None:
    view, _ = view_of(segment.read_image(photo))
    contours = solved.recipe.graph.cues.measure(view).elevation
    figure = panels(
        {
            "Contours": 1 - contours,
            f"{solved.graph.n_nodes} superpixels": outlined(photo, solved.graph.nodes),
            "W: dark edges are strong": photo // 4 + 191,
        }
    )
    rag = solved.partition.image_graph.rag
    affinities = solved.graph.weights[rag.pairs[0], rag.pairs[1]] / rag.length
    centres = (rag.position * np.divide(photo.shape[:2], view.shape))[:, ::-1]
    edges = LineCollection(centres[rag.pairs.T], colors="black", linewidths=0.7)
    edges.set_alpha(np.sqrt(affinities / affinities.max()))
    figure.axes[2].add_collection(edges, autolim=False)
    save("manual/method-graph", figure)


def eigenvector_stage(solved: Solved) -> None:
    spectrum = solved.spectrum
    rows = [
        {
            f"$u_{{{rank}}}$, λ = {spectrum.values[rank - 1]:.1e}": signed(
                solved.graph.paint(spectrum.vectors[:, rank - 1])
            )
            for rank in ranks
        }
        for ranks in ((2, 3, 4, 5), (6, 7, 12, 24))
    ]
    save("manual/method-eigenvectors", panels(*rows))


def multigrid_stage(photo: np.ndarray) -> None:
    """On the graph of the photo's pixels, as that of its superpixels has only one coarse level."""
    graph = segment.pixel_graph(photo)
    weights = graph.weights.astype(np.float32)
    multigrid = Multigrid(Pencil.of(weights, weights.sum(axis=1)), width=8)
    to_pixels, aggregates = multigrid.prolong[0], {}
    for prolong in multigrid.prolong[1:]:
        to_pixels = to_pixels @ prolong
        nearest = graph.paint(to_pixels.argmax(axis=1))
        aggregates[f"A level of {prolong.shape[1]:,} nodes"] = outlined(photo, nearest)
    start = to_pixels @ multigrid.coarsest_vectors[:, 2]
    spectrum = segment.embed(graph, 8)
    exact = spectrum.vectors[:, 2] * np.sign(spectrum.vectors[:, 2] @ start)
    vectors = {
        "$u_3$ of the coarsest level": signed(graph.paint(start)),
        f"$u_3$ of all {graph.n_nodes:,} pixels": signed(graph.paint(exact)),
    }
    save("manual/method-multigrid", panels(dict(list(aggregates.items())[-2:]) | vectors))


def rotation_stage(photo: np.ndarray, solved: Solved) -> None:
    graph, vectors = solved.graph, solved.spectrum.vectors
    aligned = segment.axis_align(vectors, graph.sizes, starts=1, rng=solved.seed)
    rotated = unit_rows(vectors) @ aligned.rotation
    shown = aligned.labels[graph.nodes[[150, 290, 200], [290, 360, 560]]]  # coffee, spoon, table
    columns = {
        f"Column {column + 1} of X̃R": signed(graph.paint(rotated[:, column])) for column in shown
    }
    pieces = draw(photo, graph.paint(aligned.labels) + 1)
    save("manual/method-rotation", panels(columns | {"24 pieces": pieces}))


def merging_stage(photo: np.ndarray) -> None:
    result = segment.ncut(photo)
    pictures = {
        "Border strength": 1 - ndimage.maximum_filter(result.boundaries(), 3),
        "40 regions": result.recut(40).overlay(),
        f"{result.n_segments} main regions": result.overlay(),
        "3 regions": result.recut(3).overlay(),
    }
    save("manual/method-merging", panels(pictures))


def method() -> None:
    photo = sample("coffee")
    solved = pipeline.solve(segment.read_image(photo), segment.RECIPES["photo"], 0, Count())
    graph_stage(photo, solved)
    eigenvector_stage(solved)
    multigrid_stage(photo)
    rotation_stage(photo, solved)
    merging_stage(photo)
