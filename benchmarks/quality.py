"""Quality and time on BSDS val: our recipes beside their peers, and what each cue adds."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from skimage import graph, measure, segmentation

import segment
from benchmarks.tools import arguments, load, table, timed, val_paths
from segment._runtime.blas import serial_blas
from segment.metrics import covering, pool_scores, score
from segment.metrics.regions import region_scores
from segment.models import dino
from segment.partition.merging import merge
from segment.superpixels.rag import KWay

LEVELS = np.linspace(0.1, 0.9, 17)
COUNTS = (2, 3, 4, 6, 8, 10, 12, 16)
CUES = ("contour", "texture", "colour", "shape")

Array = np.ndarray


@dataclass(frozen=True)
class Method:
    """`run` is timed, with default settings; `sweep` gives the labels at each level."""

    run: Callable[[Array], object] | None
    sweep: Callable[[Path, Array, object], Iterable[Array]]


def cut_normalized(photo: Array, threshold: float = 0.001) -> Array:
    labels = segmentation.slic(photo, n_segments=400, compactness=30)
    regions = graph.rag_mean_color(photo, labels, mode="similarity")
    return graph.cut_normalized(labels, regions, thresh=threshold, rng=0)


def gpb(path: Path, *_: object) -> Iterator[Array]:
    ucm = loadmat(path.parents[2] / "ucm2" / "val" / f"{path.stem}.mat")["ucm2"]
    for level in np.arange(0.06, 0.62, 0.02):
        yield measure.label(ucm <= level, connectivity=2)[1::2, 1::2]


def ours(recipe: segment.Recipe | str | None, by_count: bool = False) -> Method:
    def sweep(_: Path, __: Array, result: segment.Segmentation) -> list[Array]:
        if by_count:
            return [result.recut(count).labels for count in COUNTS]
        return [result.recut(level=level).labels for level in LEVELS]

    return Method(lambda photo: segment.ncut(photo, recipe=recipe), sweep)


class MergingAlone:
    """`photo` with no eigenvectors and no k-way cut."""

    def __init__(self, photo: Array) -> None:
        cues = segment.Photo(without=("spectrum",))
        with serial_blas():
            scene = segment.Superpixels(cues).build(segment.read_image(photo))
            nothing = np.zeros(len(scene.rag.length), np.float32)
            no_cut = KWay(np.zeros((len(scene.rag), 1), np.float32), nothing, nothing)
            self.graph, self.tree = (
                scene.graph,
                merge(scene.rag, no_cut, cues.strength, cues.contrast),
            )
        self.labels = self.at(cues.main_level(self.tree.altitudes))

    def at(self, level: float) -> Array:
        return self.graph.paint(self.tree.cut(self.tree.count_at(level)))


def methods() -> dict[str, Method]:
    photo = segment.RECIPES["photo"]
    return {
        "photo": ours(None),
        "deep": ours("deep"),
        "intensity": ours("intensity", by_count=True),
        "shi-malik": ours("shi-malik", by_count=True),
        "cut_normalized": Method(
            cut_normalized,
            lambda _, photo, default: [
                default,
                cut_normalized(photo, 1e-5),
                cut_normalized(photo, 0.03),
            ],
        ),
        "felzenszwalb": Method(
            segmentation.felzenszwalb,
            lambda _, photo, __: [
                segmentation.felzenszwalb(photo, scale, min_size=500)
                for scale in (200, 350, 500, 700, 1000)
            ],
        ),
        "gPb-owt-ucm": Method(None, gpb),
        **{
            f"photo without {cue}": ours(photo.with_cues(segment.Photo(without=(cue,))))
            for cue in CUES
        },
        "photo without the spectral stage": Method(
            MergingAlone, lambda _, __, result: map(result.at, LEVELS)
        ),
        "photo without merging": ours(replace(photo, merging=None), by_count=True),
    }


def triple(*scores: float) -> str:
    return "{:.3f} / {:.3f} / {:.2f}".format(*scores)


def evaluate(method: Method, paths: list[Path]) -> tuple[list[object], float]:
    """A row of the table, and the mean seconds."""
    defaults, sweeps, people, seconds = [], [], [], []
    if method.run:
        method.run(load(paths[0]))
    for path in paths:
        photo, result = load(path), None
        truths = segment.read_labels(path.parents[2] / "groundTruth" / "val" / f"{path.stem}.mat")
        if method.run:
            result, took = timed(method.run, photo)
            seconds.append(took)
            defaults.append(score(getattr(result, "labels", result), truths))
        sweeps.append(
            [region_scores(labels, truths) for labels in method.sweep(path, photo, result)]
        )
        people.append(len(truths))

    def pooled(scores: Array) -> list[Array]:
        return [
            np.average(scores[..., 0], 0, people),
            scores[..., 1].mean(0),
            scores[..., 2].mean(0),
        ]

    signs = np.array([1, 1, -1])  # each measure at its own best level, as the BSDS papers report
    single = (np.array(pooled(np.array(sweeps))).T * signs).max(axis=0) * signs
    each = pooled((np.array(sweeps) * signs).max(axis=1) * signs)
    if not method.run:
        return ["", triple(*single), triple(*each), "", ""], np.nan
    default = pool_scores(defaults)
    return [
        triple(default.covering, default.pri, default.vi),
        triple(*single),
        triple(*each),
        default.boundary.f,
        np.mean(seconds),
    ], float(np.mean(seconds))


def beside_the_network(paths: list[Path]) -> None:
    """What `deep` costs apart from DINOv2's forward pass, and what `recut` costs."""
    forward, inside, totals = dino.Transformer.forward, [], np.zeros(4)

    def clocked(*args: object) -> Array:
        tokens, took = timed(forward, *args)
        inside.append(took)
        return tokens

    segment.ncut(load(paths[0]), recipe="deep")  # loads the model
    dino.Transformer.forward = clocked
    for photo in map(load, paths):
        result, plain = timed(segment.ncut, photo)
        deep = timed(segment.ncut, photo, recipe="deep")[1] - inside.pop()
        totals += [plain, deep, timed(result.recut, 7)[1], timed(result.recut, level=0.3)[1]]
    dino.Transformer.forward = forward
    table(
        ["As a share of photo's time", "deep, less the network", "recut(k)", "recut(level)"],
        [["", *totals[1:] / totals[0]]],
    )


def mirrored(paths: list[Path]) -> None:
    agreement = [
        covering(segment.ncut(photo[:, ::-1]).labels[:, ::-1], segment.ncut(photo).labels)
        for photo in map(load, paths)
    ]
    print(f"A photo and its mirror image agree at covering {np.mean(agreement):.3f}\n")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--only", nargs="+", help="the methods to run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = val_paths(options.data)[: options.photos]
    found = {
        name: evaluate(method, paths)
        for name, method in methods().items()
        if not options.only or name in options.only
    }
    table(
        [
            "Covering / PRI / VI",
            "No arguments",
            "Best single level",
            "Best level per image",
            "Boundary F",
            "Seconds",
        ],
        [[name, *row] for name, (row, _) in found.items()],
    )
    if {"photo", "cut_normalized"} <= set(found):
        print(
            f"cut_normalized takes {found['cut_normalized'][1] / found['photo'][1]:.1f}× as long\n"
        )
    mirrored(paths)
    beside_the_network(paths[:20])


if __name__ == "__main__":
    main()
