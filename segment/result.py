"""What `ncut` returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from segment import export as exports
from segment import pipeline
from segment._runtime.blas import serial_blas
from segment.cutout.hints import as_hints, subject_of
from segment.cutout_result import Cutout
from segment.errors import InputError, needs, warn
from segment.export.labelled import Labelled
from segment.export.table import columns_of
from segment.graph.graph import Graph
from segment.image.runs import Runs
from segment.image.source import Image, Source, stand_in
from segment.io import write
from segment.io.read import FilePath
from segment.io.strokes import read_strokes
from segment.labels.nodes import NodeLabels, Segments
from segment.objects.builder import Objects
from segment.partition.nested import NestedPartition
from segment.partition.objectives import cut_values
from segment.recipes import as_recipe, default_recipe
from segment.render import colours as palette
from segment.render.colours import choose_colours
from segment.render.overlay import overlay
from segment.selection import (
    Classify,
    Correct,
    Count,
    Edit,
    Given,
    Level,
    Merge,
    Recut,
    Request,
    Scribbles,
    Selection,
    Split,
    as_request,
)
from segment.solved import NO_LEVELS, Solved
from segment.spectral.spectrum import Spectrum
from segment.store import account, state
from segment.store.naming import OverwritePolicy, names_for
from segment.store.ownership import SavedResult
from segment.store.record import Record
from segment.store.transaction import StagedPath
from segment.superpixels.borders import faces

Array = np.ndarray

LONGEST_CLASS = 200
_NESTED: WeakKeyDictionary[Source, Solved] = WeakKeyDictionary()


@dataclass(frozen=True)
class Home:
    """Where a result was loaded from, with the edits and the batch's fingerprint that it had."""

    base: Path | None = None
    edits: Sequence[Record] = ()
    fingerprint: str | None = None
    title: str = ""


class Segmentation:
    """An image, its solved graph, and which labels are wanted of it. It never changes."""

    def __init__(
        self,
        source: Source,
        solved: Solved,
        selection: Selection,
        labelling: NodeLabels | None = None,
        home: Home | None = None,
    ) -> None:
        self.source, self.selection, self.home = source, selection, home or Home()
        self.recipe, self.seed = solved.recipe, solved.seed
        self._solution = solved, labelling or pipeline.select(solved, selection)

    @property
    def solved(self) -> Solved:
        return self._solution[0]

    @property
    def labelling(self) -> NodeLabels:
        return self._solution[1]

    @cached_property
    def labels(self) -> Array:
        """int32, in the image's spatial shape: from 1 for the largest, and 0 where masked out.

        With scribbles, they are the strokes' labels. Edits leave gaps in the numbers.
        """
        return self.labelling.paint()

    @property
    def n_segments(self) -> int:
        """How many labels there are; in a joint cut, over all its images."""
        if isinstance(request := self.selection.request, Given) and not self.selection.edits:
            return request.count
        return len(self._names())

    @property
    def image(self) -> Image:
        return self.source.read()

    @property
    def spectrum(self) -> Spectrum:
        return self.solved.spectrum

    @property
    def graph(self) -> Graph:
        return self.spectrum.graph

    @property
    def nodes(self) -> Array:
        """The node of `graph` that each pixel belongs to."""
        return self.graph.nodes

    @cached_property
    def ncut_value(self) -> float:
        """The k-way normalized cut of these labels on `graph`."""
        return cut_values(self.solved.graph, self.labelling.of_nodes).ncut

    def recut(
        self, n_segments: int | None = None, *, level: float | None = None, scribbles: Any = None
    ) -> "Segmentation":
        """What `ncut` gives for another count, a boundary strength from 0 to 1, or strokes.

        A merging recipe solves nothing again, unless the count needs finer superpixels. Earlier
        scribbles hold until others are given, or `scribbles=False`. Edits are not carried over.
        """
        earlier = self.selection.request
        if self.selection.is_shared:
            raise InputError("a recut of a joint cut needs all its images; call ncut_joint again")
        strokes = None
        if scribbles is not None and scribbles is not False:
            strokes = read_strokes(scribbles, stand_in(self.source), n_segments)
        elif scribbles is None and isinstance(earlier, Scribbles):
            if level is not None or n_segments not in (None, len(earlier.strokes.names())):
                raise InputError(
                    "this result follows scribbles, which fix its labels; "
                    "pass scribbles=False to cut without them"
                )
            strokes = earlier.strokes.array()
        request = as_request(n_segments, level, strokes, stand_in(self.source).n_pixels)
        if self.selection.edits:
            warn("a recut starts afresh, without the edits")
        home = replace(self.home, edits=(), fingerprint=None)
        recipe = self.recipe
        if recipe.is_default and (request == Count()) != (earlier == Count()):
            recipe = default_recipe(stand_in(self.source), request == Count())
        solved = (
            self._solved_for(request)
            if recipe == self.recipe
            else pipeline.solve(self.image, recipe, self.seed, request)
        )
        return Segmentation(self.source, solved, Selection(request), home=home)

    def merge(self, label: int, *others: int) -> "Segmentation":
        """The regions as one, under the first one's number. They need not touch."""
        into, *rest = dict.fromkeys(map(self._checked, (label, *others)))
        if not rest:
            raise InputError("a merge takes at least two different labels")
        return self.edited(Merge(tuple(rest), into))

    def remove(self, label: int, *others: int) -> "Segmentation":
        """The regions cleared to 0, the background."""
        return self.edited(Merge(tuple(map(self._checked, (label, *others))), 0))

    def split(self, label: int) -> "Segmentation":
        """The region in two, along its strongest inner border. The smaller gets a new number."""
        label, fresh = self._checked(label), self.fresh_label()
        if self.solved.partition.can_halve(self.labelling.of_nodes == label):
            return self.edited(Split(label, fresh))
        inside = self.labelling.paint() == label
        if np.count_nonzero(inside) < 2:
            raise InputError(f"region {label} is a single pixel")
        return self.edited(pipeline.split_pixels(self.image, inside, fresh, self.seed))

    def correct(self, strokes: Any) -> "Segmentation":
        """The strokes' labels, old or new, spread within the regions that they touch.

        A stroke takes the part around it up to a clear border, or else just what it covers.
        `strokes` is anything that `scribbles` takes; one label is enough.
        """
        marks = read_strokes(strokes, stand_in(self.source), least=1)
        return self.edited(Correct(Runs.of(marks)))

    def classify(self, labels: int | Sequence[int], name: str) -> "Segmentation":
        """With these regions in the class `name`, which exports write as their category."""
        if not isinstance(name, str) or len(name) > LONGEST_CLASS or not name.isprintable():
            raise InputError(
                f"a class's name is text on one line, of up to {LONGEST_CLASS} letters"
            )
        chosen = tuple(map(self._checked, np.ravel(labels).tolist()))
        return self.edited(Classify(chosen, name.strip()))

    @property
    def classes(self) -> dict[int, str]:
        """The class of each region that has one."""
        named, names = self.selection.classes, self._names()
        return {label: named[label] for label in names[np.isin(names, list(named))].tolist()}

    def cutout(
        self, inside: Any = None, outside: Any = None, box: Any = None, strokes: Any = None
    ) -> Cutout:
        """The picture's main subject, or the one that the hints mean. It solves nothing again.

        Parameters
        ----------
        inside, outside : sequence of (row, column), optional
            Points on the subject, and off it.
        box : (top, left, bottom, right), optional
        strokes : path or array, optional
            As for `scribbles`: 1 on the subject, and 2 off it.

        With none of them, it follows the clicks that were made in the explorer.
        """
        if len(self.source.shape) != 2:
            raise InputError("a cut-out is of one 2-D picture; choose a frame or slice first")
        hints = self.selection.hints
        if any(each is not None for each in (inside, outside, box, strokes)):
            hints = as_hints(self.image, inside, outside, box, strokes)
        with serial_blas():
            subject = subject_of(self._nested.segmenter, self._nested.graph, hints)
        return Cutout(self.image, subject, hints)

    def explore(self, folder: FilePath | None = None) -> Any:
        """The explorer as a notebook widget, whose `.result` is the edited result.

        With a `folder`, each edit is saved there as it is made. It needs the extra "explore".
        """
        needs("anywidget", "explore", "the explorer needs")
        return import_module("segment.explorer.widget").Widget(self, folder)

    def undo(self) -> "Segmentation":
        """The result before its last edit."""
        if not self.selection.edits:
            raise InputError("there is no edit to undo")
        return self.at(replace(self.selection, edits=self.selection.edits[:-1]))

    def at(self, selection: Selection) -> "Segmentation":
        """The same cut with other edits."""
        ours, theirs = self.edit_records(), account.of_edits(selection.edits)
        if ours != theirs[: len(ours)]:
            return self._with(selection, pipeline.select(self.solved, selection))
        return reduce(lambda result, edit: result.edited(edit), selection.edits[len(ours) :], self)

    def edit_records(self) -> list[Record]:
        return account.of_edits(self.selection.edits)

    def fresh_label(self) -> int:
        """A number that no region has, or had a class under."""
        request = self.selection.request
        taken = [request.count if isinstance(request, Given) else 0, *self.selection.classes]
        return max(int(self._names().max(initial=0)), *taken) + 1

    def edited(self, edit: Edit) -> "Segmentation":
        labelling = pipeline.apply(self.solved, self.labelling, edit)
        return self._with(self.selection.then(edit), labelling)

    def boundaries(self) -> Array:
        """For each pixel on a border, the level from 0 to 1 at which that border goes."""
        if self.recipe.is_default and not self.recipe.nests:
            return self.recut(level=1).boundaries()
        if self.selection.is_shared or not self.recipe.nests:
            raise InputError(NO_LEVELS)
        pixels = faces(self.nodes)[0]
        strength = np.zeros(self.nodes.size, np.float32)
        altitude = self.solved.hierarchy.joining_altitude(self.nodes.take(pixels))
        np.maximum.at(strength, pixels[0], altitude.astype(np.float32))
        return strength.reshape(self.nodes.shape)

    def overlay(self, style: str = "fill") -> Array:
        """A uint8 RGB picture: "fill", "outline", or "mean" colours. Volumes show as slices."""
        segments = self.segments()
        return overlay(stand_in(self.source), segments.index, self.colours(segments), style)

    def regions(self) -> dict[str, Array]:
        """The columns of the table of regions, ready for `pandas.DataFrame`."""
        return columns_of(self.labelled())

    def labelled(self, title: str = "") -> Labelled:
        return Labelled(self.source, self.segments(), self._title(title), self.classes)

    def segments(self) -> Segments:
        return self.labelling.segments()

    def colours(self, segments: Segments) -> Array:
        """The overlay's colour for each of the result's `segments`."""
        return choose_colours(
            segments,
            self.selection,
            self._inherited_colours(),
            isinstance(self.recipe.graph, Objects),
        )

    def record(self, folder: FilePath = ".") -> Record:
        """The settings, versions and solver report that `save` writes, with paths from `folder`."""
        request = self.selection.request
        return {
            **account.of_source(self.source, Path(folder)),
            "settings": account.of_settings(request, self.recipe, self.seed, Path(folder)),
            "edits": self.edit_records(),
            "versions": account.versions(),
            "n_segments": self.n_segments,
            **self._findings(),
        }

    def save(
        self,
        folder: FilePath | None = None,
        name: str | None = None,
        *,
        style: str = "fill",
        export: Sequence[str] = (),
    ) -> list[Path]:
        """Write the command's files into `folder`, and return their paths.

        A file that is not ours or has been changed, or a result with other edits, is never
        replaced: the files then take another name, with a `SegmentWarning`.

        Parameters
        ----------
        folder : path, optional
            By default "segmented", or where the result was loaded from.
        name : str, optional
            The files' stem. By default that of the image's file, or "image".
        export : sequence of "boundaries", "masks", "cutouts", "csv", "coco", "geojson" and "rois"
        """
        export, home = [export] if isinstance(export, str) else export, self.home.base
        where = Path(folder if folder is not None else home.parent if home else "segmented")
        names = names_for(
            account.source_of(self.source), where, name or (home.name if home else "")
        )
        with names.claimed(self.claim(any_source=bool(name))) as (_, (saved,)):
            return self.write(saved, style, export, self.home.fingerprint, self.home.title)

    def claim(self, any_source: bool = False) -> OverwritePolicy:
        """It may replace edits that it was loaded with, or that its own go on from."""

        def continues(saved: SavedResult) -> bool:
            ours, theirs = self.record(saved.place.base.parent), saved.record or {}
            if saved.edits == list(self.home.edits) and self.home.base:
                return os.path.realpath(saved.place.base) == os.path.realpath(self.home.base)
            edits = ours["edits"][: len(saved.edits)]
            return bool(edits == saved.edits and ours["settings"] == theirs["settings"])

        return OverwritePolicy(
            account.source_of(self.source), self.source.origin.digest, any_source, continues
        )

    def write(
        self,
        saved: SavedResult,
        style: str,
        export: Sequence[str],
        fingerprint: str | None,
        title: str,
    ) -> list[Path]:
        """Write all of the files or none, at a place that is locked and free."""
        exports.check(export, self.source)
        folder, title = saved.place.base.parent, self._title(title)

        def fill(stage: StagedPath) -> state.Arrays:
            request = state.pack_request(self.source, self.recipe, self.selection, folder)
            return request | self.write_parts(stage, ["labels", "overlay", *export], style, title)

        record = self.record(folder) | {
            "title": title,
            "fingerprint": fingerprint,
            "outputs": {"style": style, "export": sorted(set(export))},
        }
        return state.write_result(saved, fill, record)

    def write_parts(
        self, stage: StagedPath, kinds: Sequence[str], style: str, title: str
    ) -> state.Arrays:
        """Write "labels", "overlay" and exports. Gives the arrays that the state file needs."""
        labelled = self.labelled(title)
        segments, image = labelled.segments, stand_in(self.source)
        if "labels" in kinds:
            write.labels(stage, segments.labels(), image)
        if "overlay" in kinds:
            write.picture(
                stage("overlay.png"), overlay(image, segments.index, self.colours(segments), style)
            )
        if "boundaries" in kinds:
            write.boundaries(stage, self.boundaries(), image)
        exports.write_all(stage, kinds, labelled)
        return self._solved_arrays(segments) if "labels" in kinds else {}

    def _repr_png_(self) -> bytes:
        return write.preview(self.overlay())

    def __repr__(self) -> str:
        return f"Segmentation({self.n_segments} segments, {self.source.shape}, {self.recipe.name})"

    def _title(self, given: str) -> str:
        return given or os.path.basename(self.source.origin.path) or "image"

    def _checked(self, label: int) -> int:
        if isinstance(label, bool) or not isinstance(label, Integral) or label not in self._names():
            raise InputError(f"there is no region {label!r}")
        return int(label)

    def _names(self) -> Array:
        return self.labelling.areas[0]

    def _with(self, selection: Selection, labelling: NodeLabels) -> "Segmentation":
        return Segmentation(self.source, self.solved, selection, labelling, self.home)

    @property
    def _nested(self) -> Solved:
        """Its own solve if that has a hierarchy, or else one that is kept for all its edits."""
        if self.recipe.nests:
            return self.solved
        if self.source not in _NESTED:
            _NESTED[self.source] = pipeline.solve(
                self.image, as_recipe(None, self.image), self.seed, Count()
            )
        return _NESTED[self.source]

    def _solved_for(self, request: Request) -> Solved:
        if self.solved.serves(request):
            return self.solved
        return pipeline.solve(self.image, self.recipe, self.seed, request, self.solved)

    def _findings(self) -> Record:
        return {"ncut_value": self.ncut_value, **account.of_spectrum(self.spectrum)}

    def _solved_arrays(self, segments: Segments) -> state.Arrays:
        labels = state.pack_map("labels", Runs.of(segments.labels()))
        return labels | state.pack_solved(self.solved, self.labelling)

    def _inherited_colours(self) -> Array:
        """For labels 1, 2, … as they were before any edit, if they come from a hierarchy."""
        nested, request = self.solved.partition, self.selection.request
        if not isinstance(nested, NestedPartition) or not isinstance(request, Count | Level):
            return palette.PALETTE[:0]
        recuts = [edit for edit in self.selection.edits if isinstance(edit, Recut)]
        first = pipeline.select(
            self.solved, Selection(Count(recuts[-1].count) if recuts else request)
        ).of_nodes
        inherited = np.zeros((first.max(), 3), np.uint8)
        pairs, sizes = nested.image_graph.rag.pairs, self.graph.sizes
        places = palette.descent(nested.hierarchy, pairs, sizes, len(inherited))
        inherited[first - 1] = palette.PALETTE[places]
        return inherited
