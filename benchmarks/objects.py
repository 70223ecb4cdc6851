"""Counting objects with no arguments, beside two watersheds; routing; and growth with size."""

import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage, stats
from skimage.feature import peak_local_max
from skimage.filters import gaussian, threshold_otsu
from skimage.segmentation import watershed

import segment
from benchmarks.tools import arguments, table, timed, val_paths
from segment._runtime.arrays import sigmoid
from segment.image.source import Image
from segment.metrics.objects import object_accuracies
from segment.objects.basins import full_size, heights
from segment.objects.confidence import DOUBTFUL
from segment.objects.counting import is_object
from segment.objects.survey import survey_field
from segment.recipes import default_recipe

Array = np.ndarray

# Each set's folder, and the images that the shipped weights never saw.
SETS = {
    "dsb2018/test": ("*",),
    "kromp": ("*[048].png",),
    "bbbc050": ("Emb04_*", "Emb07_*", "Emb10_*"),
    "emps": ("*",),
    "monuseg": ("*",),
    "ihc": ("*",),
    "ecoli": ("*",),
    "usiigaci": ("set4*",),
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
        labels *= is_object(area / usual_area, certainty / area.clip(1))[labels]
        yield full_size(labels - 1, maps, zooms, image) + 1


def scores(labels: Array, truth: Array) -> list[float]:
    found = object_accuracies(labels, truth)
    return [found[0], found.mean()]


def pair(values: Array) -> str:
    return f"{values[0]:.3f} / {values[1]:.3f}"


def confidence(expected: Array, found: Array) -> None:
    """Print how well the counts' confidence foretells their accuracy."""
    groups = {"Doubtful": expected < DOUBTFUL, "Others": expected >= DOUBTFUL}
    rows = [
        [name, int(chosen.sum()), found[chosen].mean(), np.mean(found[chosen] < 0.5)]
        for name, chosen in groups.items()
    ]
    table(["Confidence", "Images", "Accuracy", "Share under 0.5"], rows)
    print(f"Rank correlation with accuracy: {stats.spearmanr(expected, found)[0]:.2f}\n")


def accuracy(data: Path) -> None:
    rows, trials = [], []
    for name, patterns in SETS.items():
        found, seconds, evidence = [], [], []
        paths = sorted(
            path for each in patterns for path in (data / "objects" / name / "images").glob(each)
        )
        for path in [paths[0], *paths]:  # the first warms up
            image = segment.read_image(path, spacing=EMBRYO_SPACING if "Emb" in path.name else None)
            truth = segment.read_labels(next((path.parents[1] / "labels").glob(f"{path.stem}.*")))[
                0
            ]
            default = segment.ncut(image)
            labels, took = timed(lambda each: segment.ncut(each, recipe="objects").labels, image)
            peers, times = zip(
                *(timed(otsu_watershed, image, each) for each in PEAK_SPACINGS), strict=True
            )
            maps = [default.labels, labels, *peers, *seeded_watersheds(image)]
            found.append([scores(each, truth) for each in maps])
            seconds.append([took, *times])
            evidence.append(survey_field(image).evidence)
            trials.append([segment.Objects().build(image).confidence, found[-1][1][0]])
        del trials[-len(paths) - 1], evidence[0]
        default, ours, *others = np.mean(found[1:], axis=0)
        otsu, seeded = np.split(np.array(others), [len(PEAK_SPACINGS)])
        took, *times = np.mean(seconds[1:], axis=0)
        best = otsu[:, 0].argmax()
        cells = map(pair, (default, ours, seeded[seeded[:, 0].argmax()], otsu[best]))
        routed = f"{np.count_nonzero(np.greater(evidence, 0))} of {len(paths)}"
        rows.append([name, routed, np.mean(evidence), *cells, took, took / times[best]])
    methods = ["One by one", "objects", "Watershed on its maps", "Otsu + watershed"]
    headings = ["Accuracy / 0.5–0.95", "Routed", "Mean evidence", *methods]
    table([*headings, "Seconds", "× Otsu's time"], rows)
    confidence(*np.transpose(trials))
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
