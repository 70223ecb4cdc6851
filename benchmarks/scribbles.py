"""Object cut-outs from people's strokes, beside scikit-image's random walker at its best β."""

import warnings
from functools import partial

import numpy as np
import PIL.Image
from skimage.segmentation import random_walker

import segment
from benchmarks.tools import arguments, load, table, timed

OBJECT, IGNORED = 255, 128
BETAS = (130, 400, 1200, 4000, 12_000)


def object_iou(labels: np.ndarray, truth: np.ndarray) -> float:
    ours, theirs = (labels == 1)[truth != IGNORED], (truth == OBJECT)[truth != IGNORED]
    return float((ours & theirs).sum() / (ours | theirs).sum())


def main() -> None:
    data = arguments(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    cases = []
    for path in sorted((data / "scribbles" / "strokes").iterdir()):
        photo = next((data / "bsds500" / "images").glob(f"*/{path.stem}.jpg"))
        truth = np.asarray(PIL.Image.open(data / "scribbles" / "truth" / path.name).convert("L"))
        cases.append((load(photo), load(path), truth))
    rows = []
    for name in ["photo", "deep", "intensity", "shi-malik"]:
        found = []
        for photo, strokes, truth in [cases[0], *cases]:  # the first warms up
            result, took = timed(segment.ncut, photo, recipe=name, scribbles=strokes)
            again = timed(result.recut, scribbles=strokes[::-1])[1]
            found.append([object_iou(result.labels, truth), took, again])
        score, took, again = np.mean(found[1:], axis=0)
        rows.append([name, score, took, f"{again / took:.0%}"])
    for beta in BETAS:
        walk = partial(random_walker, beta=beta, mode="bf", channel_axis=-1)
        runs = [timed(walk, photo, strokes) for photo, strokes, _ in cases]
        scores = [object_iou(run[0], case[2]) for run, case in zip(runs, cases, strict=True)]
        rows.append(
            [f"random_walker, β = {beta}", np.mean(scores), np.mean([run[1] for run in runs]), ""]
        )
    table([f"{len(cases)} photos", "Mean object IoU", "Seconds", "New strokes"], rows)


if __name__ == "__main__":
    main()
