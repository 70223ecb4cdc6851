"""Object cut-outs from people's strokes, beside scikit-image's random walker."""

import warnings
from importlib.util import find_spec

import numpy as np
import PIL.Image
from skimage.segmentation import random_walker

import segment
from benchmarks.tools import arguments, load, table, timed

OBJECT, IGNORED = 255, 128


def object_iou(labels: np.ndarray, truth: np.ndarray) -> float:
    ours, theirs = (labels == 1)[truth != IGNORED], (truth == OBJECT)[truth != IGNORED]
    return float((ours & theirs).sum() / (ours | theirs).sum())


def main() -> None:
    data = arguments(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    cases, unseen = [], []
    for path in sorted((data / "scribbles" / "strokes").iterdir()):
        photo = next((data / "bsds500" / "images").glob(f"*/{path.stem}.jpg"))
        truth = np.asarray(PIL.Image.open(data / "scribbles" / "truth" / path.name).convert("L"))
        cases.append((load(photo), load(path), truth))
        unseen.append(photo.parent.name != "train")
    rows = []
    for name in [
        "photo",
        *["deep"] * bool(find_spec("transformers")),
        "intensity",
        "shi-malik",
        "random_walker",
    ]:
        scores, first, again = [], [], []
        for photo, strokes, truth in [cases[0], *cases]:  # the first warms up
            if name == "random_walker":
                labels, took = timed(random_walker, photo, strokes, mode="cg_mg", channel_axis=-1)
            else:
                result, took = timed(segment.ncut, photo, recipe=name, scribbles=strokes)
                labels = result.labels
                again.append(timed(result.recut, scribbles=strokes[::-1])[1])
            scores.append(object_iou(labels, truth))
            first.append(took)
        rows.append(
            [
                name,
                np.mean(scores[1:]),
                np.mean(np.array(scores[1:])[unseen]),
                np.mean(first[1:]),
                f"{sum(again[1:]) / sum(first[1:]):.0%}" if again else "",
            ]
        )
    table(
        [
            "Mean object IoU",
            f"All {len(cases)}",
            f"The {sum(unseen)} outside the train split",
            "Seconds",
            "New strokes",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
