"""Counting objects with no arguments, beside two watersheds; routing; and growth with size."""

import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import gaussian, threshold_otsu
from skimage.segmentation import watershed

import segment
from benchmarks.tools import arguments, table, timed, val_paths
from segment._runtime.arrays import sigmoid
from segment.image.source import Image
from segment.metrics.objects import object_accuracies
from segment.objects.basins import SPECK, full_size, heights
from segment.objects.counting import LEAST_CERTAINTY
from segment.recipes import default_recipe

Array = np.ndarray

# Each set's folder, and the images that the shipped weights never saw.
SETS = {
    "dsb2018/test": ("*",),
    "kromp": ("*[048].png",),
    "bbbc050": ("Emb04_*", "Emb07_*", "Emb10_*"),
    "emps": ("*",),
}
EMBRYO_SPACING = (2.2, 1, 1)
PEAK_SPACINGS, SEED_HEIGHTS = (5, 10, 20, 40), (0.3, 0.4, 0.5, 0.6, 0.7)


def otsu_watershed(image: Image, peak_spacing: int) -> Array:
    smooth = gaussian(image.pixels.mean(axis=-1), 1)
    inside = smooth > threshold_otsu(smooth)
    inside = ~inside if inside.mean() > 0.5 else inside
    depth = ndimage.distance_transform_edt(inside, image.steps)
    peaks = peak_local_max(depth, peak_spacing, exclude_border=False)
    seeds = np.zeros(inside.shape, int)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-depth, seeds, mask=inside)


def seeded_watersheds(image: Image) -> Iterator[Array]:
    """On the network's own maps, with the same rules for specks and doubtful objects."""
    scale = segment.Objects().fitted_to(image).scale
    maps, zooms = scale.maps(image, segment.Objects().network)
    height, axes = heights(maps), len(zooms)
    width = scale.width(image.steps)
    usual_area = (width / 2) ** axes * np.pi * (2 * axes - 2) / axes
    for level in SEED_HEIGHTS:
        seeds = ndimage.label(height > level)[0]
        seeds[np.bincount(seeds.ravel())[seeds] < 3] = 0
        labels = watershed(-height, seeds, mask=height > 0)
        area = np.bincount(labels.ravel())
        certainty = np.bincount(labels.ravel(), sigmoid(maps.foreground).ravel())
        labels *= ((area > SPECK * usual_area) & (certainty > LEAST_CERTAINTY * area))[labels]
        yield full_size(labels - 1, maps, zooms, image) + 1


def scores(labels: Array, truth: Array) -> list[float]:
    found = object_accuracies(labels, truth)
    return [found[0], found.mean()]


def pair(values: Array) -> str:
    return f"{values[0]:.3f} / {values[1]:.3f}"


def accuracy(data: Path) -> None:
    rows = []
    for name, patterns in SETS.items():
        found, seconds, routed = [], [], []
        paths = sorted(
            path for each in patterns for path in (data / "objects" / name / "images").glob(each)
        )
        for path in [paths[0], *paths]:  # the first warms up
            image = segment.read_image(path, spacing=EMBRYO_SPACING if "Emb" in path.name else None)
            truth = segment.read_labels(path.parents[1] / "labels" / path.name)[0]
            default = segment.ncut(image)
            labels, took = timed(lambda each: segment.ncut(each, recipe="objects").labels, image)
            peers, times = zip(
                *(timed(otsu_watershed, image, each) for each in PEAK_SPACINGS), strict=True
            )
            maps = [default.labels, labels, *peers, *seeded_watersheds(image)]
            found.append([scores(each, truth) for each in maps])
            seconds.append([took, *times])
            routed.append(default.recipe.name == "objects")
        default, ours, *others = np.mean(found[1:], axis=0)
        otsu, seeded = np.split(np.array(others), [len(PEAK_SPACINGS)])
        took, *times = np.mean(seconds[1:], axis=0)
        best = otsu[:, 0].argmax()
        cells = map(pair, (default, ours, seeded[seeded[:, 0].argmax()], otsu[best]))
        rows.append([name, f"{sum(routed[1:])} of {len(paths)}", *cells, took, took / times[best]])
    headings = ["Routed", "No arguments", "objects", "Watershed on its maps", "Otsu + watershed"]
    table(["Accuracy / 0.5–0.95", *headings, "Seconds", "× Otsu's time"], rows)
    photos = [default_recipe(segment.read_image(path), True).name for path in val_paths(data)]
    print(f"{photos.count('objects')} of {len(photos)} BSDS val photos go to objects\n")


def growth(data: Path) -> None:
    path = sorted((data / "objects/dsb2018/test/images").iterdir())[0]
    tile, rows = segment.read_image(path).pixels[:256, :256, 0], []
    for copies in ((2, 2), (4, 4), (10, 16)):
        image = np.tile(tile, copies)
        runs = [timed(segment.ncut, image, recipe="objects") for _ in range(3)]
        tracemalloc.start()
        segment.ncut(image, recipe="objects")
        peak = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        rows.append([image.size / 1e6, runs[0][0].n_segments, min(took for _, took in runs), peak])
    table(
        ["Megapixels", "Objects", "Seconds", "Peak GB"],
        [*rows[1:], np.divide(rows[2], rows[1]).tolist()],
    )


if __name__ == "__main__":
    folder = arguments(__doc__).parse_args().data
    accuracy(folder)
    growth(folder)
