"""Classes counted objects by their size, shape, brightness and surroundings."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import softmax
from skimage.segmentation import expand_labels

from segment._runtime.arrays import Array, best_of_each, label_sums
from segment._runtime.blas import serial_blas
from segment.errors import InputError
from segment.image.source import Image
from segment.learning.classes.features import FeatureCache
from segment.learning.classes.held_out import choose_folds, score
from segment.learning.classes.network import Network, Training, spread_within_classes, train
from segment.learning.classes.samples import marks_in
from segment.learning.classes.scaling import Scaling
from segment.learning.examples import Example, Fit, Progress

LEAST_RING, RING_SHARE = 2.0, 0.4  # in pixels, and of the usual object's radius
DARK = 0.02  # added to scaled values before their logarithm
UNITS, STEPS, BATCH, DECAY = 32, 150, 128, 0.01
FEW, MANY = 20, 500  # named objects
NOISE, OVERALL_SHARE = (1.5, 0.5), (0.2, 0.02)  # with so few, and with so many


def fit_objects(
    examples: Sequence[Example], scaling: Scaling, seed: int, progress: Progress
) -> Fit:
    """Fit a classifier to the objects that have marks. Each has the class of its commonest."""
    counted = [_numbered(np.asarray(example.objects), example.image) for example in examples]
    named = [_names(each, objects) for each, (objects, _) in zip(examples, counted, strict=True)]
    names = np.concatenate(named)
    classes, targets = np.unique(names[names > 0], return_inverse=True)
    if len(classes) < 2:
        raise InputError("learning needs named objects of two classes, but the marks are on fewer")
    sizes = np.concatenate([np.bincount(objects.ravel())[1:] for objects, _ in counted])
    ring = max(LEAST_RING, RING_SHARE * float(np.median(sizes)) ** (1 / scaling.axes) / 2)
    tables: list[Array] = []
    for example, (objects, _) in zip(examples, counted, strict=True):
        progress("features", len(tables), len(examples))
        tables.append(_describe(example.image, objects, scaling, ring))
    progress("features", len(examples), len(examples))

    table = np.vstack(tables)
    rows, centre = table[names > 0], table.mean(axis=0)
    noise, share = (
        float(np.interp(np.log(len(rows)), np.log([FEW, MANY]), ends))
        for ends in (NOISE, OVERALL_SHARE)
    )
    training = Training(UNITS, STEPS, BATCH, DECAY, noise)
    odds = np.bincount(targets)[targets] ** -0.5

    def fit(kept: Array) -> Network:
        spread = spread_within_classes(rows[kept], targets[kept], table.var(axis=0), share) + 1e-3
        scaled = ((rows - centre) / spread).astype(np.float32)
        network = train(scaled, targets, odds * kept, len(classes), training, seed)
        return network.after(np.diag(1 / spread), centre)

    owners = np.repeat(np.arange(len(named)), [len(each) for each in named])[names > 0]
    held_out = None
    if folds := choose_folds(targets, owners, np.arange(len(rows)), "named objects"):
        logits = np.zeros((len(rows), len(classes)))
        for fitted, tested in folds:
            logits[tested] = fit(fitted).logits(rows[tested])
        held_out = score(folds, targets, np.ones(len(rows)), logits, rows[:, : len(scaling.low)])
    settings = {"classes": classes.tolist(), "of_objects": True, "ring": ring}
    weights = fit(np.ones(len(rows), bool)).as_weights()
    return Fit(weights, settings | scaling.as_settings(), held_out)


def predict_object_classes(
    image: Image, objects: Array, fit: Fit, cache: FeatureCache | None = None
) -> tuple[Array, float]:
    """Give each counted object one of a fit's classes.

    Parameters
    ----------
    image : Image
    objects : int array of its shape
        Each pixel's object, and 0 for background.
    fit : Fit
        From `fit_classes`, of examples that had `objects`.
    cache : FeatureCache, optional
        Unused, as objects are quick to measure.

    Returns
    -------
    classes : int32 array
        The class number at each object's label, and 0 elsewhere, so `classes[objects]` is a map.
    confidence : float
        From 0 to 1, the mean lead of each object's likeliest class over the next.
    """
    if not fit.settings["of_objects"]:
        raise InputError("this model gives classes to pixels, and not to counted objects")
    scaling = Scaling.stored_in(fit.settings)
    scaling.gain_for(image)
    classes = np.zeros(int(objects.max(initial=0)) + 1, np.int32)
    numbered, labels = _numbered(objects, image)
    if not len(labels):
        return classes, 1.0
    with serial_blas():
        table = _describe(image, numbered, scaling, fit.settings["ring"])
        chances = softmax(Network.stored_in(fit.weights).logits(table), axis=1)
    classes[labels] = np.array(fit.settings["classes"])[chances.argmax(axis=1)]
    return classes, float(np.diff(np.sort(chances, axis=1)[:, -2:]).mean())


def _numbered(objects: Array, image: Image) -> tuple[Array, Array]:
    """Number the objects within an image's mask from 1 without gaps, and list their own labels."""
    is_object = objects > 0 if image.mask is None else (objects > 0) & image.mask
    labels, index = np.unique(objects[is_object], return_inverse=True)
    numbered = np.zeros(objects.shape, np.int32)
    numbered[is_object] = index + 1
    return numbered, labels


def _names(example: Example, objects: Array) -> Array:
    """Return the commonest mark on each object, or 0."""
    marks = marks_in(example)
    both = (marks > 0) & (objects > 0)
    names = np.zeros(objects.max(), np.int64)
    if both.any():
        classes, index = np.unique(marks[both], return_inverse=True)
        pairs, counts = np.unique((objects[both] - 1) * len(classes) + index, return_counts=True)
        owners, marked = np.divmod(pairs[best_of_each(pairs // len(classes), counts)], len(classes))
        names[owners] = classes[marked]
    return names


def _describe(image: Image, objects: Array, scaling: Scaling, ring: float) -> Array:
    """Return a row of features for each object, which starts with its channels' means."""
    count = int(objects.max())
    values = scaling.scaled(image, scaling.gain_for(image))

    def means(labels: Array, planes: Array, otherwise: Array | float = 0) -> Array:
        sums = label_sums(labels - 1, planes, count)
        return np.where(sums[:, :1] > 0, sums[:, 1:] / np.maximum(sums[:, :1], 1), otherwise)

    def logarithm(levels: Array) -> Array:
        return np.log(np.maximum(levels, 0) + DARK)

    inside = means(objects, values)
    spread = np.sqrt(np.maximum(means(objects, np.square(values)) - np.square(inside), 0))
    around = expand_labels(objects, ring, spacing=image.steps) * (objects == 0)
    outside = means(around, values, inside)
    is_edge = ndimage.minimum_filter(objects, 3) != ndimage.maximum_filter(objects, 3)
    edge = means(objects * is_edge, values, inside)
    blurred = ndimage.gaussian_filter(values, (*(1.5 / image.steps), 0))
    grain = means(objects, np.abs(values - blurred))

    own = logarithm(inside)
    columns = [inside, own, own - logarithm(outside), own - logarithm(edge), logarithm(outside)]
    columns += [spread / np.exp(own), grain / np.exp(own)]
    if values.shape[-1] > 1:  # hue, which tells a stain whatever its strength
        columns += [own - own.mean(axis=1, keepdims=True), inside @ np.array(scaling.basis)]
    return np.hstack([*columns, _shapes(objects, is_edge, image.steps)])


def _shapes(objects: Array, is_edge: Array, steps: Array) -> Array:
    """Return the logarithms of each object's size, elongation, raggedness and hollowness."""
    count, axes = int(objects.max()), objects.ndim
    owners = objects[objects > 0] - 1
    places = np.argwhere(objects) * steps
    sums = label_sums(owners, places, count)
    sizes = sums[:, 0]
    places -= (sums[:, 1:] / sizes[:, None])[owners]
    products = (places[:, :, None] * places[:, None]).reshape(-1, axes * axes)
    moments = label_sums(owners, products, count)[:, 1:] / sizes[:, None]
    widths = np.sqrt(np.linalg.eigvalsh(moments.reshape(-1, axes, axes)) + 1 / 12)
    border = np.bincount(owners, is_edge[objects > 0], count) + 1
    ratios = [widths[:, -1] / widths[:, 0], border / sizes ** (1 - 1 / axes)]
    return np.log(np.column_stack([sizes, *ratios, widths.prod(axis=1) / sizes]))
