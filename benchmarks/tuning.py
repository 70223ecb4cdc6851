"""Counting objects after learning from a few labelled images, on the rest of their set."""

from pathlib import Path

import numpy as np

import segment
from benchmarks.tools import arguments, table, timed
from segment.metrics import object_accuracy

EXAMPLES = {"monuseg": 3, "ecoli": 3, "emps": 5}  # the first so many teach


def measure(folder: Path) -> list[float]:
    paths, count = sorted((folder / "images").iterdir()), EXAMPLES[folder.name]
    images = [segment.read_image(path) for path in paths]
    truths = [segment.read_labels(folder / "labels" / f"{path.stem}.png")[0] for path in paths]
    model, seconds = timed(segment.learn, images[:count], truths[:count], task="objects")
    scores = [
        [
            object_accuracy(segment.ncut(image, **options).labels, truth)
            for options in ({"recipe": "objects"}, {"model": model})
        ]
        for image, truth in zip(images[count:], truths[count:], strict=True)
    ]
    return [count, len(scores), *np.mean(scores, axis=0), model.score.after, seconds]


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    options = parser.parse_args()
    rows = [[name, *measure(options.data / "objects" / name)] for name in options.sets]
    table(["", "Taught", "Scored", "Before", "After", "Its own held-out score", "Seconds"], rows)
