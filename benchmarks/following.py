"""One object through each of `clips`: IoU beside SAM 2.1, and the flicker of a cut-out's edge."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import segment
from benchmarks.tools import load, table
from segment.scale.steady import steadied

TUNING = 4  # the first clips, on which the constants were chosen
FRAMES, SUBJECT_STEP, GROUND_STEP, NOISE = 10, 3, 2, 3.0


def clip(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    frames, masks = (
        np.array([load(path) for path in sorted((folder / part).iterdir())])
        for part in ("images", "labels")
    )
    return frames, masks > 0


def ours(recipe: str, frames: np.ndarray, first: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=segment.SegmentWarning):
        return segment.ncut(frames, frames=True, scribbles=first + 1, recipe=recipe).labels == 2


def mean_iou(found: np.ndarray, truth: np.ndarray) -> float:
    """Over the frames after the first. One that rightly has no object counts as 1."""
    both, either = ((each[1:]).sum(axis=(1, 2)) for each in (found & truth, found | truth))
    return float(np.where(either > 0, both / np.maximum(either, 1), 1).mean())


def scored(follow: Callable[..., np.ndarray], folder: Path) -> tuple[float, float]:
    """The mean IoU, and the processor's seconds for a frame."""
    frames, truth = clip(folder)
    started = time.process_time()
    found = follow(frames, truth[0])
    return mean_iou(found, truth), (time.process_time() - started) / len(frames)


def accuracy(folders: Sequence[Path], with_sam: Sequence[str]) -> None:
    methods = {recipe: partial(ours, recipe) for recipe in ("photo", "deep")}
    frames, truth = clip(folders[0])
    for follow in methods.values():  # to load the models and kernels
        follow(frames[:2], truth[0])
    scores = np.array([[scored(each, folder) for each in methods.values()] for folder in folders])
    rows = [[folder.name, *own.ravel()] for folder, own in zip(folders, scores, strict=True)]
    rows += [["The report clips", *scores[TUNING:].mean(axis=0).ravel()]]
    rows += [["All", *scores.mean(axis=0).ravel()]]
    table(["", "photo, IoU", "Seconds a frame", "deep, IoU", "Seconds a frame"], rows)
    if chosen := [folder for folder in folders if folder.name in with_sam]:
        from benchmarks import sam_video

        sam_video.model()
        rows = [
            [folder.name, *scored(sam_video.followed, folder), *scored(methods["deep"], folder)]
            for folder in chosen
        ]
        table(["", "SAM 2.1 tiny, IoU", "Seconds a frame", "deep, IoU", "Seconds a frame"], rows)


def composite(folder: Path, other: Path) -> tuple[np.ndarray, np.ndarray]:
    """Noisy frames and their alpha, of one clip's object sliding over another's panning scene."""
    (front, mask), (ground, _) = ((each[0] for each in clip(one)) for one in (folder, other))
    alpha = ndimage.gaussian_filter(mask.astype(float), 0.8)
    alphas = np.array([np.roll(alpha, SUBJECT_STEP * index, 1) for index in range(FRAMES)])
    frames = [
        each[..., None] * np.roll(front, SUBJECT_STEP * index, 1)
        + (1 - each[..., None]) * np.roll(ground, -GROUND_STEP * index, 1)
        for index, each in enumerate(alphas)
    ]
    noise = np.random.default_rng(0).normal(0, NOISE, np.shape(frames))
    return (frames + noise).clip(0, 255).astype(np.uint8), alphas


def flicker(folders: Sequence[Path]) -> None:
    """How far the edge moves on the object from frame to frame, and lies from the truth.

    Both are sums of differences in alpha, over the outline's length, and so in pixels.
    """
    rows = []
    for folder, other in zip(folders, [*folders[1:], folders[0]], strict=True):
        frames, truth = composite(folder, other)
        strokes = np.where(truth[0] > 0.99, 1, 2 * (truth[0] < 0.01))
        cut = segment.cutout_video(frames, strokes=strokes)
        alone = [cut._matte(index) for index in range(FRAMES)]
        outline = np.hypot(*np.gradient(truth[0])).sum()
        row = []
        for mattes in (alone, steadied(alone)):
            alphas = np.array([each.alpha for each in mattes])[1:]
            changes = alphas[1:] - np.roll(alphas[:-1], SUBJECT_STEP, 2)
            row += [
                np.abs(each).sum() / len(each) / outline for each in (changes, alphas - truth[1:])
            ]
        rows.append([folder.name, *row])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    table(["", "Flicker, frame by frame", "Error", "Flicker, steadied", "Error"], rows)
