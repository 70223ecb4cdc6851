"""The image at the size where cues are measured, and what a set of cues must provide."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import PIL.Image
from scipy import ndimage

from segment.compute import map_threads
from segment.cues import intensity
from segment.cues.regions import Means, Regions
from segment.image import Image

WORKING_PIXELS = 481 * 321  # the size of the photos that the models learned from
SLACK = 1.3  # an image this much larger is not worth shrinking


@dataclass(frozen=True, eq=False)
class View:
    """The part of an image that holds its mask, shrunk if it is a large 2-D one.

    `window` locates it in `image`. `levels` is stretched as by `intensity.levels`, `features` is
    its Lab or lightness, and `steps` is the relative spacing.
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
        """`values` with each masked-out pixel taken from the nearest one inside."""
        if self.mask is None:
            return values
        nearest = ndimage.distance_transform_edt(
            ~self.mask, return_distances=False, return_indices=True
        )
        return values[tuple(nearest)]


@dataclass(frozen=True, eq=False)
class Maps:
    """Cues over a view. The mappings hold (*grid, channels) arrays, on grids of any fineness.

    `relief`, 0..1, is high where superpixels should meet. `inside` is averaged over each region,
    and `along` over each border.
    """

    relief: np.ndarray
    inside: Means
    along: Means = field(default_factory=dict)


class Cues(Protocol):
    """One way to tell how unlike two places are."""

    @property
    def level(self) -> float:
        """The strength above which a border divides the image's main regions."""

    def suited_to(self, image: Image) -> "Cues":
        """These cues, or plainer ones where the image is too small for them."""

    def measure(self, view: View) -> Maps: ...

    def weigh(self, regions: Regions) -> tuple[np.ndarray, Regions]:
        """Each superpixel border's affinity, 0..1, and the regions with what `strength` needs."""

    def strength(self, regions: Regions) -> np.ndarray:
        """For each border, 0..1, once the regions carry the spectral cut."""

    def appearance(self, regions: Regions) -> np.ndarray:
        """A vector for each region, close for regions that look alike."""


def resize(values: np.ndarray, shape: tuple[int, ...], method: PIL.Image.Resampling) -> np.ndarray:
    """Resample each channel of a (rows, columns, channels) array, as float32."""

    def channel(index: int) -> np.ndarray:
        plane = PIL.Image.fromarray(values[..., index].astype(np.float32))
        return np.asarray(plane.resize((shape[1], shape[0]), method))

    return np.dstack(map_threads(channel, range(values.shape[-1])))


def view_of(image: Image, least_pixels: int = 0) -> tuple[View, np.ndarray]:
    """The working view, and the full-size levels in its window."""
    window = tuple(slice(0, side) for side in image.shape)
    if image.mask is not None:
        window = ndimage.find_objects(image.mask.view(np.uint8))[0]
    mask = None if image.mask is None else image.mask[window]
    full = levels = intensity.levels(replace(image, pixels=image.pixels[window], mask=mask))
    shape, steps = full.shape[:-1], image.steps
    excess = min(math.prod(shape) / WORKING_PIXELS, image.n_pixels / max(least_pixels, 1))
    if len(shape) == 2 and excess > SLACK:
        small = tuple(max(round(side / math.sqrt(excess)), min(side, 16)) for side in shape)
        shrunk = resize(full, small, PIL.Image.Resampling.HAMMING)
        if mask is not None:
            cover = resize(mask[..., None], small, PIL.Image.Resampling.HAMMING)
            shrunk, mask = shrunk / np.maximum(cover, 1e-9), cover[..., 0] > 0
        levels = np.rint(shrunk.clip(0, intensity.TOP_LEVEL)).astype(np.uint16)
    return View(image, window, levels, intensity.features(levels, image.colour), mask, steps), full
