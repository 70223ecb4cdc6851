"""The working view of an image: cropped, stretched and shrunk for measuring cues."""

import math
from dataclasses import dataclass, replace

import numpy as np
import PIL.Image
from scipy import ndimage

from segment._runtime.threads import map_threads
from segment.image.lab import to_lab
from segment.image.source import Image
from segment.image.values import TOP_LEVEL, stretch

WORKING_PIXELS = 481 * 321  # the size of the photos that the models learned from
SLACK = 1.3  # an image this much larger is not worth shrinking


@dataclass(frozen=True, eq=False)
class View:
    """An image cropped to its mask's bounding box, and shrunk if it is large and 2-D.

    Attributes
    ----------
    window : tuple of slice
        Where the view lies in `image`.
    levels : uint16 array
        The contrast-stretched pixels, 0..`TOP_LEVEL`.
    features : float32 array
        Their Lab colour, or each channel's lightness.
    steps : array
        The relative spacing of the axes.
    """

    image: Image
    window: tuple[slice, ...]
    levels: np.ndarray
    features: np.ndarray
    mask: np.ndarray | None
    steps: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels.shape[:-1]

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Fill each masked-out pixel of `values` from the nearest pixel inside the mask."""
        if self.mask is None:
            return values
        nearest = ndimage.distance_transform_edt(
            ~self.mask, return_distances=False, return_indices=True
        )
        return values[tuple(nearest)]


def resize(values: np.ndarray, shape: tuple[int, ...], method: PIL.Image.Resampling) -> np.ndarray:
    """Resample each channel of a (rows, columns, channels) array, as float32."""

    def channel(index: int) -> np.ndarray:
        plane = PIL.Image.fromarray(values[..., index].astype(np.float32))
        return np.asarray(plane.resize((shape[1], shape[0]), method))

    return np.dstack(map_threads(channel, range(values.shape[-1])))


def view_of(image: Image, least_pixels: int = 0) -> tuple[View, np.ndarray]:
    """Return an image's working view, and the stretched full-size pixels in its window."""
    window = tuple(slice(0, side) for side in image.shape)
    if image.mask is not None:
        window = ndimage.find_objects(image.mask.view(np.uint8))[0]
    mask = None if image.mask is None else image.mask[window]
    full = levels = stretch(replace(image, pixels=image.pixels[window], mask=mask))
    shape, steps = full.shape[:-1], image.steps
    excess = min(math.prod(shape) / WORKING_PIXELS, image.n_pixels / max(least_pixels, 1))
    if len(shape) == 2 and excess > SLACK:
        small = tuple(max(round(side / math.sqrt(excess)), min(side, 16)) for side in shape)
        shrunk = resize(full, small, PIL.Image.Resampling.HAMMING)
        if mask is not None:
            cover = resize(mask[..., None], small, PIL.Image.Resampling.HAMMING)
            shrunk, mask = shrunk / np.maximum(cover, 1e-9), cover[..., 0] > 0
        levels = np.rint(shrunk.clip(0, TOP_LEVEL)).astype(np.uint16)
    return View(image, window, levels, to_lab(levels, image.colour), mask, steps), full
