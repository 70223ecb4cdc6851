"""`Model`, what `learn` returns, and the checks of what `learn` and `ncut` are given for one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, final

import numpy as np

from segment.choices import recipe_of_weights
from segment.errors import InputError
from segment.image.source import ChannelAxis, Source
from segment.io.files import FilePath
from segment.io.read import is_file_or_picture, read_image
from segment.learning.class_lists import ListedClass, class_list_near
from segment.learning.examples import HeldOutScore
from segment.learning.model import ModelState
from segment.recipes import Recipe, as_recipe
from segment.store.model_folder import load_model, save_model
from segment.store.model_record import is_learned


@final
class Model:
    """What `learn` has learned. Give it, or its folder, to `ncut` as `model`.

    Attributes
    ----------
    task : "classes" or "objects"
    classes : dict
        The name of each class, by the number that `Segmentation.class_map` gives it.
    score : HeldOutScore or None
        Its `measure`, `before` and `after` learning, on what was `held_out`. None if too little
        was marked to hold any out.
    """

    def __init__(self, state: ModelState) -> None:
        self._state = state
        self.task: str = state.task
        self.classes: dict[int, str] = dict(state.classes)
        self.score: HeldOutScore | None = state.score

    @classmethod
    def load(cls, folder: FilePath) -> "Model":
        """Open a model that was saved.

        Parameters
        ----------
        folder : path

        Returns
        -------
        Model
        """
        if not is_learned(os.fspath(folder)):
            raise InputError(f"there is no learned model in {os.fspath(folder)}")
        return cls(load_model(folder))

    def save(self, folder: FilePath) -> Path:
        """Write the model as a folder of plain data, in the place of any earlier one there.

        A file that is not ours, or has been changed, is never replaced: that is an `InputError`.

        Parameters
        ----------
        folder : path

        Returns
        -------
        Path
            The folder.
        """
        save_model(self._state, folder)
        return Path(folder)

    def __repr__(self) -> str:
        return f"Model({self._state.summary()})"


def as_model(given: Any) -> ModelState | None:
    """The learned model that a caller means, or None for a folder of bare weights."""
    if isinstance(given, Model):
        return given._state
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a model is what `learn` returns, or a folder, not {given!r}")
    return load_model(given) if is_learned(os.fspath(given)) else None


def with_weights(recipe: Recipe | str | None, folder: FilePath) -> Recipe:
    """The recipe for which a folder has trained weights, with those weights."""
    trained = {path.stem for path in Path(folder).glob("*.npz")}
    name = recipe_of_weights(trained) if recipe is None else as_recipe(recipe).name
    if name not in trained:
        wanted = f" for the {name!r} recipe" * (recipe is not None)
        raise InputError(f"{os.fspath(folder)} holds no model, and no trained weights{wanted}")
    chosen: Any = as_recipe(recipe or name)
    if chosen.kind == "objects":
        return replace(chosen, graph=replace(chosen.graph, folder=Path(folder)))
    return chosen.with_cues(replace(chosen.superpixels.cues, folder=Path(folder)))


def lessons_in(
    images: Any, labels: Any, task: str, classes: Any, background: bool, channel_axis: ChannelAxis
) -> list[Any]:
    """The lessons in a caller's images and label images: two lists, or one of each."""
    from segment.learning.labelled_images import Pair, lessons_from

    if is_file_or_picture(images) or isinstance(images, Source) or _is_one_map(images, labels):
        images, labels = [images], [labels]
    if is_file_or_picture(labels) or len(images) != len(labels):
        raise InputError(f"give a label image for each of the {len(images)} images")
    if not len(images):
        raise InputError("too few examples: there are no images")
    pairs = []
    for number, (image, own) in enumerate(zip(images, labels, strict=True), 1):
        axis = _channel_axis(image, own) if channel_axis is ... else channel_axis
        image = read_image(image, channel_axis=axis).read()
        pairs.append(Pair(image, own, os.path.basename(image.origin.path) or f"image {number}"))
    return lessons_from(pairs, task, _listed(classes, labels[0], task), background)


def _is_one_map(images: Any, labels: Any) -> bool:
    """Whether these are one array and its labels, and not lists. A stack of masks is a volume."""
    return hasattr(images, "shape") and (hasattr(labels, "shape") or is_file_or_picture(labels))


def _channel_axis(image: Any, labels: Any) -> ChannelAxis:
    """The axis that an array has beyond those of its labels. Pictures are read as ever."""
    if not hasattr(image, "shape") or not hasattr(labels, "shape") or isinstance(image, Source):
        return ...
    shape, space = tuple(image.shape), tuple(labels.shape)
    is_picture = len(shape) == 3 and shape[-1] in (3, 4) and image.dtype == np.uint8
    if is_picture or len(shape) == 2:
        return ...
    axes = {shape: None} | {shape[1:]: 0} | {shape[:-1]: -1}
    return axes.get(space, ...)


def _listed(classes: Any, labels: Any, task: str) -> list[ListedClass]:
    """The classes that a caller lists, or else those that a file beside the labels does."""
    from segment.editing import class_name

    if isinstance(classes, Mapping):
        return [ListedClass(class_name(name), int(number)) for number, name in classes.items()]
    if isinstance(classes, Sequence) and not isinstance(classes, str):
        return [ListedClass(class_name(name)) for name in classes]
    if classes is not None:
        raise InputError("classes is a list of names, or a dict of them by number")
    is_file = isinstance(labels, str | os.PathLike) and task == "classes"
    return class_list_near(Path(labels).parent) if is_file else []
