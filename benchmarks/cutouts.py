"""Cut-outs with no help and by number of clicks, beside SAM 2.1; soft edges; a large photo."""

import itertools
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import segment
from benchmarks.tools import arguments, in_process, table, timed
from segment.cutout.confidence import DOUBTFUL

Array = np.ndarray
Points = list[tuple[int, int]]
Cut = Callable[..., Array]  # of the points inside, those outside, and a box

TUNED_ON = {"subjects": 40, "people": 16}  # the first photos of each set
GOOD, POOR = 0.85, 0.8  # in IoU
NEAR = 15  # pixels from the true outline, within which alpha is scored


def iou(mask: Array, truth: Array) -> float:
    return np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth)


def clicked(
    cut: Cut, mask: Array, truth: Array, count: int
) -> tuple[list[Array], Points, Points, float]:
    """Clicks at the deepest point of the largest error: the masks, the points, a click's time."""
    points: tuple[Points, Points] = [], []
    masks, seconds = [], []
    for _ in range(count):
        depths = [
            ndimage.distance_transform_edt(np.pad(error, 1))[1:-1, 1:-1]
            for error in (truth & ~mask, mask & ~truth)
        ]
        if max(each.max() for each in depths):
            side = int(depths[1].max() > depths[0].max())
            points[side].append(np.unravel_index(depths[side].argmax(), truth.shape))
        mask, took = timed(cut, *points, None)
        masks.append(mask)
        seconds.append(took)
    return masks, *points, float(np.median(seconds))


def ours(recipe: str, photo: Array) -> Cut:
    result = segment.ncut(photo, recipe=recipe)
    return lambda inside, outside, box: result.cutout(inside, outside, box).mask


def sam(photo: Array) -> Cut:
    """At its best: the surest of three masks for a lone click, and then its last as a hint."""
    from training.sam import Prompter

    prompter, last = Prompter(photo), []

    def cut(inside: Points, outside: Points, box: tuple[int, ...] | None) -> Array:
        points, sides = [*inside, *outside], [1] * len(inside) + [0] * len(outside)
        if box:  # which SAM 2 takes as two points of their own kinds
            points, sides = [box[:2], box[2:]], [2, 3]
        hint = last[-1] if len(points) > 1 and not box else None
        logits, quality = prompter.ask(
            np.array([points]), np.array([sides]), len(points) == 1, hint
        )
        last.append(logits[quality.argmax()])
        return last[-1] > 0

    return cut


def photos_of(data: Path, name: str) -> list[tuple[Array, Array]]:
    """Each photo of a set that nothing was tuned on, in RGB, with its true mask."""
    pairs = []
    for path in sorted((data / name / "images").iterdir())[TUNED_ON[name] :]:
        pixels = segment.read_image(path).pixels
        truth = segment.read_labels(data / name / "labels" / f"{path.stem}.png")[0] > 0
        pairs.append((np.broadcast_to(pixels, (*pixels.shape[:2], 3)), truth))
    return pairs


def without_help(data: Path) -> None:
    """With no help, and how many of the poor cut-outs `confidence` finds."""
    rows = []
    for recipe, name in itertools.product(("deep", "photo"), TUNED_ON):
        found = []
        for photo, truth in photos_of(data, name):
            cut = segment.ncut(photo, recipe=recipe).cutout()
            found.append((cut.confidence, iou(cut.mask, truth)))
        confidence, scores = np.transpose(sorted(found))
        is_poor, is_named = scores < POOR, confidence < DOUBTFUL
        least_sure = is_poor[: round(len(found) / 5)]
        counts = [int(each.sum()) for each in (is_poor, least_sure, is_named, is_named & is_poor)]
        rows.append(
            [f"{recipe}, {len(found)} {name}", scores.mean(), np.mean(scores >= GOOD), *counts]
        )
    headings = [f"Under {POOR}", "Of those, in the least sure fifth", "Doubtful", "And poor"]
    table(["No help", "IoU", f"Share at {GOOD}", *headings], rows)


def subjects(data: Path, with_sam: bool) -> None:
    photos = photos_of(data, "subjects")
    methods = {name: partial(ours, name) for name in ("deep", "photo")} | (
        {"SAM 2.1 tiny": sam} if with_sam else {}
    )
    rows = []
    for name, prepare in methods.items():
        found = []
        for photo, truth in [photos[0], *photos]:  # the first warms up
            rows_, columns = ndimage.find_objects(truth.view(np.uint8))[0]
            cut, took = timed(prepare, photo)
            boxed, first = timed(
                cut, [], [], (rows_.start, columns.start, rows_.stop, columns.stop)
            )
            masks, *_, each = clicked(cut, np.zeros_like(truth), truth, 5)
            scores = [iou(mask, truth) for mask in (*masks[::2], boxed)]
            unaided = [np.nan] * 4
            if prepare is not sam:
                alone = cut([], [], None)
                unaided = [
                    iou(mask, truth) for mask in (alone, *clicked(cut, alone, truth, 5)[0][::2])
                ]
            found.append([unaided[0], *scores, *unaided[1:], took + first, each])
        rows.append([name, *np.mean(found[1:], axis=0)])
    headings = [
        "No help",
        "1 click",
        "3",
        "5",
        "Box",
        "1 correction",
        "3",
        "5",
        "Seconds to a mask",
        "A click",
    ]
    table([f"IoU on {len(photos)} photos", *headings], rows)


def mattes(data: Path) -> None:
    rows = []
    for recipe in ("deep", "photo"):
        errors = []
        for path in sorted((data / "mattes/images").iterdir()):
            truth = segment.read_image(data / "mattes/alpha" / path.name).pixels[..., 0] / 255
            inside, result = truth > 0.5, segment.ncut(path, recipe=recipe)
            near = (
                ndimage.distance_transform_edt(inside) + ndimage.distance_transform_edt(~inside)
                <= NEAR
            )
            alone = result.cutout()
            points = clicked(
                lambda *hints, own=result: own.cutout(*hints).mask, alone.mask, inside, 5
            )[1:3]
            errors.append(
                [
                    [np.abs(each - truth)[near].mean() for each in (cut.alpha, cut.mask)]
                    for cut in (alone, result.cutout(*points))
                ]
            )
        rows += [
            [
                f"{recipe}, {hints}",
                soft.mean(),
                hard.mean(),
                soft.sum() / hard.sum(),
                np.median(soft / hard),
            ]
            for hints, (soft, hard) in zip(
                ("no help", "5 clicks"), np.moveaxis(errors, 0, -1), strict=True
            )
        ]
    table(["Error near the outline", "Alpha", "Hard mask", "Ratio", "Median photo's"], rows)


def large(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = "-m", "segment", "cutout", data / "formats/Nikon_D90.jpg", "-o", folder, "--recipe"
        table(
            ["A 12-megapixel JPEG", "Seconds", "Peak GB"],
            [[name, *in_process(*words, name)[:2]] for name in ("deep", "photo")],
        )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--without-sam", action="store_true")
    options = parser.parse_args()
    without_help(options.data)
    subjects(options.data, not options.without_sam)
    mattes(options.data)
    large(options.data)
