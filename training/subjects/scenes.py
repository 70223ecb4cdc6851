"""Pictures whose subject is known: crops of labelled photos, and subjects on other backdrops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageChops
import PIL.ImageFilter
import PIL.ImageOps

from segment.errors import InputError
from training.matting.hair import Array, Rng, between
from training.subjects import backdrops
from training.subjects.backdrops import Picture, Size
from training.subjects.shapes import drawn_parts
from training.subjects.things import UNNAMED
from training.subjects.wholes import ANIMALS, UNSURE, Photo, Whole

CROPPED, PASTED, DRAWN = 0.5, 0.34, 0.16  # the shares of the three kinds of scene
MOST_ZOOM = 3.5
LEAST_SIDE = 45  # of a whole that a scene is built around, in pixels
# Beside the most prominent whole, another is a subject from the first share of its prominence, and
# background up to the second. In between, it teaches nothing.
OF_ITS_KIND, OF_ANOTHER = (0.3, 0.12), (0.6, 0.2)
MOST_SUBJECTS = 4
SMOOTH, NEAREST = PIL.Image.Resampling.BILINEAR, PIL.Image.Resampling.NEAREST


@dataclass(frozen=True, eq=False)
class Scene:
    """An RGB picture, the subject's alpha, and where that is known, both from 0 to 255.

    `numbers` tells its wholes apart, as in `Photo`.
    """

    picture: Picture
    alpha: Picture
    known: Picture
    numbers: Picture


def _window(rng: Rng, photo: Photo, whole: Whole, size: Size, is_free: bool) -> Array:
    """Frame a whole, as [[top, left], [bottom, right]].

    If it `is_free`, the frame may leave the photo on the sides that the whole does not touch.
    """
    shape, limits = np.array(size[::-1]), np.array(photo.picture.size[::-1])
    box = whole.box.astype(float)
    extent = box[1] - box[0]
    if whole.kind == "person" and extent[0] > 170 and rng.random() < 0.3:  # a closer portrait
        extent[0] *= rng.uniform(0.45, 0.9)
    scale = max((extent / shape).max() * between(rng, 0.95, 3.2 if is_free else 2.6), 1 / MOST_ZOOM)
    room = is_free * 4 * limits
    low = np.where(box[0] < 4, 0, -room)
    high = limits + np.where(box[1] > limits - 4, 0, room)
    frame = shape * min(scale, ((high - low) / shape).min())
    start = box[0] + (extent - frame) * rng.beta(2.5, 2.5, 2)
    if whole.kind == "person" and (frame[0] < extent[0] or extent[0] < box[1, 0] - box[0, 0]):
        start[0] = box[0, 0] - rng.uniform(-0.03, 0.25) * frame[0]
    start = start.clip(low, high - frame)
    return np.array([start, start + frame])


def _seen(picture: Picture, window: Array, size: Size, method: PIL.Image.Resampling) -> Picture:
    left, top, right, bottom = np.rint(window[:, ::-1]).astype(int).ravel().tolist()
    return picture.crop((left, top, right, bottom)).resize(size, method)


def _prominence(photo: Photo, numbers: Picture) -> Array:
    """Each whole's share of a frame, weighed by its appeal and by how central it is."""
    cells = np.asarray(numbers)[::4, ::4]
    down, across = (np.exp(-1.2 * np.linspace(-1, 1, side) ** 2) for side in cells.shape)
    shares = np.bincount(cells.ravel(), np.outer(down, across).ravel(), 256) / cells.size
    return shares[1 : len(photo.wholes) + 1] * [whole.appeal for whole in photo.wholes]


def _painted(numbers: Picture, chosen: Array, ground: bool = False) -> Picture:
    """255 on the `chosen` wholes, and on the `ground` between all wholes."""
    table = np.zeros(UNSURE + 1, int)
    table[: len(chosen) + 1] = np.r_[ground, chosen]
    return numbers.point((255 * table).tolist())


class Scenes:
    """Draws random scenes from labelled photos."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self.photos = photos
        self.anchors: list[tuple[Photo, int]] = []
        odds = []
        for photo in photos:
            sizes = [
                whole.is_trusted
                * (whole.area > LEAST_SIDE**2)
                * math.sqrt(whole.area * whole.appeal)
                for whole in photo.wholes
            ]
            for index in np.flatnonzero(sizes).tolist():
                kind = photo.wholes[index].kind
                rarity = 3 if kind in ANIMALS else 0.8 if kind == UNNAMED else 1
                self.anchors.append((photo, index))
                odds.append(rarity * sizes[index] / math.sqrt(sum(sizes) + 100))
        if not odds:
            raise InputError("no photo holds a clear thing to learn from")
        self.odds = np.divide(odds, sum(odds))

    def draw(self, rng: Rng, size: Size) -> Scene:
        """A scene of this width and height."""
        make = (self.cropped, self.pasted, self.drawn)[rng.choice(3, p=[CROPPED, PASTED, DRAWN])]
        while not (scene := make(rng, size)):
            make = make if rng.random() < 0.98 else self.drawn  # few photos may offer no scene
        layers = [
            backdrops.photographed(rng, scene.picture),
            scene.alpha,
            scene.known,
            scene.numbers,
        ]
        return Scene(*map(PIL.ImageOps.mirror, layers)) if rng.random() < 0.5 else Scene(*layers)

    def cropped(self, rng: Rng, size: Size) -> Scene | None:
        """A part of a photo, unless its subject is unclear."""
        photo, index = self._anchor(rng)
        window = _window(rng, photo, photo.wholes[index], size, is_free=False)
        numbers = _seen(photo.numbers, window, size, NEAREST)
        prominence = _prominence(photo, numbers)
        if prominence[index] < max(prominence.max() * 0.8, 0.003):
            return None
        kind = photo.wholes[index].kind
        bars = [OF_ITS_KIND if each.kind == kind else OF_ANOTHER for each in photo.wholes]
        is_subject, may_be = prominence / prominence[index] > np.transpose(bars)
        is_subject &= [whole.is_trusted for whole in photo.wholes]
        if may_be.sum() > MOST_SUBJECTS:
            return None
        picture = backdrops.tinted(rng, _seen(photo.picture, window, size, SMOOTH))
        known = _painted(numbers, is_subject | ~may_be, ground=True)
        return Scene(picture, _painted(numbers, is_subject), known, numbers)

    def pasted(self, rng: Rng, size: Size) -> Scene | None:
        """A whole, or two, on another backdrop."""
        front, alpha = self._cut_out(rng, size)
        numbers = alpha.point(lambda value: value > 127)
        if rng.random() < 0.12:
            second, own = self._cut_out(rng, size)
            if 0.5 < np.mean(own) / (np.mean(alpha) + 1e-9) < 2:
                front = PIL.Image.composite(second, front, own)
                alpha = PIL.ImageChops.lighter(alpha, own)
                numbers.paste(2, mask=own.point(lambda value: 255 * (value > 127)))
        return self._staged(rng, front, alpha, numbers, plain=0.4)

    def drawn(self, rng: Rng, size: Size) -> Scene | None:
        """A generated shape."""
        front, alpha = PIL.Image.new("RGB", size), PIL.Image.new("L", size)
        for part in drawn_parts(rng, size):
            surface = backdrops.paint(rng, part, self._any_view(rng, size)[0])
            front = PIL.Image.composite(surface, front, part) if alpha.getbbox() else surface
            alpha = PIL.ImageChops.lighter(alpha, part)
        return self._staged(rng, front, alpha, alpha.point(lambda value: value > 127), plain=0.75)

    def _anchor(self, rng: Rng) -> tuple[Photo, int]:
        return self.anchors[rng.choice(len(self.odds), p=self.odds)]

    def _cut_out(self, rng: Rng, size: Size) -> tuple[Picture, Picture]:
        photo, index = self._anchor(rng)
        window = _window(rng, photo, photo.wholes[index], size, is_free=True)
        mask = _painted(photo.numbers, np.arange(len(photo.wholes)) == index)
        alpha = _seen(mask, window, size, SMOOTH).filter(PIL.ImageFilter.BoxBlur(1.2))
        alpha = alpha.point(lambda value: 2 * value - 200)  # less the old background's fringe
        return backdrops.tinted(rng, _seen(photo.picture, window, size, SMOOTH)), alpha

    def _any_view(self, rng: Rng, size: Size) -> tuple[Picture, Photo, Array]:
        photo = self.photos[rng.integers(len(self.photos))]
        shape, limits = np.array(size[::-1]), np.array(photo.picture.size[::-1])
        frame = shape * (limits / shape).min() * rng.uniform(0.4, 1)
        start = rng.random(2) * (limits - frame)
        window = np.array([start, start + frame])
        return _seen(photo.picture, window, size, SMOOTH), photo, window

    def _staged(
        self, rng: Rng, front: Picture, alpha: Picture, numbers: Picture, plain: float
    ) -> Scene | None:
        """Put a subject on a backdrop, which is `plain` with that chance and else a photo."""
        size, share = front.size, np.asarray(alpha)[::4, ::4].mean() / 255
        if not 0.01 < share < 0.85:
            return None
        known = PIL.Image.new("L", size, 255)
        if is_plain := rng.random() < plain:
            backdrop = backdrops.studio(rng, size)
        else:
            for _ in range(5):
                backdrop, photo, window = self._any_view(rng, size)
                behind = _seen(photo.numbers, window, size, NEAREST)
                is_rival = _prominence(photo, behind) > 0.05 * share
                if not is_rival.any():
                    break
            known = PIL.ImageChops.lighter(alpha, _painted(behind, ~is_rival, ground=True))
            backdrop = backdrops.tinted(rng, backdrop)
            if rng.random() < 0.35:
                backdrop = backdrop.filter(PIL.ImageFilter.BoxBlur(between(rng, 1, 8)))
        if rng.random() < (0.5 if is_plain else 0.15):
            backdrops.cast_shadow(rng, backdrop, alpha)
        return Scene(PIL.Image.composite(front, backdrop, alpha), alpha, known, numbers)
