"""How often one click adds an object that fits, where the result has none."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

import segment
from benchmarks.tools import arguments, table
from segment.editing import edited
from segment.image.runs import Runs
from segment.selection import Repaint

Array = np.ndarray

REPORT_SETS = ("dsb2018/test", "monuseg", "ihc", "nuclei", "nuclei-3d")
GOOD = 0.5  # intersection over union


def pairs(data: Path, name: str) -> Iterator[tuple[Path, Path]]:
    """Each image of a set, and its true labels."""
    if name.startswith("nuclei"):
        axes = 3 if name.endswith("3d") else 2
        yield data / f"nuclei/img{axes}d.tif", data / f"nuclei/mask{axes}d.tif"
        return
    for path in sorted((data / "objects" / name / "images").iterdir()):
        yield path, next((path.parents[1] / "labels").glob(f"{path.stem}.*"))


def centre(inside: Array) -> tuple[int, ...]:
    """The object's pixel that is nearest to its centroid."""
    points = np.argwhere(inside)
    return tuple(points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()].tolist())


def click(result: segment.Segmentation, inside: Array) -> tuple[float, bool]:
    """Remove what the result has of a true object, and click its centre through `correct`.

    Returns the new object's IoU, and whether every other object kept its pixels.
    """
    point, areas = centre(inside), np.bincount(result.labels.ravel())
    is_within = 2 * np.bincount(result.labels[inside], minlength=len(areas)) > areas
    if found := {*np.flatnonzero(is_within).tolist(), int(result.labels[point])} - {0}:
        result = result.remove(*found)
    strokes = np.zeros(inside.shape, np.int32)
    strokes[point] = label = max(len(areas), 256)
    after = result.correct(strokes).labels
    added, others = after == label, result.labels > 0
    iou = np.count_nonzero(added & inside) / np.count_nonzero(added | inside)
    return iou, np.array_equal(after[others], result.labels[others])


def measure(data: Path, name: str, options: Namespace) -> list[object]:
    """A set's row. "Missed" objects have their centre on the recipe's own background."""
    rng, drawn, missed = np.random.default_rng(0), [], []
    for image, labels in list(pairs(data, name))[: options.images]:
        result = segment.ncut(image, recipe="objects")
        truth = segment.read_labels(labels)[0].reshape(result.labels.shape)
        boxes = {at + 1: box for at, box in enumerate(ndimage.find_objects(truth)) if box}
        order = rng.permutation(list(boxes)).tolist()
        start = result
        if options.among == "truth":
            start = segment.Segmentation(edited(result._state, Repaint(Runs.of(truth))))
        drawn += [click(start, truth == each) for each in order[: options.objects]]
        unseen = [
            each
            for each in order
            if not result.labels[boxes[each]][centre(truth[boxes[each]] == each)]
        ]
        missed += [click(start, truth == each) for each in unseen[: options.objects]]
    cells: list[object] = [name]
    for clicks in (drawn, missed):
        ious = np.array([iou for iou, _ in clicks])
        cells += [len(ious), f"{np.mean(ious >= GOOD):.1%}" if clicks else ""]
    return [*cells, sum(not is_spared for _, is_spared in drawn + missed)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=REPORT_SETS)
    parser.add_argument("--objects", type=int, default=60, help="the most to draw from an image")
    parser.add_argument("--images", type=int, help="the most to take from a set")
    parser.add_argument(
        "--among", choices=("recipe", "truth"), default="recipe", help="whose the other objects are"
    )
    options = parser.parse_args()
    headings = ["Removed", "IoU ≥ 0.5", "Missed by the recipe", "IoU ≥ 0.5", "Took from another"]
    rows = [measure(options.data, name, options) for name in options.sets]
    table(["One click", *headings], rows)


if __name__ == "__main__":
    main()
