"""Two moons at scale beside scikit-learn, and the discretisers on the sample images."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import segment
from benchmarks.tools import arguments, in_process, table, timed

MILLION = """
import time, segment
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
points, truth = make_moons(1_000_000, noise=0.05, random_state=0)
started = time.perf_counter()
labels = segment.cluster(points, 2, graph="nystrom").labels
print(time.perf_counter() - started, adjusted_rand_score(truth, labels))
"""


def moons() -> None:
    def peer(solver: str) -> SpectralClustering:
        return SpectralClustering(
            2, affinity="nearest_neighbors", eigen_solver=solver, n_jobs=-1, random_state=0
        )

    methods = {"segment.cluster": lambda points: segment.cluster(points, 2).labels}
    methods |= {
        f"SpectralClustering, {solver}": peer(solver).fit_predict
        for solver in ("arpack", "amg", "lobpcg")
    }
    sets = [make_moons(100_000, noise=0.05, random_state=seed) for seed in range(3)]
    rows = []
    for name, method in methods.items():
        method(make_moons(2000, noise=0.1, random_state=0)[0])
        runs = [(truth, *timed(method, points)) for points, truth in sets]
        rows.append(
            [
                name,
                np.mean([took for *_, took in runs]),
                min(adjusted_rand_score(truth, labels) for truth, labels, _ in runs),
                "",
            ]
        )
    _, peak, printed = in_process("-c", MILLION)
    rows.append(["segment.cluster, Nyström, 1,000,000 points", *map(float, printed), peak])
    table(["Two moons, 100,000 points", "Seconds", "Worst ARI", "Peak GB"], rows)


def discretisers() -> None:
    paths = [
        Path(__file__).parents[1] / "images" / f"{name}.png"
        for name in ("coffee", "chelsea", "astronaut", "coins")
    ]
    spectra = [segment.embed(segment.pixel_graph(path), 8) for path in paths]
    rows = []
    for method in ("axis_align", "quick_kway", "kmeans", "recursive"):
        runs = [
            (spectrum, *timed(segment.discretize, spectrum, 8, method=method))
            for spectrum in spectra
        ]
        value = np.mean(
            [segment.cut_values(spectrum.graph, labels).ncut for spectrum, labels, _ in runs]
        )
        rows.append([method, np.mean([took for *_, took in runs]), f"{value:.2e}"])
    table(["Pixel graphs, k = 8", "Mean seconds", "Mean Ncut"], rows)


if __name__ == "__main__":
    arguments(__doc__, data=False).parse_args()
    warnings.simplefilter("ignore")
    moons()
    discretisers()
