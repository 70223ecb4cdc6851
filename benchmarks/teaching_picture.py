"""Redraws the README's picture of teaching, from Humans in the Loop's Dubai set (CC0)."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.patches import Patch

import segment
from benchmarks.classes import read_cases
from benchmarks.tools import arguments

PICTURE = Path(__file__).parents[1] / "images" / "readme" / "teaching.jpg"
NAMES = ("building", "land", "road", "vegetation", "water")
COLOURS = np.array(
    [[0, 0, 0], [220, 50, 60], [225, 195, 140], [255, 255, 255], [60, 170, 70], [40, 110, 220]]
)
SIDE = 500


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "classes" / "aerial"
    examples, others = read_cases(folder / "examples"), read_cases(folder / "test")[1::3]
    model = segment.learn([case.image for case in examples], [case.truth for case in examples])
    maps = [case.truth for case in examples]
    maps += [segment.ncut(case.image, model=model).class_map() for case in others]

    figure = pyplot.figure(figsize=(12, 4.7), layout="constrained")
    titles = ("Three labelled images teach it", "and it labels the rest")
    columns = []
    for half, title in zip(figure.subfigures(1, 2, wspace=0.04), titles, strict=True):
        half.suptitle(title, fontsize=14)
        columns += list(half.subplots(2, 3).T)
    for column, case, classes in zip(columns, examples + others, maps, strict=True):
        for ax, picture in zip(column, (case.image.pixels, COLOURS[classes]), strict=True):
            ax.imshow(picture[:SIDE, :SIDE])
            ax.set(xticks=[], yticks=[])
    swatches = [Patch(facecolor=colour / 255, edgecolor="grey") for colour in COLOURS[1:]]
    figure.legend(swatches, NAMES, loc="outside lower center", ncols=len(NAMES), frameon=False)
    figure.savefig(PICTURE, dpi=110, pil_kwargs={"quality": 82})


if __name__ == "__main__":
    main()
