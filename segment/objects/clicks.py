"""Finds the object under a click, also where the object network saw none.

Objects are nearly star-shaped, so each pixel near the click is judged by what lies on the ray
between the two: the network's maps, the likeness to the clicked colour, and other objects. A
logistic regression, which `training/object_clicks.py` fits, turns those into a chance.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array, sigmoid
from segment.image.source import Image, Source
from segment.image.windows import Window, between, corners, widened
from segment.image.zoom import zoomed
from segment.labels.base import LabelMap
from segment.objects.builder import FittedObjects

REACH = 2.0  # from the click, in the usual object's diameters
CONTEXT = {2: 1.0, 3: 0.0}  # that the network sees beyond that
RAY_SAMPLES = 10
SMOOTHING = 0.06  # of the log odds, in diameters
# In the order of `ray_features`: for the distance, the ray to a cell, and the opposite ray.
COEFFICIENTS = np.concatenate(
    [
        [6.12, -0.89, -5.57, -2.82, 1.44],
        [3.18, 5.09, 0.96, -3.27, -2.83, 0.35, 0.16, 0.13, 0.09, -0.12, -1.72],
        [-0.22, 0.65, 0.2, 0.67, 0.87, -1.31, -0.3, 0.11, 1.01, 0.67, -0.96],
    ]
)


def usual_diameter(areas: Array, steps: Array) -> float:
    """The diameter, along the finest axis, of a disc or ball with the median of these areas."""
    size = float(np.median(areas)) * steps.prod()
    return math.sqrt(4 * size / math.pi) if len(steps) == 2 else (6 * size / math.pi) ** (1 / 3)


@dataclass(frozen=True, eq=False)
class Click:
    """A click with the window of the image around it.

    Attributes
    ----------
    window : Window
    image : Image
        Its pixels.
    labels : array
        The objects that are there already.
    point : int array
        The click, from the window's corner.
    diameter : float
        The usual object's, in pixels of the finest axis.
    """

    window: Window
    image: Image
    labels: Array
    point: Array
    diameter: float

    @classmethod
    def at(cls, source: Source, labels: LabelMap, point: Array, diameter: float) -> "Click":
        steps = np.divide(source.spacing, min(source.spacing))
        margin = np.ceil((REACH + CONTEXT[len(point)]) * diameter / steps).astype(int)
        window = widened(between(point, point + 1), margin, source.space)
        image = source.read(window)
        return cls(window, image, labels.read(window), point - corners(window)[0], diameter)

    @property
    def is_free(self) -> Array:
        """Where the new object may lie: on the background, or on an object that was clicked."""
        free = np.isin(self.labels, (0, self.labels[tuple(self.point)]))
        return free if self.image.mask is None else free & self.image.mask


def clicked_object(click: Click, builder: FittedObjects) -> Array:
    """The mask, in a click's window, of the connected object under it."""
    features, is_near, zooms = ray_features(click, builder)
    odds = np.full(is_near.shape, -8, np.float32)
    odds[is_near] = (features @ COEFFICIENTS).clip(-8, 8)
    odds = ndimage.gaussian_filter(odds, SMOOTHING * click.diameter * zooms / click.image.steps)
    chances = sigmoid(zoomed(odds, (1 / zooms).tolist(), click.image.shape)) * click.is_free

    # Of all thresholds, take the one with the highest expected intersection over union.
    ordered = np.sort(chances[chances > 0.01], axis=None)[::-1]
    shared = ordered.cumsum(dtype=float)
    expected = shared / (np.arange(1, len(shared) + 1) + shared[-1:] - shared)
    inside = chances >= (ordered[expected.argmax()] if len(ordered) else 1)
    inside[tuple(click.point)] = True
    return _piece_at(ndimage.binary_fill_holes(inside) & click.is_free, click.point)


def _piece_at(inside: Array, point: Array) -> Array:
    pieces = ndimage.label(inside)[0]
    return inside & (pieces == pieces[tuple(point)])


def ray_features(click: Click, builder: FittedObjects) -> tuple[Array, Array, Array]:
    """Describe each cell of the network's grid that is within reach of a click.

    Returns the (cells, features) array, the mask of those cells, and the grid's zooms.
    """
    image, scale = click.image, builder.scale
    maps, zooms = scale.maps(image, builder.network)
    shape = maps.foreground.shape
    centre = ((click.point + 0.5) * zooms - 0.5).clip(0, np.subtract(shape, 1))
    offsets = np.indices(shape, np.float32).reshape(len(shape), -1).T - centre
    distances = np.linalg.norm(offsets * image.steps / zooms, axis=1) / click.diameter
    is_near = distances <= REACH
    is_near[distances.argmin()] = True

    values = scale.normalization.values(image.pixels, image.mask, image.colour)
    likeness = _likeness(zoomed(values, zooms.tolist()), distances)
    is_taken = zoomed(~click.is_free, zooms.tolist())
    foreground = maps.foreground.clip(-6, 4) / 4
    offsets, distance = offsets[is_near], distances[is_near]

    def along(direction: int) -> list[Array]:
        """What lies on the rays to the cells, or with −1 on those that point the other way."""
        shares = np.linspace(0, direction, RAY_SAMPLES)[:, None, None]
        places = np.rint(centre + shares * offsets).astype(np.intp)
        cells = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), shape, mode="clip")
        inside, depth, like = (each.take(cells) for each in (foreground, maps.depth, likeness))
        is_seen = sigmoid(4 * inside[0])
        return [
            inside.min(axis=0) * is_seen,
            np.minimum(inside.min(axis=0) - inside[0], 0) * (1 - is_seen),
            inside[-1],
            maps.border.take(cells).max(axis=0),
            depth[-1],
            (depth - np.minimum.accumulate(depth)).max(axis=0),  # a climb into another object
            like[-1],
            like.min(axis=0),
            like.mean(axis=0),
            like.min(axis=0) * (1 - is_seen),
            is_taken.take(cells).max(axis=0),
        ]

    is_seen = np.full(len(distance), sigmoid(4 * foreground.take(distances.argmin())))
    sizes = [np.ones(len(distance)), distance, np.sqrt(distance), is_seen, is_seen * distance]
    features = np.stack([*sizes, *along(1), *along(-1)], axis=1, dtype=np.float32)
    return features, is_near.reshape(shape), zooms


def _likeness(values: Array, distances: Array) -> Array:
    """Each cell's colour on a scale from 0, that of the surroundings, to 1, that at the click."""
    smooth = ndimage.gaussian_filter(values, [*[1] * (values.ndim - 1), 0])
    flat = smooth.reshape(len(distances), -1)
    own = flat[distances <= max(0.2, distances.min())].mean(axis=0)
    around = flat[distances >= min(0.7, distances.max())]
    contrast = own - np.median(around, axis=0)
    likeness = 1 + (flat - own) @ contrast / (contrast @ contrast + 1e-6)
    return likeness.clip(-0.5, 1.2).reshape(values.shape[:-1])
