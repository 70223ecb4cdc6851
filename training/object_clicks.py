"""Fits the coefficients in `segment/objects/clicks.py`, and prints them.

Run it as `python -m training.object_clicks FOLDER...`, with images/ and labels/ in each folder.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

import segment
from segment.image.runs import Runs
from segment.image.zoom import zoomed
from segment.labels.base import ArrayLabels
from segment.objects.clicks import Click, ray_features, usual_diameter

IMAGES, CLICKS, CELLS = 34, 24, 400  # from each folder, in each image, and for each click
MISSED_WEIGHT = 2  # of a click on an object that the recipe missed, which is the real use


def examples(path: Path, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
    """For clicks near the middles of an image's true objects: features, answers and weights."""
    image = segment.read_image(path)
    truth = segment.read_labels(next((path.parents[1] / "labels").glob(f"{path.stem}.*")))[0]
    found = segment.ncut(image, recipe="objects").labels
    builder = segment.Objects().fitted_to(image)
    areas = np.bincount(found.ravel())[1:]
    diameter = usual_diameter(areas, image.steps) if len(areas) else builder.scale.diameter
    for label in rng.permutation(np.unique(truth)[1:])[:CLICKS]:
        inside = truth == label
        depth = ndimage.distance_transform_edt(inside)
        point = rng.choice(np.argwhere(depth >= 0.7 * depth.max()))
        is_covered = 2 * np.bincount(found[inside], minlength=len(areas) + 1)[1:] > areas
        cleared = [found[tuple(point)], *(1 + np.flatnonzero(is_covered))]
        others = ArrayLabels(Runs.of(found * ~np.isin(found, cleared)))
        click = Click.at(image, others, point, diameter)
        features, is_near, zooms = ray_features(click, builder)
        answers = zoomed(inside[click.window], zooms.tolist())[is_near] > 0.5
        is_free = zoomed(click.is_free, zooms.tolist())[is_near] > 0.5
        cells = rng.choice(np.flatnonzero(is_free), CELLS)
        weight = 1 if found[tuple(point)] else MISSED_WEIGHT
        yield features[cells], answers[cells], np.full(CELLS, weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    rng = np.random.default_rng(0)
    found = [
        each
        for folder in parser.parse_args().folders
        for path in rng.permutation(np.array(sorted((folder / "images").iterdir())))[:IMAGES]
        for each in examples(path, rng)
    ]
    model = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
    model.fit(*map(np.concatenate, zip(*found, strict=True)))
    print(model.coef_[0].astype(float).round(2).tolist())


if __name__ == "__main__":
    main()
