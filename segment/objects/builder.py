"""The graph of a field of objects: a node for each basin of the network's depth map."""

import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment._runtime.blas import serial_blas
from segment._runtime.memory import check_fits
from segment.errors import InputError, check_positive, option
from segment.graph.builder import GraphBuilder
from segment.graph.image_graph import ObjectGraph
from segment.image.mosaic import sample_mosaic
from segment.image.source import Image
from segment.image.values import value_range
from segment.image.zoom import rounded_zoom, zoomed
from segment.models.runtime import Model
from segment.models.stored import load_model
from segment.objects.basins import object_graph
from segment.objects.counting import CountingCut
from segment.objects.maps import ObjectMaps, object_maps
from segment.objects.scale import Normalization, ScaleEstimate, estimate_scale

WORKING_DIAMETERS = {2: (17, 30), 3: (14, 16)}  # objects are scaled into this range of pixels
MOST_ZOOM, BYTES_PER_PIXEL = 3, 80
TIGHT_MASK_PIECES = 8
LEAST_FIELD_SIDE = 32


@dataclass(frozen=True)
class ObjectScale:
    """How the network is shown an image. It is fitted once, and serves all parts of the image."""

    normalization: Normalization
    diameter: float  # in pixels of the finest axis

    def zooms(self, steps: Array) -> Array:
        """The zoom of the network's grid along each axis, given the image's relative spacing."""
        wanted = np.clip(self.diameter, *WORKING_DIAMETERS[len(steps)]) / self.diameter
        return np.array([rounded_zoom(min(wanted, MOST_ZOOM) * step) for step in steps])

    def width(self, steps: Array) -> float:
        """The objects' diameter on that grid."""
        return float(self.diameter * (self.zooms(steps) / steps).prod() ** (1 / len(steps)))

    def maps(self, image: Image, model: Model) -> tuple[ObjectMaps, Array]:
        """The network's maps of an image, and the zoom of their grid along each axis."""
        zooms = self.zooms(image.steps)
        needed = BYTES_PER_PIXEL * math.prod(image.shape) * zooms.prod()
        check_fits(needed, "finding objects this small", f"crop it, or use {option('tile')}")
        values = self.normalization.values(image.pixels, image.mask, image.colour)
        return object_maps(zoomed(values, zooms.tolist()), model), zooms


@dataclass(frozen=True)
class Objects(GraphBuilder):
    """The graph of a field of objects: its foreground's basins, joined across their saddles.

    Parameters
    ----------
    diameter : float, optional
        The objects' usual width in pixels of the finest axis. By default, found from the image.
    folder : path, optional
        Other weights, from `python -m training --model objects`.
    """

    diameter: float | None = None
    folder: Path | None = None

    own_stage: ClassVar[Any] = CountingCut

    def __post_init__(self) -> None:
        check_positive(self.diameter, "diameter")
        object.__setattr__(self, "folder", self.folder and Path(os.path.abspath(self.folder)))

    @property
    def network(self) -> Model:
        """The network that draws the objects' maps."""
        return load_model("object_maps", self.folder)

    def suited_to(self, image: Image) -> "Objects":
        if len(image.shape) not in WORKING_DIAMETERS:
            raise InputError('the "objects" recipe takes 2-D images and volumes')
        return self

    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        return max(n_segments, 1)  # any count may need finer basins than the last

    def fitted_to(self, image: Image) -> "FittedObjects":
        return FittedObjects(self.diameter, self.folder, scale=self._scale(image))

    def _scale(self, image: Image) -> ObjectScale:
        image = sample_mosaic(image)
        options = Normalization.options(image)
        if self.diameter and len(options) == 1:
            return ObjectScale(options[0], self.diameter)
        found = _estimate(image, options, self.folder)
        return ObjectScale(found.normalization, self.diameter or found.diameter)

    def build(self, image: Image, n_segments: int = 1) -> ObjectGraph:
        context = _in_context(image)
        scale = self._scale(context)
        maps, zooms = scale.maps(context, self.network)
        masked = replace(context, mask=image.mask)
        return object_graph(masked, maps, zooms, scale.width(image.steps), n_segments)


@dataclass(frozen=True)
class FittedObjects(Objects):
    """`Objects` with one scale for all of an image's tiles or frames."""

    scale: ObjectScale = field(kw_only=True)

    def _scale(self, image: Image) -> ObjectScale:
        return self.scale


def field_diameter(image: Image) -> float | None:
    """The objects' diameter if an image is a field of many like objects, and else None."""
    is_scan = image.geometry.kind == "nifti"  # whose vessels and ribs look like cells in section
    is_small = min(image.shape[-2:]) < LEAST_FIELD_SIDE
    if is_scan or is_small or len(image.shape) not in WORKING_DIAMETERS:
        return None
    image = sample_mosaic(_in_context(image))
    found = _estimate(image, Normalization.options(image), None)
    return found.diameter if found.is_many_like_objects(image.shape) else None


def _estimate(image: Image, options: list[Normalization], folder: Path | None) -> ScaleEstimate:
    with serial_blas():
        found = estimate_scale(image, options, folder)
    return replace(found, diameter=round(found.diameter * math.sqrt(image.steps[-2:].prod()), 1))


def _in_context(image: Image) -> Image:
    """A mask of many pieces has the objects themselves, which show only against what it hides."""
    if image.mask is None or ndimage.label(image.mask)[1] < TIGHT_MASK_PIECES:
        return image
    hidden = image.pixels[~image.mask][:: 1 + image.mask.size // 100_000].astype(float)
    low, high = value_range(image.pixels, image.mask)
    ground = np.median(np.nan_to_num(hidden, nan=low, posinf=low, neginf=low), axis=0)
    ground = ground.clip(2 * low - high, 2 * high - low).astype(image.pixels.dtype)
    return replace(image, pixels=np.where(image.mask[..., None], image.pixels, ground), mask=None)
