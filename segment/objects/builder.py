"""The graph of a field of objects: a node for each basin of the network's depth map."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from segment.errors import InputError, check_positive
from segment.graph.builder import GraphBuilder
from segment.graph.image_graph import ObjectGraph
from segment.image.mosaic import sample_mosaic
from segment.image.source import Image
from segment.models.objects import maps_network, tuned_traits
from segment.models.runtime import Model
from segment.objects.basins import object_graph
from segment.objects.confidence import confidence_of, doubts
from segment.objects.counting import CountingCut
from segment.objects.levels import COARSER_LEVELS, WORKING_DIAMETERS, ObjectScale, refined
from segment.objects.maps import ObjectMaps
from segment.objects.normalization import Normalization
from segment.objects.scale import ScaleEstimate
from segment.objects.survey import in_context, survey_field, survey_objects

GROWTH = 1.5  # the factor by which a frame's objects may differ in width from the fitted ones

# What chose the recipe for an image, kept until its graph is built so as not to be done twice.
_estimates: WeakKeyDictionary[Image, ScaleEstimate] = WeakKeyDictionary()


@dataclass(frozen=True)
class Objects(GraphBuilder):
    """The graph of a field of objects: its foreground's basins, joined across their saddles.

    Parameters
    ----------
    diameter : float, optional
        Look only for objects of about this width, in pixels of the finest axis. By default,
        objects of every size are found.
    folder : path, optional
        Other weights, from `segment.learn`, with the size and the channel that they learned.
    channel : int or tuple of int, optional
        The channel to count in, from 0 among those that were read, or several to combine. By
        default, colour is taken as it is, and of other channels the one that shows objects best.
    """

    diameter: float | None = None
    folder: Path | None = None
    channel: int | tuple[int, ...] | None = None

    own_stage: ClassVar[Any] = CountingCut

    def __post_init__(self) -> None:
        check_positive(self.diameter, "diameter")
        object.__setattr__(self, "folder", self.folder and Path(os.path.abspath(self.folder)))
        if self.channel is not None:
            numbers = np.atleast_1d(self.channel)
            if numbers.dtype.kind not in "iu" or numbers.ndim != 1 or numbers.min() < 0:
                raise InputError(f"a channel is a whole number from 0, not {self.channel!r}")
            object.__setattr__(self, "channel", _as_channel(tuple(numbers.tolist())))

    @property
    def network(self) -> Model:
        """The network that draws the objects' maps."""
        return maps_network(self.folder)

    @property
    def _channels(self) -> tuple[int, ...]:
        channel = tuned_traits(self.folder)[1] if self.channel is None else self.channel
        return (channel,) if isinstance(channel, int) else channel or ()

    def suited_to(self, image: Image) -> "Objects":
        if len(image.shape) not in WORKING_DIAMETERS:
            raise InputError('the "objects" recipe takes 2-D images and volumes')
        if (last := max(self._channels, default=0)) >= (count := image.pixels.shape[-1]):
            raise InputError(f"there is no channel {last} to count in; the last is {count - 1}")
        return self

    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        return max(n_segments, 1)  # any count may need finer basins than the last

    def fitted_to(self, image: Image) -> "FittedObjects":
        sample = sample_mosaic(image)
        scale = self.suited_to(image)._main_scale(sample, _estimates.pop(image, None))
        if self._may_refine(scale, sample):
            scale = refined(scale, scale.maps(sample, self.network)[0], sample)
        channel = _as_channel(scale.normalization.channels)
        return FittedObjects(self.diameter, self.folder, channel, scale=scale)

    def build(self, image: Image, n_segments: int = 1) -> ObjectGraph:
        context = in_context(image)
        scale, maps = self._scale_and_maps(context, _estimates.pop(image, None))
        zooms, width = scale.zooms(image.steps), scale.width(image.steps)
        return replace(
            object_graph(replace(context, mask=image.mask), maps, zooms, width, n_segments),
            confidence=min(confidence_of(doubts(maps, width)), scale.most_confidence),
            channel=_as_channel(scale.normalization.channels),
        )

    def _scale_and_maps(
        self, image: Image, known: ScaleEstimate | None
    ) -> tuple[ObjectScale, ObjectMaps]:
        sample = sample_mosaic(image)
        scale = self._main_scale(sample, known)
        if self._may_refine(scale, sample):
            maps = scale.maps(sample, self.network)[0]
            scale = refined(scale, maps, sample)
            if sample is image and not scale.small_diameter:
                return scale, maps
        return scale, scale.maps(image, self.network)[0]

    def _main_scale(self, image: Image, known: ScaleEstimate | None) -> ObjectScale:
        if self.diameter and (self._channels or image.colour or image.pixels.shape[-1] == 1):
            options = Normalization.options(image, self._channels)
            if len(options) == 1:
                return ObjectScale(options[0], self.diameter)
        if not known or self.folder or known.normalization.channels != self._channels:
            known = survey_objects(image, self.folder, self._channels).estimate
        assert known
        scale = ObjectScale(
            known.normalization,
            self.diameter or known.diameter,
            coarser_levels=0 if self.diameter else COARSER_LEVELS,
            most_confidence=1.0 if known.count else 1 - 1.25 * known.certainty,
        )
        if self.diameter or not (learned := tuned_traits(self.folder)[0]):
            return scale
        # The learned size holds unless both networks see another, as at another magnification.
        tuned = replace(scale, diameter=learned)
        is_like = 1 / GROWTH < known.diameter / learned < GROWTH
        if is_like or not known.is_of_objects:
            return tuned
        return tuned if _is_right_size(tuned, tuned.maps(image, self.network)[0], image) else scale

    def _may_refine(self, scale: ObjectScale, image: Image) -> bool:
        """Whether the image has detail that its main scale does not show."""
        is_size_known = self.diameter or tuned_traits(self.folder)[0]
        return not is_size_known and len(image.shape) == 2 and scale.zooms(image.steps).min() <= 1


@dataclass(frozen=True)
class FittedObjects(Objects):
    """`Objects` with one scale for all of an image's tiles, and for its frames while that fits."""

    scale: ObjectScale = field(kw_only=True)

    def fitted_to(self, image: Image) -> "FittedObjects":
        return self

    def _scale_and_maps(
        self, image: Image, known: ScaleEstimate | None
    ) -> tuple[ObjectScale, ObjectMaps]:
        maps = self.scale.maps(image, self.network)[0]
        if _is_right_size(self.scale, maps, image):
            return self.scale, maps
        if not self.diameter:
            own = survey_objects(sample_mosaic(image), self.folder, self._channels).estimate
            if own and own.is_of_objects:
                return super()._scale_and_maps(image, own)
        return self.scale, maps


def objects_for(image: Image) -> Objects | None:
    """Return the builder for an image that is a field of many like objects, and else None."""
    survey = survey_field(image)
    if survey.evidence <= 0 or survey.estimate is None:
        return None
    _estimates[image] = survey.estimate
    return Objects(channel=survey.channel)


def _is_right_size(scale: ObjectScale, maps: ObjectMaps, image: Image) -> bool:
    """Tell whether the maps show objects, of about the size that their scale was chosen for."""
    if not len(sizes := maps.size[maps.foreground > 0]):
        return False
    usual = np.average(sizes, weights=sizes**-maps.size.ndim)  # each object counts once
    return bool(1 / GROWTH < usual / scale.width(image.steps) < GROWTH)


def _as_channel(channels: tuple[int, ...]) -> int | tuple[int, ...] | None:
    return channels[0] if len(channels) == 1 else channels or None
