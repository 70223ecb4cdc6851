"""What a cell stain shows around the nuclei: filled cytoplasm or walls, and its background."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.image.values import gaussian_blur

COLLAR = 2.0  # pixels around a nucleus, in which the stain may still be as dark as within it
RING = 1 / 6  # of a nucleus's diameter: the band beyond the collar that gives a cell's level
LIT, GLOW = 1.5, 3.0  # a nucleus so much brighter than its ring spills light so many pixels
BLURS = (1.0, 2.0, 3.0)  # in pixels; the first under which the stain is clear is used
CLEAR, SEEN = 12, 7  # contrast over noise
WALL_AREA = 0.3  # in nuclei: the brightest so much around one is its wall, if it has any
HOLLOW = 0.3  # of the wall's contrast, the most that a membrane stain has in the cytoplasm
UNEVEN = 0.3  # of the contrast, by which the background may always vary over the image
FAR = 2  # in nuclei's diameters; most of what lies farther from any is background
DARK = 0.25  # of the contrast, under which a value may be the background's


@dataclass(frozen=True, eq=False)
class Field:
    """A window of a cell stain, with its nuclei numbered from 1.

    Attributes
    ----------
    values : float32 array
    mask : bool array or None
    steps : array
        The spacing, in units of the finest axis. All distances are in those.
    diameter : float
        Of the usual nucleus.
    reach : float
        How far from its nucleus a cell may extend.
    """

    values: Array
    nuclei: Array
    mask: Array | None
    steps: Array
    diameter: float
    reach: float

    @cached_property
    def nearest(self) -> tuple[Array, Array]:
        """The distance from each pixel to the nearest nucleus, and that nucleus."""
        distances, places = ndimage.distance_transform_edt(
            self.nuclei == 0, self.steps, return_indices=True
        )
        return distances.astype(np.float32), self.nuclei[tuple(places)]

    @cached_property
    def outside(self) -> Array:
        """The pixels that are neither nuclear nor masked out."""
        return self.nuclei == 0 if self.mask is None else (self.nuclei == 0) & self.mask

    @cached_property
    def unlit(self) -> Array:
        """The values less the light of bright nuclei, which would pass for cytoplasm or walls."""
        if not self.outside.any():
            return self.values
        distances, owners = self.nearest
        sums, areas = (
            np.bincount(self.nuclei.ravel(), each) for each in (self.values.ravel(), None)
        )
        levels, darkest = self.levels(self.values), np.percentile(self.values[self.outside], 5)
        is_lit = sums / np.maximum(areas, 1) - levels > LIT * (levels - darkest)
        if not is_lit.any():
            return self.values
        beyond = np.where(is_lit, self.levels(self.values, GLOW), np.nan).astype(np.float32)
        return np.fmin(self.values, np.where(distances <= GLOW, beyond[owners], np.nan))

    def blurred(self, sigma: float) -> Array:
        return gaussian_blur(self.unlit[..., None], sigma / self.steps, self.mask)[..., 0]

    def sides(self, width: float) -> tuple[int, ...]:
        """The odd numbers of pixels along each axis that come nearest to a width."""
        return tuple((2 * np.rint(width / 2 / self.steps).astype(int) + 1).tolist())

    def opened(self, values: Array, width: float) -> Array:
        """Values less all that is bright and narrower than `width`."""
        shown = values if self.mask is None else np.where(self.mask, values, values.max())
        return ndimage.grey_opening(shown, self.sides(width))

    def levels(self, values: Array, collar: float = COLLAR) -> Array:
        """The median in a ring around each nucleus, by label; NaN for 0, and if there is none."""
        distances, owners = self.nearest
        width = max(RING * self.diameter, COLLAR)
        ring = self.outside & (distances > collar - 0.5) & (distances <= collar + width)
        levels = np.full(self.nuclei.max() + 1, np.nan)
        if len(present := np.unique(owners[ring])):
            levels[present] = ndimage.median(values[ring], owners[ring], present)
        return levels


@dataclass(frozen=True)
class Stain:
    """The values of a cell stain, fitted once for all the tiles of an image.

    Attributes
    ----------
    is_membrane : bool
        Whether it draws the cells' walls, and does not fill them.
    blur : float
        The Gaussian's width under which the other values hold.
    darkest : float
        The lowest level of the background.
    contrast : float
        From there to the usual cytoplasm or wall.
    noise : float
    has_background : bool
        False for a sheet of cells that fills the field.
    lightest : float
        The highest level that the background may have.
    """

    is_membrane: bool
    blur: float
    darkest: float
    contrast: float
    noise: float
    has_background: bool = True
    lightest: float = math.inf

    @classmethod
    def fit(cls, field: Field) -> "Stain | None":
        """Fit to a field with nuclei. Returns None if nothing around them stands out of noise."""
        noise = _noise(field)
        for blur in BLURS:
            stain = cls._at(field, blur, noise * _noise_left(blur / field.steps))
            if stain and stain.contrast > (SEEN if blur == BLURS[-1] else CLEAR) * stain.noise:
                return stain
        return None

    @classmethod
    def _at(cls, field: Field, blur: float, noise: float) -> "Stain | None":
        values = field.blurred(blur)
        levels = field.levels(values)
        if not len(levels := levels[~np.isnan(levels)]):
            return None
        outside = values[field.outside]
        darkest = float(np.percentile(outside, 1))
        wall = _wall_level(field, values) - darkest
        contrast = float(np.median(levels)) - darkest
        brighter = float(np.percentile(levels, 85)) - darkest
        if contrast < HOLLOW * wall:
            return cls(True, blur, darkest, wall, noise)
        contrast = max(contrast, brighter / 2)  # as most cells may lack the stain
        # In a sheet the darkest pixels are those of a dim cell, and lie no farther out than others.
        distances, dark = field.nearest[0][field.outside], darkest + DARK * contrast
        is_dark_far = np.mean(outside[distances >= np.percentile(distances, 95)] < dark) > 0.3
        has_background = bool(is_dark_far or levels.min() > dark)
        far = outside[distances > FAR * field.diameter]
        lightest = max(darkest + UNEVEN * contrast, float(np.median(far)) if len(far) else darkest)
        return cls(False, blur, darkest, contrast, noise, has_background, lightest)


def _noise(field: Field) -> float:
    """The spread of a pixel's own noise, from second differences along the rows."""
    is_clear = field.outside[..., 2:] & field.outside[..., 1:-1] & field.outside[..., :-2]
    bends = np.abs(np.diff(field.values, 2)[is_clear])
    # A mean, as whole numbers may have a median of 0; less the highest, which are edges.
    kept = bends[bends <= np.percentile(bends, 90)] if len(bends) else np.zeros(1)
    return float(kept.mean()) / (0.657 * math.sqrt(6))


def _noise_left(sigmas: Array) -> float:
    """The share of white noise that a Gaussian blur leaves."""
    return float(np.prod(np.minimum(1 / (2 * math.sqrt(math.pi) * sigmas), 1)) ** 0.5)


def _wall_level(field: Field, values: Array) -> float:
    """The level that a thin line's worth of pixels around the usual nucleus exceeds."""
    distances, owners = field.nearest
    is_near = field.outside & (distances <= field.reach)
    if not is_near.any():
        return -math.inf
    owners, values = owners[is_near], values[is_near]
    order = np.lexsort((-values, owners))
    present, firsts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
    ranks = np.minimum(WALL_AREA * np.bincount(field.nuclei.ravel())[present], sizes / 8)
    return float(np.median(values[order[firsts + ranks.astype(int)]]))
