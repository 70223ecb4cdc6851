"""Trains the `photo` and `deep` models: a network first, and then the classifiers of borders."""

from functools import partial
from pathlib import Path

import numpy as np

from segment.cues.base import Maps
from segment.cues.deep import Deep, with_features
from segment.cues.intensity import contrast
from segment.cues.photo import Photo
from segment.image.view import View, view_of
from segment.io.read import read_image
from segment.learning.networks.quantize import quantize
from segment.models.dino import load_transformer, patch_features
from segment.models.hub import DEFAULT_MODEL
from segment.models.stored import fingerprint, load_weights, save_weights
from segment.partition.merging import merge
from training.contours import contour_examples, train_contours
from training.cuts import (
    LEVELS,
    Case,
    DeepDraft,
    Draft,
    case_of,
    cut_regions,
    fit_classifiers,
    level_scores,
)
from training.examples import Example, drawing
from training.fitting import progress
from training.head import Lesson, principal_components, train_head
from training.merging import Arrays, mixtures

STEPS = {"contours": 14_000, "head": 6000, "classifiers": 8000}
PHOTO_MIXTURES = {"colour": (3, 12.0), "texture": (12, 2.0)}
DEEP_MIXTURES = PHOTO_MIXTURES | {"objects": (16, 2.0), "tokens": (48, 0.6)}


def varied(originals: list[Example], seed: int) -> list[Example]:
    """Each photo, a mirrored copy at another size, a small or grey copy of half, and drawings."""
    rng = np.random.default_rng(seed)
    mirrored = [photo.mirrored().scaled(rng.uniform(0.7, 1.13)) for photo in originals]
    small = [
        (photo.grey() if rng.random() < 0.5 else photo).scaled(rng.uniform(0.15, 1))
        for photo in originals[::2]
    ]
    drawings = [
        drawing(rng, *(rng.integers(24, 320) * rng.uniform(1, 1.4, 2)).astype(int))
        for _ in originals[::2]
    ]
    return originals + mirrored + small + drawings


def train_photo(
    train: list[Example], held: list[Example], folder: Path, steps: dict[str, int], seed: int
) -> tuple[Arrays, list[Case]]:
    """The weights, and the held-out cases."""
    save_weights(folder / "contour.npz", train_contours(train, steps["contours"], seed))
    quantize("contour", folder, contour_examples(train))
    cases = [
        case_of(example, Photo(folder).measure)
        for example in progress(varied(train, seed), "superpixels")
    ]
    weights = fit_classifiers(
        Draft, cases, mixtures(PHOTO_MIXTURES, seed), steps["classifiers"], seed
    )
    return weights, [case_of(example, Photo(folder).measure) for example in held]


def train_deep(
    train: list[Example], held: list[Example], folder: Path, steps: dict[str, int], seed: int
) -> tuple[Arrays, list[Case]]:
    """The same for `deep`, on top of the contour network already in `folder`."""
    examples = varied(train, seed)
    tokens, lessons = [], []
    for example in progress(examples + held, "features"):
        view = view_of(read_image(example.pixels))[0]
        tokens.append(patch_features(view, DEFAULT_MODEL).astype(np.float16))
        lessons.append(Lesson.of(example, tokens[-1], Photo.measure(Deep(folder), view)))
    weights = train_head(lessons[: len(examples)], steps["head"], seed)
    weights |= principal_components(tokens[: len(train)])
    del lessons

    def measure(features: np.ndarray, view: View) -> Maps:
        return with_features(
            Photo.measure(Deep(folder), view), features.astype(np.float32), weights
        )

    cases = [
        case_of(example, partial(measure, features))
        for example, features in zip(progress(examples + held, "superpixels"), tokens, strict=True)
    ]
    weights |= mixtures(DEEP_MIXTURES, seed) | {
        "class_token": load_transformer(DEFAULT_MODEL).class_token,
        "contour": fingerprint(load_weights("contour", folder)),
    }
    fitted = fit_classifiers(DeepDraft, cases[: len(examples)], weights, steps["classifiers"], seed)
    return fitted, cases[len(examples) :]


def report(cases: list[Case], weights: Arrays) -> None:
    cues = (DeepDraft if "class_token" in weights else Draft)(arrays=weights)
    starts = (cut_regions(case, cues) for case in cases)
    scores = np.mean(
        [
            level_scores(regions, merge(regions, kway, cues.strength, contrast))
            for regions, kway in starts
        ],
        axis=0,
    )
    print(f"{len(cases)} held-out photos\nlevel covering   PRI    VI")
    for level, (covering, pri, vi) in zip(LEVELS, scores, strict=True):
        print(f"{level:5.2f} {covering:8.3f} {pri:5.3f} {vi:5.2f}")
