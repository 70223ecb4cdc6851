"""Turns strokes from a paint program into labels, one for each colour of paint.

One rule tells paint from the blends and ringing at its edges: a colour is a paint if it fills an
area, or if some of it lies clear of the paints found so far. The commonest is found first.
"""

import colorsys
from dataclasses import dataclass

import numpy as np
import scipy
from skimage.measure import label

from segment._runtime.arrays import Array
from segment.errors import InputError

MOST_PAINTS = 24
SEE_THROUGH = 0.25
RARE = 20  # pixels
BOLD = 100  # the levels by which a click must stand out in a lossy file
BLOCK = 8  # pixels, over which lossy formats spread an edge
UNSURE = (
    "the scribbles' colours cannot be told apart for sure; paint with solid colours, and save a PNG"
)


@dataclass(frozen=True)
class Tolerance:
    """The error allowed between a saved file and what was painted, in RGB distance and pixels.

    Attributes
    ----------
    same : within which two colours are one paint
    flat : within which neighbours fill an area
    fringe : how far from a stroke its colour may bleed
    least : the pixels of the smallest click
    """

    same: float
    flat: int
    fringe: int
    least: int


EXACT, LOSSY = Tolerance(30, 3, 2, 1), Tolerance(80, 20, 4, 6)


@dataclass(frozen=True, eq=False)
class Marks:
    """The painted pixels of a picture, with their (n, axes) `places` and their `colours`.

    `grounds` holds the background colours beneath them, if any, and `blobs` numbers their
    connected components.
    """

    places: Array
    colours: Array
    grounds: list[Array]
    blobs: Array
    is_flat: Array
    is_inner: Array

    @classmethod
    def of(
        cls, picture: Array, ground: Array | None, marked: Array, tolerance: Tolerance
    ) -> "Marks":
        blobs = label(marked)
        where = np.nonzero(marked)
        kept = np.bincount(blobs[where])[blobs[where]] >= tolerance.least
        places = np.transpose(where)[kept]
        where = tuple(places.T)
        colours = picture[where].astype(np.int16)
        is_inner, step = np.ones(len(places), bool), np.zeros(len(places), np.int16)
        for offset in np.r_[np.eye(marked.ndim, dtype=int), -np.eye(marked.ndim, dtype=int)]:
            others = tuple((places + offset).clip(0, np.array(marked.shape) - 1).T)
            is_inner &= marked[others]
            step = np.maximum(step, np.abs(picture[others] - colours).max(axis=1))
        grounds = [] if ground is None else [np.broadcast_to(ground, picture.shape)[where] * 1.0]
        is_flat = is_inner & (step <= tolerance.flat)
        return cls(places, colours.astype(float), grounds, blobs[where], is_flat, is_inner)

    def near(self, these: Array, those: Array, reach: float) -> Array:
        """Tell which pixels of the selection `these` lie within `reach` of one of `those`."""
        found = np.zeros(len(these), bool)
        if these.any() and those.any():
            tree = scipy.spatial.KDTree(self.places[those], balanced_tree=False)
            found[these] = (
                tree.query(self.places[these], p=np.inf, distance_upper_bound=reach + 0.5)[0]
                < np.inf
            )
        return found


def read_paint(picture: Array, ground: Array | None, marked: Array, lossy: bool) -> Array:
    """Label the `marked` pixels of 8-bit RGB painted over `ground`, from 1 in order of hue.

    What is only a blend at a stroke's edge is left unmarked.
    """
    tolerance = LOSSY if lossy else EXACT
    marks, strokes = Marks.of(picture, ground, marked, tolerance), np.zeros(marked.shape, np.int32)
    if _is_see_through(marks):
        raise InputError(UNSURE)
    paints, own = _find_paints(marks, tolerance)
    inner = marks.is_inner & (np.bincount(marks.blobs, marks.is_inner)[marks.blobs] > 50)
    if inner.any() and np.mean(own[inner] > 0) < 0.5:
        raise InputError(UNSURE)
    order = sorted(range(len(paints)), key=lambda index: _hue_order(paints[index]))
    strokes[tuple(marks.places.T)] = np.append(0, np.argsort(order) + 1)[own]
    return strokes


def _is_see_through(marks: Marks) -> bool:
    """Tell whether the background's detail shows through the strokes."""
    along = marks.is_inner[1:] & marks.is_inner[:-1] & (np.diff(marks.places[:, -1]) == 1)
    for ground in marks.grounds:
        shown, beneath = np.diff(marks.colours, axis=0)[along], np.diff(ground, axis=0)[along]
        if np.sum(shown * beneath) > SEE_THROUGH * np.sum(beneath**2) + 1000:
            return True
    return False


def _find_paints(marks: Marks, tolerance: Tolerance) -> tuple[list[Array], Array]:
    """Return the paint colours, and each painted pixel's number among them, from 1."""
    paints: list[Array] = []
    own, left = np.zeros(len(marks.places), int), np.ones(len(marks.places), bool)
    _, which, uses = np.unique(marks.colours @ [1 << 16, 256, 1], False, True, True)
    is_rare = (uses[which] < RARE) & (len(uses) > MOST_PAINTS)  # as where two soft strokes cross
    while left.any():
        cores = _cores(marks, left, tolerance)
        keys = (marks.colours[cores] // 16 @ [256, 16, 1]).astype(int)
        paint = np.median(marks.colours[cores][keys == np.bincount(keys).argmax()], axis=0)
        alike = np.linalg.norm(marks.colours - paint, axis=1) <= tolerance.same
        alike[np.flatnonzero(cores)[keys == np.bincount(keys).argmax()]] = True
        taken = alike & left
        taken |= marks.near(alike & ~left & (own == 0), taken & marks.is_flat, 1)
        number = _parent(marks, taken, paints, tolerance) or len(paints) + 1
        if number > len(paints) and tolerance is LOSSY and _is_artefact(marks, taken, own > 0):
            left &= ~taken
            continue
        if number > len(paints):
            paints.append(paint)
        if len(paints) > MOST_PAINTS:
            raise InputError(
                f"the scribbles have over {MOST_PAINTS} colours; paint with at most so many "
                "solid ones, or give an integer image"
            )
        own[taken], left = number, left & ~taken
        fringe = marks.near(left & ~_fills_area(marks, left, tolerance), taken, tolerance.fringe)
        if tolerance is EXACT:  # or a thin stroke along a thick one would go with its fringe
            ends = [*(ground[fringe] for ground in marks.grounds), *paints]
            gaps = np.min([_off_blend(marks.colours[fringe], paint, end) for end in ends], axis=0)
            fringe[fringe] = (gaps <= tolerance.same) | is_rare[fringe]
        left &= ~fringe
        is_crumb = np.bincount(marks.blobs, left)[marks.blobs] < tolerance.least
        left &= ~is_crumb
    return paints, own


def _is_artefact(marks: Marks, taken: Array, painted: Array) -> bool:
    """Tell whether compression could have made the pixels `taken`: a fringe or a faint speck."""
    if np.count_nonzero(taken & marks.is_flat) >= 2 * RARE:
        return False
    clear = taken & ~marks.near(taken, painted, BLOCK)
    size = np.bincount(marks.blobs, clear).max()
    changes = [np.abs(marks.colours - ground)[taken].max(axis=1).mean() for ground in marks.grounds]
    return bool(size < LOSSY.least or (size < RARE and min(changes, default=255) < BOLD))


def _fills_area(marks: Marks, among: Array, tolerance: Tolerance) -> Array:
    """Select the pixels of flat colour, in blobs with too many of them to be flat by chance."""
    flat = marks.is_flat & among
    return flat & (np.bincount(marks.blobs, flat)[marks.blobs] >= tolerance.least)


def _cores(marks: Marks, left: Array, tolerance: Tolerance) -> Array:
    """Select the purest paint: where it fills an area, or else differs most from the background."""
    if (flat := _fills_area(marks, left, tolerance)).any():
        return flat
    if not marks.grounds:
        return left
    change = np.linalg.norm(marks.colours - marks.grounds[0], axis=1) * left
    peaks = np.zeros(marks.blobs.max() + 1)
    np.maximum.at(peaks, marks.blobs, change)
    return left & (change >= 0.8 * peaks[marks.blobs])


def _off_blend(colours: Array, paint: Array, other: Array) -> Array:
    """Return the distance of colours from the mixtures of `paint` and `other`, ringing included."""
    line = np.broadcast_to(paint - other, colours.shape)
    share = np.sum((colours - other) * line, axis=1) / np.maximum(np.sum(line**2, axis=1), 1)
    return np.linalg.norm(colours - other - share.clip(-0.25, 1.25)[:, None] * line, axis=1)


def _parent(marks: Marks, taken: Array, paints: list[Array], tolerance: Tolerance) -> int:
    """Return the paint of which the pixels `taken` are a diluted part, as in a soft click, or 0."""
    if not paints or not marks.grounds or _fills_area(marks, taken, tolerance).any():
        return 0
    colours, grounds = marks.colours[taken], marks.grounds[0][taken]
    if tolerance is LOSSY:  # which keeps a thin stroke's brightness, but drains its colour
        brightness = (colours - grounds) @ [0.3, 0.59, 0.11]
        others = [grounds, grounds + brightness[:, None]]
    else:
        others = [grounds]
    gaps = [
        min(np.median(_off_blend(colours, paint, other)) for other in others) for paint in paints
    ]
    is_stroke = np.bincount(marks.blobs[taken]).max() > 25
    if min(gaps) > tolerance.same / 2 or (is_stroke and tolerance is EXACT):
        return 0
    return int(np.argmin(gaps)) + 1


def _hue_order(colour: Array) -> tuple[bool, float, float]:
    hue, saturation, value = colorsys.rgb_to_hsv(*colour / 255)
    is_grey = saturation * value < 0.1
    return is_grey, 0 if is_grey else (hue + 0.06) % 1, -value  # crimson counts as red
