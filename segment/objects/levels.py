"""Shows an image to the object network at several scales, and takes each object from the best.

The usual objects set the main scale. Much larger ones come from coarser scales, where the main one
sees that they are large. If there are much smaller ones, a finer scale fills the room between.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array, count_labels, paint, sigmoid
from segment._runtime.memory import check_fits
from segment.errors import option
from segment.image.source import Image, Source
from segment.image.windows import Window, between, corners, shape_of, whole, widened
from segment.image.zoom import rounded_zoom, zoomed
from segment.models.runtime import Model
from segment.models.u_net import STRIDE
from segment.objects.ascent import basins
from segment.objects.basins import heights
from segment.objects.counting import is_object
from segment.objects.maps import ObjectMaps, object_maps
from segment.objects.normalization import Normalization, thumbnail

WORKING_DIAMETERS = {2: (17, 30), 3: (14, 16)}  # objects are scaled into this range of pixels
MOST_ZOOM, BYTES_PER_PIXEL = 3, 90
COARSER, COARSER_LEVELS = 3, 2  # the factor from one scale to the next, and how many there are
COARSE_HALO = 48  # cells that a coarser scale sees around the window that is asked for
LARGE = 56  # in cells, the width from which an object is seen better at the next scale
LOOKS_LARGE = 36  # the width that the finer scale must itself give to most of such an object
UNDECIDED = -2  # the log odds of foreground that an object too large to be seen whole still has
CORE = 0.35  # the height above which the basins of one object are connected
SURE = 0.85  # an object's mean chance of foreground, for it to overrule another scale
SMALL = 8  # in cells, the width under which an object needs a finer scale
SMALL_SHARE, LEAST_SMALL = 0.2, 4  # how many of those there must be, against the others
LEAST_TONE = 0.2  # the objects' mean normalised value, for it to tell them from the ground
AS_CLEAR = 0.75  # the share of that value that a small object must reach
PLAIN = 0.02  # the share of a plain ground that may stray from its tone


@dataclass(frozen=True)
class ObjectScale:
    """How the network is shown an image. It is fitted once, and serves all parts of the image.

    Attributes
    ----------
    normalization : Normalization
    diameter : float
        The objects' usual width, in pixels of the finest axis.
    coarser_levels : int
        How many coarser scales may supply larger objects.
    small_diameter : float or None
        The width of a second, much smaller kind of object, if there is one.
    most_confidence : float
        Under 1 if what looked like faint objects was put down to noise.
    """

    normalization: Normalization
    diameter: float
    coarser_levels: int = 0
    small_diameter: float | None = None
    most_confidence: float = 1.0

    def zooms(self, steps: Array) -> Array:
        """The zoom of the maps' grid along each axis, given the image's relative spacing."""
        return _zooms_for(self.small_diameter or self.diameter, steps)

    def width(self, steps: Array) -> float:
        """The diameter on that grid of the objects that it was chosen for."""
        zoom = (self.zooms(steps) / steps).prod() ** (1 / len(steps))
        return float((self.small_diameter or self.diameter) * zoom)

    def maps(self, image: Image, model: Model) -> tuple[ObjectMaps, Array]:
        """The network's maps of an image, and the zoom of their grid along each axis."""
        zooms = self.zooms(image.steps)
        needed = BYTES_PER_PIXEL * math.prod(image.shape) * zooms.prod()
        check_fits(needed, "finding objects this small", f"crop it, or use {option('tile')}")
        return self.maps_within(image, whole(grid_shape(image, zooms).tolist()), model), zooms

    def maps_within(self, source: Source, cells: Window, model: Model) -> ObjectMaps:
        """The maps in a window of their grid, such as `with_context` gives."""
        steps = np.divide(source.spacing, min(source.spacing))
        main = _zooms_for(self.diameter, steps)
        levels = [main / COARSER**level for level in range(self.coarser_levels + 1)]
        if self.small_diameter:
            return self._joined(source, cells, model, [self.zooms(steps), *levels], is_main=False)
        return self._joined(source, cells, model, levels)

    def _joined(
        self, source: Source, cells: Window, model: Model, levels: list[Array], is_main: bool = True
    ) -> ObjectMaps:
        """The maps at the first of some zooms, with the objects that the others see better."""
        zooms, *coarser = levels
        maps = self._predicted(source, cells, model, zooms)
        if not coarser:
            return maps
        looks_large = (maps.foreground > UNDECIDED) & (maps.size > LOOKS_LARGE)
        if is_main and np.count_nonzero(looks_large) < (LARGE / 3) ** len(zooms):
            return maps
        factors, (start, stop) = zooms / coarser[0], corners(cells)
        under = between(start / factors, np.ceil(stop / factors))
        around = with_context(under, COARSE_HALO, grid_shape(source, coarser[0]))
        coarse = self._joined(source, around, model, coarser)
        shifts = start / factors - corners(around)[0]
        return _overruled(maps, coarse, factors, shifts, looks_large if is_main else None)

    def _predicted(self, source: Source, cells: Window, model: Model, zooms: Array) -> ObjectMaps:
        start, stop = corners(cells)
        under = between(start / zooms, np.ceil(stop / zooms))
        window = widened(under, np.ceil(1 / zooms + 1).astype(int), source.shape)
        image = source.read(window)
        values = self.normalization.values(image.pixels, image.mask, image.colour)
        shifts = start / zooms - corners(window)[0]
        values = zoomed(values, zooms.tolist(), shape_of(cells), shifts.tolist())
        return object_maps(values, model, start.tolist())


def _zooms_for(diameter: float, steps: Array) -> Array:
    wanted = np.clip(diameter, *WORKING_DIAMETERS[len(steps)]) / diameter
    return np.array([rounded_zoom(min(wanted, MOST_ZOOM) * step) for step in steps])


def grid_shape(source: Source, zooms: Array) -> Array:
    """Return the shape of the grid that covers an image at some zooms."""
    return np.ceil(np.array(source.shape) * zooms - 1e-9).astype(int)


def with_context(cells: Window, halo: int, grid: Array) -> Window:
    """Widen a window of a grid, so that the network sees it as it would in the whole."""
    start, stop = corners(widened(cells, halo, grid))
    return between(start // STRIDE * STRIDE, stop)


def rough_objects(maps: ObjectMaps) -> tuple[Array, Array, Array]:
    """Group the basins around high ground, for a quick idea of what a scale shows.

    Returns each cell's object or −1, and each object's size by the network and its mean chance.
    """
    height = heights(maps)
    labels, is_core = basins(height), height > CORE
    cores, count = ndimage.label(is_core)
    of_basins = np.full(labels.max() + 1, -1, np.int32)
    of_basins[labels[is_core]] = cores[is_core] - 1
    objects = paint(labels, of_basins, -1)
    inside = objects >= 0
    own = objects[inside]
    areas = np.bincount(own, minlength=count).clip(1)
    sizes = np.bincount(own, maps.size[inside], count) / areas
    return objects, sizes, np.bincount(own, sigmoid(maps.foreground[inside]), count) / areas


def refined(scale: ObjectScale, maps: ObjectMaps, image: Image) -> ObjectScale:
    """Add a finer scale if a 2-D image has many things like its objects, but too small for `maps`.

    They must stand out from a plain ground as those objects do, which dust and texture do not.
    """
    inside = maps.foreground > 0
    if not inside.any():
        return scale
    values = scale.normalization.values(*thumbnail(image, inside.shape), image.colour)
    tone = values[inside].mean(axis=0)
    if tone @ tone < LEAST_TONE**2:
        return scale
    likeness = values @ (tone / (tone @ tone))
    pieces, count = ndimage.label(inside | (likeness > 0.5))
    widths = 2 * np.sqrt(np.bincount(pieces.ravel()) / math.pi)
    is_small = (
        (widths > 1.9)
        & (widths < SMALL)
        & (np.bincount(pieces[likeness > AS_CLEAR], None, count + 1) > 0)
    )
    is_small[np.r_[0, pieces[0], pieces[-1], pieces[:, 0], pieces[:, -1]]] = (
        False  # cut by the edge
    )
    # A finer scale costs up to nine times as much, so those that are found already do not count.
    at = np.flatnonzero(is_small[pieces])
    sums = np.bincount(pieces.take(at), sigmoid(maps.foreground.take(at)), count + 1)
    chances = sums / np.bincount(pieces.take(at), None, count + 1).clip(1)
    # Twice a speck's area, as a piece may be larger than its object.
    is_small &= ~is_object((widths / scale.width(image.steps)) ** 2 / 2, chances)
    if is_small.sum() < max(LEAST_SMALL, SMALL_SHARE * np.count_nonzero(widths[1:] > 2 * SMALL)):
        return scale
    ground = likeness[~ndimage.binary_dilation(pieces, iterations=2)]
    if np.count_nonzero(np.abs(ground) > 0.25) >= PLAIN * len(ground):
        return scale
    width = float(np.median(widths[is_small]))
    return replace(scale, small_diameter=width * scale.diameter / scale.width(image.steps))


def _overruled(
    fine: ObjectMaps, coarse: ObjectMaps, factors: Array, shifts: Array, looks_large: Array | None
) -> ObjectMaps:
    """Put a coarser scale's large objects into the `fine` maps, which start `shifts` cells into it.

    A clump looks like one object from afar, so the fine maps must agree, if `looks_large` is given.
    """
    objects, sizes, chances = rough_objects(coarse)
    factor, shape = float(factors[-1]), fine.foreground.shape
    is_taken = (sizes * factor > LARGE) & (chances > SURE)
    if looks_large is None:
        is_taken = count_labels(objects, len(sizes)) > SMALL**2
    if not is_taken.any():
        return fine
    centres = (
        ((np.arange(side) + 0.5) / step + shift).astype(int).clip(max=most - 1)
        for side, step, shift, most in zip(shape, factors, shifts, objects.shape, strict=True)
    )
    under = np.ix_(*centres)
    if looks_large is not None:
        spread = objects[under] + 1
        area, seen, large = (
            np.bincount(spread[where].ravel(), minlength=len(sizes) + 1)[1:]
            for where in (..., fine.foreground > 0, looks_large)
        )
        is_taken &= (large > 0.5 * seen) & (large > 0.1 * area)
        if not is_taken.any():
            return fine
    body = paint(objects, is_taken, False)
    rim = ndimage.binary_dilation(body, iterations=2) & (objects < 0)
    is_small = (fine.foreground > 0) & (fine.size < SMALL * factor)
    is_replaced = body[under] | (rim[under] & ~is_small)

    def taken(own: Array, other: Array) -> Array:
        return np.where(is_replaced, zoomed(other, (*factors,), shape, (*shifts,)), own)

    return ObjectMaps(
        taken(fine.foreground, coarse.foreground),
        taken(fine.border, coarse.border),
        taken(fine.depth, coarse.depth),
        taken(fine.size, coarse.size * factor),
    )
