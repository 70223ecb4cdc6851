"""`Segmentation`, the one kind of result: whole, reopened, joint, in tiles or in frames."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, final

import numpy as np

from segment import cutting, editing
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment.cutout_result import Cutout, cutout_confidence, cutout_of
from segment.errors import needs
from segment.graph.graph import Graph
from segment.image.source import MAX_PIXELS, Image
from segment.image.windows import Window
from segment.io.files import FilePath
from segment.io.write import preview
from segment.labels.base import LabelMap
from segment.labels.nuclei import NuclearLabels
from segment.recipes import Recipe
from segment.render.preview import overlay_of
from segment.scale.absence import absences
from segment.spectral.spectrum import Spectrum
from segment.state import ResultState
from segment.store import describe, save
from segment.store.class_list import numbers_in
from segment.store.naming import top_folder
from segment.support import require


@final
class Segmentation:
    """An image's regions, as `ncut`, `ncut_joint` and `load` return them.

    A result never changes: each edit returns a new one. What a kind of result cannot do, such as
    give the spectrum of an image cut in tiles, raises an `InputError` that says what to do instead.

    Attributes
    ----------
    recipe : Recipe
        The one that was given or chosen.
    seed : int

    Examples
    --------
    >>> import segment
    >>> result = segment.ncut([[0, 0, 5, 5, 9]], 3)
    >>> result.merge(1, 2).labels
    array([[1, 1, 1, 1, 3]], dtype=int32)
    """

    def __init__(self, state: ResultState) -> None:
        self._state = state
        self.recipe: Recipe = state.recipe
        self.seed: int = state.seed

    @cached_property
    def labels(self) -> Array:
        """The int32 label of each pixel, from 1 for the largest region, and 0 for none.

        A time-lapse has time first. With scribbles, they are the strokes' labels, and edits leave
        gaps in the numbers. Above 2²⁸ pixels, they are mapped from a temporary file.
        """
        return _as_array(self._state.labels)

    @cached_property
    def nuclei(self) -> Array | None:
        """If the labels are cells that were grown, each one's nucleus under the cell's label."""
        mask = self._state.nuclei
        return _as_array(NuclearLabels(self._state.labels, mask)) if mask else None

    @property
    def confidence(self) -> float | None:
        """From 0 to 1, how far a count or a model's classes can be trusted, before any edit.

        For `deep`'s regions it is that of their `cutout`. It is None for other plain regions.
        """
        own = self._state.confidence
        return cutout_confidence(self._state) if own is None else own

    @cached_property
    def absent(self) -> dict[int, list[int]]:
        """For each label that some frames of a time-lapse lack, those frames."""
        return absences(self._state.labels) if self._state.source.is_timed else {}

    @property
    def counted_in(self) -> tuple[int, ...]:
        """The channel that objects were found in, or those combined; () for grey and colour."""
        return self._state.tally.channels if self._state.tally else ()

    @property
    def n_segments(self) -> int:
        """The number of labels; for a joint cut that has no edits, over all its images."""
        return self._state.n_segments

    @property
    def classes(self) -> dict[int, str]:
        """The class of each region that has one, named or predicted, by label."""
        return self._state.classes

    @property
    def image(self) -> Image:
        """The image that was cut, as `read_image` gives it."""
        return self._state.source.read()

    @property
    def spectrum(self) -> Spectrum:
        """The eigenpairs that were cut. A reopened result may solve again to have them."""
        return self._state.spectrum

    @property
    def graph(self) -> Graph:
        """The affinity graph; in a joint cut, that over all its images."""
        return self.spectrum.graph

    @property
    def nodes(self) -> Array:
        """The node of `graph` that each pixel belongs to, or −1."""
        joint = self._state.joint
        return joint[0].nodes_of(joint[1]) if joint else self.graph.nodes

    @cached_property
    def ncut_value(self) -> float:
        """The k-way normalized cut of the labels on `graph`.

        For a joint cut it is that of all its images, before any edit. For tiles and frames it is
        that of the overview or the first frame, or NaN if there was none or they were edited.
        """
        if self._state.source.kind == "whole":
            self._state.solved  # noqa: B018 (so that the report is of these labels)
        value = self._state.report()["ncut_value"]
        return math.nan if value is None else float(value)

    def class_map(self) -> Array:
        """Map the class of each pixel.

        Returns
        -------
        int32 array
            0 for none. A model's classes have the numbers of the labels that it learned from, and
            the labels of strokes and joint cuts are classes. Other named classes are numbered as
            in their folder's list, and else in the order of their names.
        """
        state, base = self._state, self._state.provenance.base
        numbers = state.class_numbers(numbers_in(base and top_folder(base, state.title)))
        return _as_array(state.labels, partial(state.class_map, numbers))

    def recut(
        self, n_segments: int | None = None, *, level: float | None = None, scribbles: Any = None
    ) -> "Segmentation":
        """Cut the same image again, as `ncut` would for other arguments.

        A merging recipe solves nothing again, unless the count needs finer superpixels. Edits are
        not carried over, and a `SegmentWarning` says so.

        Parameters
        ----------
        n_segments : int, optional
        level : float, optional
            In place of a count: keep the borders that are stronger than this, from 0 to 1.
        scribbles : path, array or False, optional
            Earlier scribbles hold until others are given, or False.

        Returns
        -------
        Segmentation

        Examples
        --------
        >>> import segment
        >>> segment.ncut([[0, 0, 0, 1, 1, 9]], 2).recut(3).labels
        array([[1, 1, 1, 2, 2, 3]], dtype=int32)
        """
        return Segmentation(cutting.recut(self._state, n_segments, level, scribbles))

    def merge(self, label: int, *others: int, frame: int | None = None) -> "Segmentation":
        """Join regions into one. They need not touch.

        Parameters
        ----------
        label : int
            The region whose number the joined one keeps.
        *others : int
        frame : int, optional
            The one frame of a time-lapse in which to join them. By default, whole tracks join.

        Returns
        -------
        Segmentation
            If the regions were of several classes, a `SegmentWarning` says which one is kept.
        """
        return Segmentation(editing.merge(self._state, (label, *others), frame))

    def remove(self, label: int, *others: int, frame: int | None = None) -> "Segmentation":
        """Clear regions to 0, the background.

        Parameters
        ----------
        label, *others : int
        frame : int, optional
            The one frame of a time-lapse in which to clear them. By default, whole tracks go.

        Returns
        -------
        Segmentation
        """
        return Segmentation(editing.remove(self._state, (label, *others), frame))

    def split(self, label: int, frame: int | None = None) -> "Segmentation":
        """Divide a region along its strongest inner border, or between its separate pieces.

        Parameters
        ----------
        label : int
        frame : int, optional
            The one frame in which to divide it, which a time-lapse needs.

        Returns
        -------
        Segmentation
            The smaller side has a new number, and the region's class.
        """
        return Segmentation(editing.split(self._state, label, frame))

    def correct(self, strokes: Any) -> "Segmentation":
        """Let strokes with old or new labels take parts of the regions that they touch.

        A stroke takes the part around it up to a clear border, or else just what it covers.
        In a field of objects, a dab with a new label becomes the object under it, as in `add`.

        Parameters
        ----------
        strokes : path or array
            As for `scribbles`, but one label is enough. For a time-lapse, with a time axis.

        Returns
        -------
        Segmentation
        """
        if self.recipe.kind != "objects":
            require("correct", *self._state.kinds)
        marks = cutting.strokes_on(self._state.source, strokes, least=1)
        return Segmentation(editing.correct(self._state, marks))

    def add(self, point: Sequence[float]) -> "Segmentation":
        """Add the object under a point, such as a nucleus that was missed.

        Parameters
        ----------
        point : (row, column)
            Near the object's middle. The frame and the slice come first, if there are any.

        Returns
        -------
        Segmentation
            The object has the next free number. The objects beside it keep their pixels.
        """
        return Segmentation(editing.add(self._state, np.ravel(point).tolist()))

    def classify(self, labels: int | Sequence[int], name: str) -> "Segmentation":
        """Put regions in a class, which the table has and exports write as their category.

        Parameters
        ----------
        labels : int or sequence of int
        name : str
            One line of text, or "" for no class.

        Returns
        -------
        Segmentation
        """
        return Segmentation(editing.classify(self._state, labels, name))

    def confirm(self, box: Sequence[float] | None = None) -> "Segmentation":
        """Say that the result is right, so that `learn` takes its predictions as examples too.

        Parameters
        ----------
        box : (top, left, bottom, right), optional
            The part that is right, by default all. In a volume, each corner starts with its slice.

        Returns
        -------
        Segmentation
            No later model changes that part.
        """
        return Segmentation(editing.confirm(self._state, box))

    def undo(self) -> "Segmentation":
        """Drop the last edit, also one that was saved and loaded since.

        Returns
        -------
        Segmentation
        """
        return Segmentation(editing.undo(self._state))

    def frame(self, index: int) -> "Segmentation":
        """Take one frame of a time-lapse.

        Parameters
        ----------
        index : int
            From 0.

        Returns
        -------
        Segmentation
            The frame's image, labels and classes, as a result of its own.
        """
        return Segmentation(editing.frame(self._state, index))

    def cutout(
        self, inside: Any = None, outside: Any = None, box: Any = None, strokes: Any = None
    ) -> Cutout:
        """Cut out the picture's main subject, or the one that hints mean, with no new solve.

        With no hints, it follows any clicks that were made in the explorer.

        Parameters
        ----------
        inside, outside : sequence of (row, column), optional
            Points on the subject, and off it.
        box : (top, left, bottom, right), optional
        strokes : path or array, optional
            As for `scribbles`: 1 on the subject, and 2 off it.

        Returns
        -------
        Cutout
        """
        return cutout_of(self._state, inside, outside, box, strokes)

    def explore(self, folder: FilePath | None = None) -> Any:
        """Open the explorer as a notebook widget. It needs the extra "explore".

        Parameters
        ----------
        folder : path, optional
            Where each edit is saved as it is made.

        Returns
        -------
        widget
            Its `result` is the edited result.
        """
        require("explore", *self._state.kinds)
        needs("anywidget", "explore", "the explorer needs")
        from segment.explorer.widget import Widget

        return Widget(self._state, folder, Segmentation)

    def boundaries(self) -> Array:
        """Map the strength of every border in the hierarchy of regions.

        Returns
        -------
        float32 array
            For each pixel on a border, the level from 0 to 1 at which that border goes.
        """
        return self._state.boundaries()

    def overlay(self, style: str = "fill") -> Array:
        """Draw the regions over the image.

        Parameters
        ----------
        style : "fill", "outline" or "mean"

        Returns
        -------
        (rows, columns, 3) uint8 array
            A volume or time-lapse shows as a grid, and tiles at up to four megapixels.
        """
        return overlay_of(self._state, style)

    def regions(self) -> dict[str, Array]:
        """Measure each region's size and shape, and its brightness in every channel.

        Returns
        -------
        dict of arrays
            Columns for `pandas.DataFrame`, with a row for each region, or for each in each frame.

        Examples
        --------
        >>> import segment
        >>> segment.ncut([[0, 0, 9], [0, 0, 9]], 2).regions()["area"].tolist()
        [4, 2]
        """
        from segment.export.labelled import Labelled
        from segment.export.measuring import table_parts

        parts = list(table_parts(Labelled(self._state)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def record(self, folder: FilePath = ".") -> dict[str, Any]:
        """Describe the image, settings, edits and solve, as `save` does in its JSON file.

        Parameters
        ----------
        folder : path
            What its paths are relative to.

        Returns
        -------
        dict
        """
        return describe.record_of(self._state, Path(folder))

    def save(
        self,
        folder: FilePath | None = None,
        name: str | None = None,
        *,
        style: str | None = None,
        export: Sequence[str] = (),
    ) -> list[Path]:
        """Write the same files as the command does.

        A file that is not ours or has been changed, or a result with other edits, is never
        replaced: the files then take another name, with a `SegmentWarning`.

        Parameters
        ----------
        folder : path, optional
            By default "segmented", or where the result was loaded from.
        name : str, optional
            The files' stem. By default that of the image's file, or "image".
        style : "fill", "outline" or "mean", optional
            The overlay's. By default as it was saved before, or "fill".
        export : sequence of "boundaries", "masks", "cutouts", "csv", "coco", "geojson" and "rois"
            More files to write. Those that this cut was saved with before are brought up to date.

        Returns
        -------
        list of Path
            The labels first, and the record last.
        """
        names = [export] if isinstance(export, str) else export
        return save.save(self._state, folder, name, style, names)

    def _repr_png_(self) -> bytes:
        return preview(self.overlay())

    def __repr__(self) -> str:
        shape = self._state.source.shape
        return f"Segmentation({self.n_segments} segments, {shape}, {self.recipe.name})"


def _as_array(label_map: LabelMap, read: Callable[[Window], Array] | None = None) -> Array:
    """A label map's labels, or what `read` makes of them."""
    read = read or label_map.read
    if math.prod(label_map.shape) <= MAX_PIXELS:
        return read(())
    cache = ArrayCache.temporary()
    labels = np.memmap(cache.folder / "labels", np.int32, "w+", shape=label_map.shape)
    weakref.finalize(labels, id, cache)  # which keeps the file for as long
    for block in label_map.blocks():
        if len(label_map.ids_near(block)):
            labels[block] = read(block)
    return labels
