"""Object cut-outs from people's strokes, beside scikit-image's random walker at its best β.

Then land cover from strokes on a Landsat scene, beside each pixel's nearest marked neighbours.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage
from skimage.segmentation import random_walker
from sklearn.neighbors import KNeighborsClassifier

import segment
from benchmarks.tools import arguments, load, table, timed

OBJECT, IGNORED = 255, 128
BETAS = (130, 400, 1200, 4000, 12_000)


def object_iou(labels: np.ndarray, truth: np.ndarray) -> float:
    ours, theirs = (labels == 1)[truth != IGNORED], (truth == OBJECT)[truth != IGNORED]
    return float((ours & theirs).sum() / (ours | theirs).sum())


def land_cover(bands: np.ndarray) -> np.ndarray:
    """Water (1), vegetation (2) and built-up land (3) where spectral indices are clear, else 0."""
    _, green, red, near, short, _ = np.moveaxis(bands.astype(float), -1, 0)
    is_water = (green - near) / (green + near) > 0.4
    greenness = (near - red) / (near + red)
    return np.select([is_water, greenness > 0.2, (greenness < -0.05) & (short > near)], [1, 2, 3])


def one_stroke_each(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stroke of 3 by 25 pixels for each class, at a random place where it is nearly pure."""
    strokes = np.zeros_like(truth)
    for label in (1, 2, 3):
        purity = ndimage.uniform_filter((truth == label) * 1.0, (3, 25), mode="constant")
        y, x = rng.choice(np.argwhere(purity > 0.9))
        strokes[y - 1 : y + 2, x - 12 : x + 13] = label
    return strokes


def scene(data: Path) -> None:
    image = segment.read_image(data / "formats" / "L7_ETMs.tif")
    truth, rng = land_cover(image.pixels), np.random.default_rng(0)
    result = segment.ncut(image, recipe="intensity")
    shares = []
    for _ in range(10):
        strokes = one_stroke_each(truth, rng)
        peer = KNeighborsClassifier().fit(image.pixels[strokes > 0], strokes[strokes > 0])
        found = [
            result.recut(scribbles=strokes).labels,
            peer.predict(image.pixels.reshape(truth.size, -1)).reshape(truth.shape),
        ]
        shares.append(
            [[np.mean(own[truth == kind] == kind) for kind in (1, 2, 3)] for own in found]
        )
    ours, theirs = np.mean(shares, axis=0)
    rows = [["Scribbles", *ours], ["Five nearest neighbours", *theirs]]
    table(["Share right, over 10 sets of strokes", "Water", "Vegetation", "Built-up"], rows)


def photos(data: Path) -> None:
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


def main() -> None:
    data = arguments(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    photos(data)
    scene(data)


if __name__ == "__main__":
    main()
