"""Classes learned from three examples, beside ilastik's way and Convpaint's.

Each peer's figure is that of its best settings on the scored images themselves. Ours are fixed.
"""

import itertools
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import segment
from benchmarks.tools import arguments, load, table
from segment.graph.image_graph import ImageGraph
from segment.image.source import Image
from segment.image.view import view_of
from segment.learning.classes import (
    FeatureCache,
    fit_classes,
    fitting,
    predict_classes,
    predict_object_classes,
)
from segment.learning.classes.grids import Grid
from segment.learning.classes.held_out import mean_iou
from segment.learning.examples import Example, Fit
from segment.models.dino import patch_features
from segment.models.hub import DEFAULT_MODEL
from segment.recipes import as_recipe

DABS, RADIUS, DRAWS = 5, 3, 3  # for each class in each example; and how many sets of them
SEEDS = 3  # of our fits to full labels, as chance moves a score by about 0.01
TIMED = 6  # of the test images
STRIDE = 4  # between scored pixels, for all methods
TREES, PEER_PIXELS = 100, 30_000
SIGMAS = ((0.5, 16), (1, 8))
PENALTIES = (0.1, 1, 10, 100)
BALANCES = (0, 0.25, 0.5, 0.75, 1)  # powers on the classes' sizes, from even odds to the true ones
SHUFFLES = 3  # each is dealt into threes, so that all images are corrected equally often
NAMED = 5
VOXEL = (2.2, 1, 1)


@dataclass(eq=False)
class Case:
    """An image, its true classes, and what each method computes from it once."""

    image: Image
    truth: np.ndarray

    @cached_property
    def scored(self) -> np.ndarray:
        return np.argwhere(self.truth[(np.s_[::STRIDE],) * self.truth.ndim]) * STRIDE

    @cached_property
    def graph(self) -> ImageGraph:
        return graph_of(self.image)

    @cached_property
    def patches(self) -> Grid:
        features = patch_features(view_of(self.image)[0], DEFAULT_MODEL)[:, :, -1].copy()
        return Grid(features, np.zeros(2, int), np.divide(self.truth.shape, features.shape[:2]))

    def filtered(self, sigmas: tuple[float, float]) -> np.ndarray:
        low, high = sigmas
        return multiscale_basic_features(
            self.image.pixels, sigma_min=low, sigma_max=high, channel_axis=-1, workers=1
        )


def graph_of(image: Image) -> ImageGraph:
    return as_recipe(None, image).graph.suited_to(image).build(image)


def read_cases(folder: Path) -> list[Case]:
    return [
        Case(segment.read_image(path), load(folder / "labels" / f"{path.stem}.png"))
        for path in sorted((folder / "images").iterdir())
    ]


def dabbed(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep the labels in a few random discs of each class."""
    rows, columns = np.indices(truth.shape, sparse=True)
    marks = np.zeros_like(truth)
    for number in np.unique(truth[truth > 0]):
        for y, x in rng.choice(np.argwhere(truth == number), DABS):
            marks[((rows - y) ** 2 + (columns - x) ** 2 <= RADIUS**2) & (truth == number)] = number
    return marks


def score(cases: Sequence[Case], found: np.ndarray) -> float:
    """The mean IoU of the classes found at the cases' scored pixels, pooled over the images."""
    truth = np.concatenate([case.truth[*case.scored.T] for case in cases])
    return mean_iou(truth, found, np.ones(len(truth)))


def our_fit(
    cases: Sequence[Case], marks: Sequence[np.ndarray], cache: FeatureCache, seed: int = 0
) -> Fit:
    examples = [Example(case.image, own) for case, own in zip(cases, marks, strict=True)]
    return fit_classes(examples, seed, cache=cache)


def ours(fit: Fit, cases: Sequence[Case], cache: FeatureCache) -> list[tuple[np.ndarray, float]]:
    """Each case's classes at its scored pixels, and its confidence."""
    found = [predict_classes(case.image, fit, case.graph, cache) for case in cases]
    return [
        (classes[*case.scored.T], sure) for case, (classes, sure) in zip(cases, found, strict=True)
    ]


def drawn(marks: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Draw a peer's pixels, rare classes more often. Returns them, their classes, and all sizes."""
    rng = np.random.default_rng(0)
    sizes = np.bincount(np.concatenate([own[own > 0] for own in marks]))
    rates = PEER_PIXELS / np.sqrt(sizes).sum() / np.sqrt(np.maximum(sizes, 1))
    points = [np.argwhere((own > 0) & (rng.random(own.shape) < rates[own])) for own in marks]
    classes = np.concatenate([own[*each.T] for own, each in zip(marks, points, strict=True)])
    return points, classes, sizes[sizes > 0]


def rebalanced(model: Any, rows: np.ndarray, seen: np.ndarray, sizes: np.ndarray) -> list[Any]:
    """A peer's classes at each of `BALANCES`, if it was fitted with the odds `seen`."""
    chances = model.predict_proba(rows) / seen
    return [model.classes_[(chances * sizes**power).argmax(axis=1)] for power in BALANCES]


def forests(
    examples: Sequence[Case], markings: Sequence[Sequence[np.ndarray]], tests: Sequence[Case]
) -> Iterator[tuple[Any, list[list[np.ndarray]]]]:
    """For each range of scales, the first marking's forest, and each marking's answers."""
    for sigmas in SIGMAS:
        rows = np.vstack([case.filtered(sigmas)[*case.scored.T] for case in tests])
        features = [case.filtered(sigmas) for case in examples]
        fitted, answers = [], []
        for points, classes, sizes in map(drawn, markings):
            marked = np.vstack([own[*each.T] for own, each in zip(features, points, strict=True)])
            fitted.append(RandomForestClassifier(TREES, random_state=0).fit(marked, classes))
            seen = np.unique(classes, return_counts=True)[1]
            answers.append(rebalanced(fitted[-1], rows, seen, sizes))
        yield fitted[0], answers


def probes(
    examples: Sequence[Case], marks: Sequence[np.ndarray], tests: Sequence[Case]
) -> list[np.ndarray]:
    """The answers of logistic regression on DINOv2's interpolated patches, at each setting."""
    rows = np.vstack([case.patches.at(case.scored) for case in tests])
    points, classes, sizes = drawn(marks)
    marked = np.vstack([case.patches.at(each) for case, each in zip(examples, points, strict=True)])
    answers = []
    for penalty in PENALTIES:
        model = LogisticRegression(C=penalty, class_weight="balanced", max_iter=300)
        answers += rebalanced(model.fit(marked, classes), rows, np.ones(len(sizes)), sizes)
    return answers


def seconds(function: Callable[[], Any]) -> float:
    """Processor time, so that neither side gains by its threads."""
    started = time.process_time()
    function()
    return time.process_time() - started


def markings_of(examples: Sequence[Case]) -> list[list[np.ndarray]]:
    """The examples' full labels, and then several sets of dabs."""
    rng = np.random.default_rng(0)
    dabs = [[dabbed(case.truth, rng) for case in examples] for _ in range(DRAWS)]
    return [[case.truth for case in examples], *dabs]


def our_scores(
    examples: Sequence[Case],
    markings: Sequence[Sequence[np.ndarray]],
    tests: Sequence[Case],
    cache: FeatureCache,
) -> tuple[Fit, list[str]]:
    """Our first fit, and our mean scores: with full labels and dabs, and then without DINOv2."""

    def mean_score(fits: Sequence[Fit]) -> str:
        found = (np.concatenate([own for own, _ in ours(fit, tests, cache)]) for fit in fits)
        return f"{np.mean([score(tests, each) for each in found]):.3f}"

    full = [our_fit(examples, markings[0], cache, seed) for seed in range(SEEDS)]
    dabs = [our_fit(examples, marks, cache) for marks in markings[1:]]
    with mock.patch.object(fitting, "load_transformer", side_effect=segment.InputError("is off")):
        without = [our_fit(examples, markings[0], cache, seed) for seed in range(SEEDS)]
    return full[0], [f"{mean_score(full)} / {mean_score(dabs)}", mean_score(without)]


def labelling_times(fit: Fit, forest: Any, tests: Sequence[Case]) -> list[float]:
    """Our mean seconds for an image, with its graph, and the forest's."""

    def times(case: Case) -> tuple[float, float]:
        return (
            seconds(lambda: predict_classes(case.image, fit, graph_of(case.image))),
            seconds(lambda: forest.predict(case.filtered(SIGMAS[0]).reshape(case.truth.size, -1))),
        )

    timed = np.linspace(0, len(tests) - 1, min(TIMED, len(tests))).round().astype(int)
    return np.mean([times(tests[index]) for index in timed], axis=0).tolist()


def compare(examples: Sequence[Case], tests: Sequence[Case]) -> tuple[list[str], list[float]]:
    """Return the scores with full labels and with dabs, and the seconds to fit and to label."""
    cache, markings = FeatureCache(2**32), markings_of(examples)

    def best(answers: Sequence[Sequence[np.ndarray]]) -> str:
        scores = np.array([[score(tests, found) for found in own] for own in answers])
        return f"{scores[0].max():.3f} / {scores[1:].mean(axis=0).max():.3f}"

    fit, own = our_scores(examples, markings, tests, cache)
    models, answers = zip(*forests(examples, markings, tests), strict=True)
    by_marking = [list(itertools.chain(*each)) for each in zip(*answers, strict=True)]
    scores = [best(by_marking), best([probes(examples, marks, tests) for marks in markings])]

    fitting_time = seconds(lambda: our_fit(examples, markings[0], cache))
    return [*scores, *own], [fitting_time, *labelling_times(fit, models[0], tests)]


def corrections(examples: Sequence[Case], tests: Sequence[Case]) -> list[Any]:
    """Score the folder after correcting three of its images, and learning again with them.

    Each cell has the score with the corrected images counted as right, and the model's own.
    """
    cache, rng = FeatureCache(2**32), np.random.default_rng(0)

    def after(chosen: Sequence[int]) -> tuple[list[float], list[float]]:
        taught = [*examples, *(tests[index] for index in chosen)]
        fit = our_fit(taught, [case.truth for case in taught], cache)
        found, confidences = map(list, zip(*ours(fit, tests, cache), strict=True))
        alone = score(tests, np.concatenate(found))
        for index in chosen:
            found[index] = tests[index].truth[*tests[index].scored.T]
        return [score(tests, np.concatenate(found)), alone], confidences

    before, confidences = after([])
    least_sure = after(np.argsort(confidences)[:3].tolist())[0]
    orders = [rng.permutation(len(tests))[: len(tests) // 3 * 3] for _ in range(SHUFFLES)]
    at_random = np.array([after(three)[0] for three in np.reshape(orders, (-1, 3)).tolist()])
    beaten = f"{np.count_nonzero(at_random[:, 0] < least_sure[0])} of {len(at_random)}"
    cells = (np.mean(at_random, axis=0), least_sure)
    return [before[0], *(f"{folder:.3f} / {alone:.3f}" for folder, alone in cells), beaten]


def named_objects(
    images: Sequence[Image], objects: Sequence[np.ndarray], kinds: Sequence[np.ndarray]
) -> list[float]:
    """The share of each of two kinds that is classed right, from `NAMED` of each.

    `kinds` has each object's kind at its label: 1, 2, or 0 if that is not clear.
    """
    rng, truth, shares = np.random.default_rng(0), np.concatenate(kinds), []
    ends = np.cumsum([len(each) for each in kinds])[:-1]
    for _ in range(DRAWS):
        names = np.zeros_like(truth)
        for kind in (1, 2):
            names[rng.choice(np.flatnonzero(truth == kind), NAMED, False)] = kind
        triples = zip(images, objects, np.split(names, ends), strict=True)
        fit = fit_classes([Example(image, own[at], objects=at) for image, at, own in triples])
        pairs = zip(images, objects, strict=True)
        found = np.concatenate([predict_object_classes(*pair, fit)[0] for pair in pairs])
        shares.append([np.mean(found[(truth == kind) & (names == 0)] == kind) for kind in (1, 2)])
    return list(np.mean(shares, axis=0))


def counted_objects(data: Path) -> None:
    """Nuclei that are clearly blue or brown; and cells by the well that they come from."""
    stained = read_cases(data / "objects" / "ihc")
    kinds = []
    for case in stained:
        warmth = case.image.pixels @ np.array([1.0, 0, -1])
        totals = ndimage.sum_labels(warmth, case.truth, np.arange(case.truth.max() + 1))
        means = totals / np.maximum(np.bincount(case.truth.ravel()), 1)
        kinds.append(np.append(0, np.select([means < -10, means > 10], [1, 2])[1:]))
    wells = [segment.read_image(path) for path in sorted((data / "channels" / "wells").iterdir())]
    nuclei = [segment.ncut(well.pixels[..., 1], recipe="objects").labels for well in wells]
    origins = [np.append(0, np.full(own.max(), kind)) for kind, own in enumerate(nuclei, 1)]
    images, objects = [case.image for case in stained], [case.truth for case in stained]
    rows = [
        ["ihc", *named_objects(images, objects, kinds)],
        ["wells", *named_objects(wells, nuclei, origins)],
    ]
    table([f"Share right, from {NAMED} of each", "Blue, or the first well", "The others"], rows)


def volumes(data: Path) -> None:
    """Nuclei and background in real stacks: three teach, and the last four are scored."""
    folder = data / "objects" / "bbbc050"
    cases = [
        Case(
            segment.read_image(path, spacing=VOXEL),
            1 + (segment.read_labels(folder / "labels" / path.name)[0] > 0),
        )
        for path in sorted((folder / "images").iterdir())
    ]
    examples, tests, cache = cases[:3], cases[-4:], FeatureCache(2**32)
    marks = [case.truth for case in examples]
    fit = our_fit(examples, marks, cache)
    models, answers = zip(*forests(examples, [marks], tests), strict=True)
    theirs = max(score(tests, found) for (own,) in answers for found in own)
    found = np.concatenate([own for own, _ in ours(fit, tests, cache)])
    row = ["bbbc050", theirs, score(tests, found), *labelling_times(fit, models[0], tests)]
    table(["Mean IoU", "Filters and a forest", "Ours", "Labelling, s", "The forest's, s"], [row])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", help="the folders in DATA/classes; by default all")
    parser.add_argument("--confidence", action="store_true", help="measure what corrections gain")
    parser.add_argument("--objects", action="store_true", help="class counted objects instead")
    parser.add_argument("--volumes", action="store_true", help="class the voxels of stacks instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.objects:
        return counted_objects(options.data)
    if options.volumes:
        return volumes(options.data)
    root = options.data / "classes"
    rows = []
    for name in options.sets or sorted(path.name for path in root.iterdir()):
        examples, tests = (read_cases(root / name / part) for part in ("examples", "test"))
        if options.confidence:
            rows.append([name, *corrections(examples, tests)])
        else:
            rows.append([name, *itertools.chain(*compare(examples, tests))])
    if options.confidence:
        choices = ["Three at random", "Least sure three", "Random threes beaten"]
        table(["Mean IoU, folder / model", "Before", *choices], rows)
    else:
        methods = ["Filters and a forest", "DINOv2 and a probe", "Ours", "Ours without DINOv2"]
        table(["Full / dabs", *methods, "Fitting, s", "Labelling, s", "The forest's, s"], rows)


if __name__ == "__main__":
    main()
