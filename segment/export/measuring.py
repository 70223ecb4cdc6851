"""Measures a result block by block, and puts the blocks' measures together as the table's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.export.labelled import Block, Labelled
from segment.image.channels import channel_names, to_measure
from segment.image.ground import Ground
from segment.image.source import Image, Source
from segment.image.windows import corners, whole
from segment.io.ground import ground_of
from segment.measure.moments import MARGIN, Moments
from segment.measure.profiles import Profiles
from segment.measure.stains import STAINS, white_of_tissue
from segment.measure.table import (
    Columns,
    columns_from,
    compartment_columns,
    intensity_columns,
    shape_columns,
    width_of_profiles,
)
from segment.render.preview import overview_of


@dataclass(eq=False)
class Measures:
    """What has been measured of some regions: `moments` in parts, and `profiles`."""

    moments: list[Moments] = field(default_factory=list)
    profiles: Profiles = field(default_factory=Profiles)

    def add(self, other: "Measures") -> None:
        self.moments += other.moments
        self.profiles.add(other.profiles)

    def take_moments(self, bound: int) -> Moments:
        """Remove and return the moments of the regions whose labels lie below `bound`."""
        moments = Moments.together(self.moments) if len(self.moments) > 1 else self.moments[0]
        self.moments = [moments.among(bound, 2**32)]
        return moments.among(0, bound)


@dataclass(frozen=True, eq=False)
class Measurer:
    """Measures blocks of a `source`, and turns complete measures into rows.

    Attributes
    ----------
    channels : Source
        The source with all its channels.
    white : float or None
        The value of bare glass, if it is stained tissue.
    shared : array
        The labels that may lie in several blocks of one frame.
    """

    source: Source
    channels: Source
    ground: Ground | None
    white: float | None
    shared: Array

    @classmethod
    def of(cls, labelled: Labelled) -> "Measurer":
        state, source = labelled.state, labelled.source
        if len(source.space) not in (2, 3):
            raise InputError(f"regions are measured in 2-D and 3-D, not in {len(source.space)}-D")
        source.read(whole([1] * len(source.space)), 0)  # which refuses one that is missing
        channels, white = to_measure(source), None
        if channels.corner().colour:
            white = white_of_tissue(_sample(labelled, channels), state.recipe.kind == "objects")
        return cls(source, channels, ground_of(source), white, labelled.shared_ids())

    def measure(self, block: Block) -> list[Measures]:
        """Measure a block's regions; and if they are cells, their nuclei and cytoplasm."""
        image = self.source.read(block.window, block.frame)
        is_all = self.channels is self.source
        pixels = (image if is_all else self.channels.read(block.window, block.frame)).pixels
        start = corners(block.window)[0]

        def of(labels: Array, with_shape: bool = True) -> Measures:
            own = labels[block.core]
            profiles = Profiles.of(own, pixels, start, self.shared, self.white, with_shape)
            if not with_shape:
                return Measures([], profiles)
            return Measures([Moments.of(labels, image, block.core, start, self.ground)], profiles)

        labels = block.labels.array()
        if block.nuclei is None:
            return [of(labels)]
        is_nuclear = block.nuclei.array(bool)
        return [of(labels), of(labels * is_nuclear), of(labels * ~is_nuclear, with_shape=False)]

    def nothing(self, has_nuclei: bool) -> list[Measures]:
        """The measures of no region, as `measure` lists them."""
        empty = Moments.of(np.zeros(self._corner.shape, np.int32), self._corner)
        return [Measures([empty]) for _ in range(3 if has_nuclei else 1)]

    def take_rows(self, measures: list[Measures], bound: int) -> tuple[Columns, Columns]:
        """Remove the regions below `bound`. Returns their moments' columns, and all the others."""
        names, corner = self._names, self._corner
        moments = measures[0].take_moments(bound)
        rows = [each.profiles.take(moments.ids, width_of_profiles(names)) for each in measures]
        intensities = [intensity_columns(each, names, self._whole_numbers) for each in rows]
        columns = columns_from(moments, corner, self.ground)
        others = shape_columns(moments, rows[0], self.source.space) | intensities[0]
        if len(measures) > 1:
            nuclei = columns_from(measures[1].take_moments(bound), corner, self.ground)
            others |= compartment_columns(columns, nuclei, rows[1], *intensities[1:])
        return columns, {name: each for name, each in others.items() if name not in columns}

    @cached_property
    def _corner(self) -> Image:
        return self.source.corner()

    @cached_property
    def _names(self) -> list[str]:
        return [*channel_names(self.channels.corner()), *(STAINS if self.white else ())]

    @cached_property
    def _whole_numbers(self) -> int:
        """How many of the first channels hold whole numbers."""
        pixels = self.channels.corner().pixels
        return 0 if pixels.dtype.kind == "f" else pixels.shape[-1]


def _sample(labelled: Labelled, channels: Source) -> Image:
    """A part of an image that shows its colours."""
    if channels.kind != "tiles":
        return channels.read((), 0)
    if channels is labelled.source:
        return overview_of(labelled.state, labelled.executor).image()
    blocks = [block for block, _ in labelled.filled] or labelled.state.labels.blocks()
    return channels.read(*labelled.source.in_space(blocks[len(blocks) // 2]))


def table_parts(labelled: Labelled) -> Iterator[Columns]:
    """The table some rows at a time, by frame and label. The first part has none, only columns."""
    source, classes, measurer = labelled.source, labelled.state.classes, Measurer.of(labelled)
    has_nuclei = labelled.state.nuclei is not None
    waiting = measurer.nothing(has_nuclei)

    def rows(frame: int, bound: int) -> Columns:
        columns, others = measurer.take_rows(waiting, bound)
        labels = columns["label"]
        if source.is_timed:
            times = {"frame": np.full(len(labels), frame)}
            if (time := source.time_of(frame)) is not None:
                times["time_s"] = np.full(len(labels), float(time))
            columns = {"label": labels} | times | columns
        columns |= others
        if classes:
            columns["class"] = np.array([classes.get(label, "") for label in labels.tolist()], str)
        return columns

    yield rows(0, 0)
    done = 0
    for frame, measures, bound in labelled.by_block(measurer.measure, MARGIN, has_nuclei):
        for earlier, each in zip(waiting, measures, strict=True):
            earlier.add(each)
        if bound > done or source.is_timed:
            yield rows(frame, bound)
            done = bound
