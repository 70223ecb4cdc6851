"""The features of each RAG edge, from which the boundary classifiers predict.

Each function returns (features, edges) arrays, under the names that the weight files use.
"""

import numpy as np

from segment._runtime.arrays import Array
from segment.superpixels.rag import RAG, KWay


def edge_features(rag: RAG) -> dict[str, Array]:
    """Return the features of the shape, contour, colour and texture cues."""
    nodes, area, perimeter = rag.node_features, rag.area, rag.perimeter
    offsets = np.abs(rag.difference(rag.position).T) / np.sqrt(area.sum())
    on_frame = np.sqrt(nodes["frame"][:, 0] * np.sqrt(area))
    shape = _stack(
        rag,
        [np.log(rag.length), *np.sqrt(rag.length / perimeter[rag.sides]), *np.minimum(offsets, 1)],
        [np.log(area / area.sum()), np.log(perimeter / np.sqrt(area) + 0.1), on_frame],
    )
    steps = _log(np.abs(rag.difference(nodes["colour"]).T), 1)
    slope = _log(rag.edge_features["slope"][:, 0], 0.3)
    shading = _stack(rag, [*steps, slope], [_log(nodes["slope"][:, 0], 0.3)])
    return {
        "shape": shape,
        "contour": _contours(rag, "contour"),
        "colour": np.concatenate([_distances(rag, "colour", 1), shading]),
        "texture": _distances(rag, "texture", 0.1),
    }


def deep_features(rag: RAG) -> dict[str, Array]:
    """Return the features that come from DINOv2 and its head."""
    nodes, outline = rag.node_features, rag.edge_features["outline"]
    outlines = _stack(
        rag,
        [*outline.T, _log(outline[:, 0], 0.01)],
        [_log(nodes["outline"][:, 0], 0.01), _perimeter_mean(rag, outline[:, 0])],
    )
    distances = [_distances(rag, "objects", 0.1), _distances(rag, "tokens", 0.05)]
    shares = rag.area / rag.area.sum()
    apart = semantic_distance(rag)
    centred = nodes["kind"] - shares @ nodes["kind"]
    rarity = np.linalg.norm(centred, axis=1) + 1e-3
    weakest = np.zeros(len(rag))
    np.maximum.at(weakest, rag.pairs.ravel(), np.tile(1 - outline[:, 0], 2))
    overall = [*(shares @ nodes[name][:, 0] for name in ("outline", "contour")), len(rag)]
    context = [np.full(len(apart), np.log(value + 1e-3)) for value in overall]
    steps = np.abs(rag.difference(nodes["objects"]).T)
    return {
        "deep": np.concatenate([*distances, outlines]),
        "deep contour": _contours(rag, "deep contour"),
        "deep kind": _stack(
            rag,
            [apart, _log(apart, 0.03), rag.distance(centred / rarity[:, None])],
            [np.linalg.norm(nodes["kind"], axis=1), rarity, _perimeter_mean(rag, apart)],
        ),
        "deep setting": _stack(rag, context, [weakest]),
        "deep objects": _stack(rag, [*steps], [*nodes["objects"].T]),
    }


def cut_features(rag: RAG, kway: KWay) -> dict[str, Array]:
    """Return the features that exist only after the cut: the first prediction, and the spectrum."""
    chance = rag.edge_features["chance"]
    spectral = [kway.taken, kway.contrast, _log(rag.distance(kway.embedding), 0.05)]
    return {
        "chance": _stack(rag, [*chance.T], [_perimeter_mean(rag, chance[:, 0])]),
        "spectrum": _stack(rag, spectral, [_perimeter_mean(rag, kway.contrast)]),
    }


def semantic_distance(rag: RAG) -> Array:
    """Return the distance across each edge between the unit mean DINOv2 features."""
    kinds = rag.node_features["kind"]
    return rag.distance(kinds / (np.linalg.norm(kinds, axis=1, keepdims=True) + 1e-9))


def _log(values: Array, floor: float) -> Array:
    return np.log(np.maximum(values, 0) + floor)


def _stack(rag: RAG, of_edges: list[Array], of_nodes: list[Array]) -> Array:
    """Stack features of edges, and those of each edge's smaller and then larger region."""
    each = np.array(of_nodes, np.float32).take(rag.sides, axis=1)
    return np.concatenate([np.array(of_edges, np.float32), *each])


def _perimeter_mean(rag: RAG, values: Array) -> Array:
    return rag.around(values * rag.length) / rag.perimeter


def _distances(rag: RAG, name: str, floor: float) -> Array:
    """Compare a cue's means, variances and histograms across each edge."""
    means, squares = rag.node_features[name], rag.node_features[f"{name}²"][:, 0]
    variance = np.maximum(squares - np.einsum("ij,ij->i", means, means), 0)
    distance = rag.distance(means)
    pooled = variance[rag.sides].sum(axis=0) + floor**2
    mixed = rag.distance(rag.node_features[f"{name} mix"])
    return _stack(
        rag,
        [_log(distance, floor), _log(distance**2 / pooled, 0.05), mixed],
        [_log(variance, floor**2), _log(_perimeter_mean(rag, distance), floor)],
    )


def _contours(rag: RAG, name: str) -> Array:
    contour = rag.edge_features[name]
    return _stack(
        rag,
        [_log(contour[:, 0], 0.01), *contour.T],
        [_log(rag.node_features[name][:, 0], 0.01), _perimeter_mean(rag, contour[:, 0])],
    )
