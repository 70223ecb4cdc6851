"""Turns the clicks among a user's strokes into the objects that lie under them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment._runtime.arrays import Array
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.image.windows import Window, between, corners, widened
from segment.labels.base import LabelMap
from segment.objects.builder import FittedObjects, Objects
from segment.objects.clicks import Click, clicked_object, usual_diameter
from segment.partition.strokes import Stroke

SURVEY = {2: (512, 512), 3: (32, 128, 128)}  # how far around a click tiles are read for their scale
LONGEST_CLICK = 2.0  # in diameters; a longer stroke is painted, and not fitted
MOST_OF_HOST = 0.6  # a fit that takes more of the clicked object has found only that object
# Marks are an object that someone drew, and no click, if they are as large as one:
DRAWN = 0.75  # of the usual diameter
PAINTED = 0.7  # or of the fit's area


@dataclass(frozen=True, eq=False)
class ObjectFinder:
    """Fits objects in one source, at the scale of the `areas` of those in a `sample` of it."""

    source: Source
    builder: Objects
    sample: Image
    areas: Array

    @classmethod
    def near(
        cls, point: Array, source: Source, labels: LabelMap, builder: Objects
    ) -> "ObjectFinder":
        """For all of a whole image, or for the surroundings of a point in tiles."""
        window: Window = ()
        if source.kind == "tiles":
            window = widened(between(point, point + 1), np.array(SURVEY[len(point)]), source.shape)
        runs = Runs.of(labels.read(window))
        is_object = runs.values > 0
        index = np.unique(runs.values[is_object], return_inverse=True)[1]
        areas = np.bincount(index, runs.lengths[is_object])
        return cls(source, builder, source.read(window), areas)

    @cached_property
    def _fitted(self) -> FittedObjects:
        return self.builder.fitted_to(self.sample)

    @property
    def diameter(self) -> float:
        if len(self.areas):
            return usual_diameter(self.areas, self.sample.steps)
        return self._fitted.scale.diameter

    def is_click(self, stroke: Stroke) -> bool:
        """Whether a stroke is short enough to point at one object."""
        length = (stroke.extent * self.sample.steps).max()
        return stroke.is_dab or bool(length <= LONGEST_CLICK * self.diameter)

    def fit(self, stroke: Stroke, labels: LabelMap) -> Stroke:
        """The object under a click, with its marks. It has no pixel of an object beside it.

        `labels` may hold the stroke itself already.
        """
        marks, steps = stroke.on(0, stroke.host), self.sample.steps
        if usual_diameter(np.array([len(marks.points)]), steps) >= DRAWN * self.diameter:
            return marks
        click = Click.at(self.source, labels, stroke.middle, self.diameter)
        first, last = corners(click.window)
        is_seen = np.all((stroke.points >= first) & (stroke.points < last), axis=1)
        click.labels[tuple((stroke.points[is_seen] - first).T)] = stroke.under[is_seen]
        inside = clicked_object(click, self._fitted)
        host = (click.labels == stroke.host) & (stroke.host > 0)
        is_host = np.count_nonzero(inside & host) > MOST_OF_HOST * np.count_nonzero(host)
        if is_host or len(marks.points) >= PAINTED * np.count_nonzero(inside):
            return marks
        points = np.argwhere(inside) + first
        under = np.r_[marks.under, click.labels[inside]]
        return Stroke(stroke.label, np.r_[marks.points, points], under)
