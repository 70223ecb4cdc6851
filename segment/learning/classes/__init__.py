"""Learns the classes of pixels, or of counted objects, from a few marked examples."""

from collections.abc import Sequence

import numpy as np
from skimage.feature import multiscale_basic_features

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.graph.image_graph import ImageGraph
from segment.image.source import Image, Source
from segment.image.windows import Window, whole, widened, within
from segment.learning.examples import Example, Fit, HeldOutScore, Progress


class FeatureCache:
    """Keeps images' features between fits and predictions."""

    def __init__(self) -> None:
        self.found: dict[str, Array] = {}


def _features(image: Image, cache: FeatureCache | None) -> Array:
    found = cache.found if cache else {}
    if image.digest not in found:
        values = np.nan_to_num(image.pixels.astype(np.float32))
        found[image.digest] = multiscale_basic_features(
            values, texture=False, sigma_max=2, channel_axis=-1
        )
    return found[image.digest]


def _chances(features: Array, fit: Fit) -> Array:
    scaled = features / fit.weights["spread"]
    means = fit.weights["means"]
    scores = scaled @ means.T - np.square(means).sum(axis=1) / 2
    chances = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return chances / chances.sum(axis=-1, keepdims=True)


def fit_classes(
    examples: Sequence[Example],
    seed: int = 0,
    progress: Progress | None = None,
    scored: bool = True,
    cache: FeatureCache | None = None,
) -> Fit:
    """Fit a classifier to the marked pixels of some examples."""
    rows = np.vstack([_features(each.image, cache)[each.labels > 0] for each in examples])
    labels = np.hstack([each.labels[each.labels > 0] for each in examples])
    classes = np.unique(labels)
    if len(classes) < 2:
        raise InputError("learning needs marks of at least two classes")
    spread = rows.std(axis=0) + 1e-6
    means = np.stack([rows[labels == each].mean(axis=0) / spread for each in classes])
    settings = {"classes": classes.tolist(), "of_objects": examples[0].objects is not None}
    fit = Fit({"spread": spread, "means": means}, settings)
    if progress:
        progress("fitting", 1, 1)
    if not scored:
        return fit
    right = float(np.mean(classes[_chances(rows, fit).argmax(axis=1)] == labels))
    commonest = float(np.bincount(labels).max() / len(labels))
    return Fit(fit.weights, settings, HeldOutScore("accuracy", commonest, right, "nothing"))


def tile_halo(fit: Fit) -> int:
    """Return how many pixels around a tile sway its classes."""
    return 16


def predict_classes(
    image: Source,
    fit: Fit,
    graph: ImageGraph | None = None,
    cache: FeatureCache | None = None,
    window: Window = (),
    frame: int | None = None,
) -> tuple[Array, float]:
    """Return each pixel's class number in a window, and a confidence from 0 to 1."""
    window = window or whole(image.space)
    outer = widened(window, tile_halo(fit), image.space)
    part = image.read(outer, frame)
    chances = _chances(_features(part, cache), fit)
    classes = np.array(fit.settings["classes"], np.int32)[chances.argmax(axis=-1)]
    if part.mask is not None:
        classes[~part.mask] = 0
    return classes[within(window, outer)], float(chances.max(axis=-1).mean())


def predict_object_classes(
    image: Image, objects: Array, fit: Fit, cache: FeatureCache | None = None
) -> tuple[Array, float]:
    """Return the class number of each object, indexed by its label, and a confidence."""
    chances = _chances(_features(image, cache), fit)
    totals = np.stack(
        [np.bincount(objects.ravel(), each.ravel()) for each in np.moveaxis(chances, -1, 0)]
    )
    classes = np.array(fit.settings["classes"], np.int32)[totals.argmax(axis=0)]
    classes[totals.sum(axis=0) == 0] = 0
    classes[0] = 0
    return classes, float(chances.max(axis=-1).mean())
