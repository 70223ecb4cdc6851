"""Checks a cut-out's clicks, box and strokes, and applies them to the superpixels."""

from typing import Any

import numpy as np

from segment._runtime.arrays import Array, as_numbers, count_labels, size_text
from segment.cutout.subject import NodeHints, SubjectSegmenter
from segment.errors import InputError
from segment.graph.graph import Graph
from segment.image.runs import Runs
from segment.image.source import Image
from segment.io.strokes import read_strokes
from segment.labels.nodes import NodeLabels
from segment.selection import Hints

INSIDE, OUTSIDE = 1, 2
NEAR = 0.012  # how far a click looks around it, as a share of the picture's mean side


def as_hints(image: Image, inside: Any, outside: Any, box: Any, strokes: Any) -> Hints:
    """Check the clicks, box and strokes of a cut-out, and collect them."""
    clicks = [_points(image, *each) for each in ((inside, "inside"), (outside, "outside"))]
    if both := set(clicks[0]) & set(clicks[1]):
        raise InputError("row {}, column {} is marked both inside and outside".format(*both.pop()))
    if image.mask is not None and not all(image.mask[point] for point in clicks[0]):
        raise InputError("a point inside lies on a pixel that is masked out or transparent")
    marks = None if strokes is None else Runs.of(read_strokes(strokes, image, least=1))
    if marks and marks.ids()[-1] > OUTSIDE:
        raise InputError("a cut-out's strokes have two labels: 1 inside, and 2 outside")
    return Hints(clicks[0], clicks[1], None if box is None else _box(image, box), marks)


def _points(image: Image, given: Any, name: str) -> tuple[tuple[int, int], ...]:
    points = as_numbers(() if given is None else given, name)
    if points.size and (points.shape[-1:] != (2,) or points.ndim > 2):
        raise InputError(f"{name} is a list of (row, column) points, not shape {points.shape}")
    for row, column in points.reshape(-1, 2).tolist():
        if not (0 <= row < image.shape[0] and 0 <= column < image.shape[1]):
            raise InputError(
                f"row (y) {row:g}, column (x) {column:g} is not in the picture, "
                f"which is {image.shape[0]} high and {image.shape[1]} wide"
            )
    return tuple((int(row), int(column)) for row, column in points.reshape(-1, 2))


def _box(image: Image, given: Any) -> tuple[int, ...]:
    corners = as_numbers(given, "box")
    if corners.size != 4 or not np.isfinite(corners).all():
        raise InputError(f"a box is (top, left, bottom, right), not {given!r}")
    low, high = np.sort(corners.reshape(2, 2), axis=0).clip(0, image.shape).round().astype(int)
    if np.any(low == high):
        raise InputError(f"the box holds no pixel of the {size_text(image.shape)} picture")
    return (*low.tolist(), *high.tolist())


def marked_pixels(hints: Hints, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Return the flat indices of clicks and strokes, and whether each is inside. Clicks win."""
    points = np.array([*hints.inside, *hints.outside], int).reshape(-1, 2) @ (shape[1], 1)
    pixels, labels = hints.strokes.marked() if hints.strokes else (points[:0], points[:0])
    is_inside = np.r_[np.arange(len(points)) < len(hints.inside), labels == INSIDE]
    pixels, first = np.unique(np.r_[points, pixels], return_index=True)
    return pixels, is_inside[first]


def subject_of(segmenter: SubjectSegmenter, graph: Graph, hints: Hints) -> tuple[NodeLabels, float]:
    """Label the subject 1 and the rest 0, obeying every hint. Return the confidence in that too."""
    nodes, n = graph.nodes, graph.n_nodes
    pixels, is_inside = marked_pixels(hints, nodes.shape)
    hosts = nodes.take(pixels)
    pixels, is_inside, hosts = (each[hosts >= 0] for each in (pixels, is_inside, hosts))
    ins, outs = (np.bincount(hosts[side], minlength=n) for side in (is_inside, ~is_inside))
    boxed = np.ones(n)
    if hints.box:
        top, left, bottom, right = hints.box
        step = 1 + int(np.sqrt(nodes.size / n) / 16)  # a sample will do, and keeps a click quick
        within = np.zeros(nodes[::step, ::step].shape, bool)
        within[-(-top // step) : -(-bottom // step), -(-left // step) : -(-right // step)] = True
        held = count_labels(np.where(within, nodes[::step, ::step], -1), n)
        boxed = held / np.maximum(count_labels(nodes[::step, ::step], n), 1)
    chosen, confidence = segmenter.choose(
        NodeHints(np.sign(ins - outs), boxed, _around(nodes, hints))
    )
    labelling = NodeLabels(graph, chosen.astype(np.int32))
    for node in np.flatnonzero(ins * outs).tolist():
        labelling = labelling.with_pixels(
            *_divided(graph, node, pixels[hosts == node], is_inside[hosts == node])
        )
    if hints.box:
        beyond = _beyond(graph, chosen & ~((ins > 0) & (boxed < 0.5)), hints.box)
        labelling = labelling.with_pixels(beyond, np.zeros(len(beyond), int))
    return labelling.with_pixels(pixels, is_inside), confidence


def _around(nodes: Array, hints: Hints) -> Array:
    """Return a row for each click: its superpixel, and those at eight points `NEAR` it."""
    points = np.array([*hints.inside, *hints.outside], int).reshape(-1, 1, 2)
    steps = np.r_[0, np.exp(2j * np.pi * np.arange(8) / 8)] * NEAR * np.sqrt(nodes.size)
    places = points + np.rint(np.c_[steps.real, steps.imag]).astype(int)
    found = nodes[tuple(np.moveaxis(places.clip(0, np.subtract(nodes.shape, 1)), -1, 0))]
    found = found[found[:, 0] >= 0]
    return np.where(found < 0, found[:, :1], found)


def _divided(graph: Graph, node: int, pixels: Array, is_inside: Array) -> tuple[Array, Array]:
    """Split a superpixel marked both ways: return its pixels, and the side of the nearest mark."""
    from scipy.spatial import KDTree

    own = np.flatnonzero(graph.nodes == node)
    marks, places = (np.c_[np.unravel_index(each, graph.nodes.shape)] for each in (pixels, own))
    return own, is_inside[KDTree(marks).query(places)[1]]


def _beyond(graph: Graph, chosen: Array, box: tuple[int, ...]) -> Array:
    """Return the pixels of the chosen superpixels that lie outside the box."""
    top, left, bottom, right = box
    is_chosen, found = np.append(chosen, False), []
    above_below = np.s_[0:top, 0:], np.s_[bottom:, 0:]
    for rows, columns in (*above_below, np.s_[top:bottom, 0:left], np.s_[top:bottom, right:]):
        y, x = np.nonzero(is_chosen.take(graph.nodes[rows, columns], mode="wrap"))
        found.append((y + rows.start) * graph.nodes.shape[1] + x + columns.start)
    return np.concatenate(found)
