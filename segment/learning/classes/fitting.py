"""Checks examples of classes, and fits the classifier that suits them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segment._runtime.arrays import Array, size_text
from segment._runtime.blas import serial_blas
from segment.errors import InputError, warn
from segment.image.windows import BLOCKS, tiling
from segment.learning.classes.experts import plenty_of
from segment.learning.classes.familiarity import Familiarity
from segment.learning.classes.features import Extractor, FeatureCache
from segment.learning.classes.objects import fit_objects
from segment.learning.classes.patches import patch_size_for
from segment.learning.classes.pixels import Mixture, choose_mixture
from segment.learning.classes.samples import draw_samples, marks_in
from segment.learning.classes.scaling import Scaling
from segment.learning.examples import Example, Fit, Progress
from segment.models.dino import load_transformer
from segment.models.hub import DEFAULT_MODEL

MOST_CLASSES = 255
LEAST_LARGEST_SCALE = 8
MOST_SHARE_IN_TEXTURES = 0.3  # of the patch expert; with more, the classes are kinds of thing
TEXTURE_PATCH = 6 / 7  # of the usual size
AS_GOOD = 0.015  # the held-out score that faster features may lose, as chance moves it as far


def fit_classes(
    examples: Sequence[Example],
    seed: int = 0,
    progress: Progress | None = None,
    scored: bool = True,
    cache: FeatureCache | None = None,
) -> Fit:
    """Fit a classifier to what is marked in some examples.

    Parameters
    ----------
    examples : sequence of Example
        With the same axes and channels. If they have `objects`, those are classed, and not pixels.
    seed : int
    progress : function, optional
    scored : bool
        Whether to give the held-out score. There is none if too little is marked to hold any out.
        Its `before` is that of giving each pixel or object the class of the nearest mean colour.
        Without it, fitting saves time by not trying DINOv2's features for textures either.
    cache : FeatureCache, optional
        Keeps the images' features for the next fit or prediction.

    Returns
    -------
    Fit
        Its settings list the `classes`, and tell whether they are `of_objects`.
    """
    progress = progress or (lambda stage, done, total: None)
    _check(examples)
    classes, counts = _count_marks(examples)
    with serial_blas():
        scaling = Scaling.of(examples)
        if examples[0].objects is not None:
            fit = fit_objects(examples, scaling, seed, progress)
            return Fit(fit.weights, fit.settings, fit.score if scored else None)
        extractor = _extractor_for(examples, scaling)
        cache = cache or FeatureCache(0)

        def try_out(extractor: Extractor, progress: Progress) -> Mixture:
            samples = draw_samples(examples, classes, counts, extractor, cache, seed, progress)
            progress("fitting", 0, 2)
            return choose_mixture(samples, len(scaling.basis[0]), seed)

        mixture = try_out(extractor, progress)
        if scored and mixture.score and _may_be_textures(mixture):
            patch_size = TEXTURE_PATCH * extractor.patch_size
            faster = replace(extractor, patch_size=patch_size, of_textures=True)
            rival = try_out(faster, lambda *_: progress("fitting", 0, 2))
            if rival.score and rival.score.after > mixture.score.after - AS_GOOD:
                extractor, mixture = faster, rival
        progress("fitting", 1, 2)
        familiarity = Familiarity.of(mixture.samples, mixture.patch_share)
        network, rarities = mixture.fitted()
        progress("fitting", 2, 2)
    weights = network.as_weights() | familiarity.as_weights() | {"rarities": rarities}
    settings = {
        "classes": classes.tolist(),
        "of_objects": False,
        "patch_share": mixture.patch_share,
    }
    return Fit(weights, settings | extractor.as_settings(), mixture.score if scored else None)


def _may_be_textures(mixture: Mixture) -> bool:
    """Whether DINOv2's own expert counts for little, by more marks than a few dabs."""
    is_minor = "patch" in mixture.experts and mixture.patch_share < MOST_SHARE_IN_TEXTURES
    return is_minor and plenty_of(mixture.samples) > 0


def _check(examples: Sequence[Example]) -> None:
    if not examples:
        raise InputError("there are no examples to learn from")
    if len({example.objects is None for example in examples}) > 1:
        raise InputError("some examples name counted objects and others name regions; use one kind")
    for example in examples:
        name, shape = example.name or "an example", example.image.shape
        if len(shape) not in BLOCKS:
            raise InputError(f"{name} is {len(shape)}-D, but classes are learned in 2-D or 3-D")
        for labels in (example.labels, example.objects):
            if labels is not None and labels.shape != shape:
                raise InputError(
                    f"{name} is {size_text(shape)}, but its labels are {size_text(labels.shape)}"
                )


def _count_marks(examples: Sequence[Example]) -> tuple[Array, Array]:
    """Return the class numbers in order, and how many pixels each marks."""
    counts: Counter[int] = Counter()
    for example in examples:
        for window in tiling(example.image.shape, BLOCKS[len(example.image.shape)]):
            marks = marks_in(example, window)
            numbers, found = np.unique(marks[marks > 0], return_counts=True)
            counts.update(dict(zip(numbers.astype(int).tolist(), found.tolist(), strict=True)))
    if len(counts) < 2:
        marked = "only one class is marked" if counts else "nothing is marked"
        raise InputError(f"{marked}, and learning needs two classes; mark the background too")
    if len(counts) > MOST_CLASSES:
        raise InputError(
            f"the labels have {len(counts):,} classes, above the limit of {MOST_CLASSES}; "
            'if each number is one object, use the task "objects"'
        )
    classes = sorted(counts)
    return np.array(classes), np.array([counts[number] for number in classes])


def _extractor_for(examples: Sequence[Example], scaling: Scaling) -> Extractor:
    """Choose the features' sizes from the images'. Volumes have filters alone."""
    if scaling.axes != 2:
        return Extractor(scaling, LEAST_LARGEST_SCALE, 0)  # or a block would be mostly halo
    patch_size = patch_size_for([example.image.shape for example in examples])
    largest = max(LEAST_LARGEST_SCALE, 2 ** int(math.log2(patch_size * 0.7)))
    try:
        load_transformer(DEFAULT_MODEL)
    except InputError as error:
        warn(f"learning from colour and texture alone, without DINOv2; {error}")
        return Extractor(scaling, 2 * largest, 0)
    return Extractor(scaling, largest, patch_size)
