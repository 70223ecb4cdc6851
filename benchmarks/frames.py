"""Time-lapses: regions in slow pans, memory with length, following an object, and flicker."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import tifffile

import segment
from benchmarks import following
from benchmarks.tools import arguments, command_cost, in_process, load, table, timed
from segment.metrics import covering
from segment.scale.tracks import by_overlap

FRAMES, STEP = 24, 3
PARTS = ("pans", "memory", "clips", "flicker")


def panned(values: np.ndarray) -> np.ndarray:
    width = values.shape[1] - STEP * (FRAMES - 1)
    return np.array([values[:, STEP * frame : STEP * frame + width] for frame in range(FRAMES)])


def kept(labels: np.ndarray) -> np.ndarray:
    """For each step, the share of the scene's points in both frames that keep their label."""
    return np.mean(labels[1:, :, :-STEP] == labels[:-1, :, STEP:], axis=(1, 2))


def best_renamed(labels: np.ndarray) -> np.ndarray:
    """Frames that were cut alone, each numbered to agree with the last as well as it can."""
    labels = labels.copy()
    for last, own in pairwise(labels):
        shared = own[:, :-STEP]
        own[:] = np.append(0, by_overlap(shared, own.max(), last[:, STEP:], shared > 0))[own]
        own[own == 0] = last.max() + 1
    return labels


def pans(paths: list[Path], recipe: str, count: int | None) -> list[list[object]]:
    found = []
    for path in paths:
        frames = panned(load(path))
        truth = path.parents[2] / "groundTruth" / path.parent.name / f"{path.stem}.mat"
        people = np.array([panned(each) for each in segment.read_labels(truth)]).swapaxes(0, 1)
        linked, took = timed(
            lambda each: segment.ncut(each, count, recipe=recipe, frames=True).labels, frames
        )
        alone, took_alone = timed(
            lambda each: np.array([segment.ncut(one, count, recipe=recipe).labels for one in each]),
            frames,
        )
        found.append(
            [
                [*kept(steady), np.mean(list(map(covering, labels, people))), seconds / FRAMES]
                for labels, steady, seconds in (
                    (linked, linked, took),
                    (alone, best_renamed(alone), took_alone),
                )
            ]
        )
    return [
        [
            f"{recipe}, k = {count}, {name}",
            shares.mean(),
            shares.mean(axis=1).min(),
            np.mean(shares >= 0.95),
            shares.min(),
            *rest.mean(axis=0),
        ]
        for name, values in zip(("linked", "alone"), np.swapaxes(found, 0, 1), strict=True)
        for shares, rest in [np.split(values, [FRAMES - 1], axis=1)]
    ]


def growth(path: Path) -> None:
    rows, frames = [], panned(load(path))[:, :240, :240]
    with tempfile.TemporaryDirectory() as folder:
        for count in (48, 480):
            order = np.resize([*range(FRAMES), *reversed(range(FRAMES))], count)
            tifffile.imwrite(
                file := Path(folder, f"{count}.tif"),
                frames[order],
                imagej=True,
                metadata={"axes": "TYXS"},
            )
            rows.append([count, "regions", *command_cost(file, "--export", "csv", "-o", folder)])
            words = "cutout", file, "--recipe", "photo", "--inside", "120,120", "-o", folder
            rows.append([count, "cut-out", *in_process("-m", "segment", *words)[:2]])
    table(["Frames", "Job", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--split", default="val")
    parser.add_argument("--photos", type=int, default=10)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sam", nargs="+", default=(), metavar="CLIP", help="run SAM 2.1 on these")
    options = parser.parse_args()
    photos = sorted((options.data / "bsds500/images" / options.split).glob("*.jpg"))
    photos = photos[: options.photos]
    headings = [
        "",
        "Kept",
        "On the worst pan",
        "Steps at 95 %",
        "Worst step",
        "Covering",
        "Seconds a frame",
    ]
    clips = sorted((options.data / "clips").iterdir())
    if "pans" in options.parts:
        table(headings, [row for count in (None, 6) for row in pans(photos, "photo", count)])
    if "memory" in options.parts:
        growth(photos[0])
    if "clips" in options.parts:
        following.accuracy(clips, options.sam)
    if "flicker" in options.parts:
        following.flicker(clips[following.TUNING :])
