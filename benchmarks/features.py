"""Clustering 384 features beside ncut-pytorch: DINOv2 tokens, and Gaussian blobs."""

from pathlib import Path

import numpy as np
import torch
from ncut_pytorch import Ncut, kway_ncut
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import segment
from benchmarks.tools import arguments, table, timed, val_paths
from segment.graph.neighbours import Neighbours
from segment.image.view import view_of
from segment.models.dino import patch_features
from segment.models.hub import DEFAULT_MODEL

Array = np.ndarray

SMALL, LARGE, PHOTOS, BLOBS = 20_000, 200_000, 15, 10


def tokens(data: Path) -> tuple[Array, Array]:
    """The last layer's tokens of some photos, and the photo of each."""
    views = (view_of(segment.read_image(path))[0] for path in val_paths(data)[:PHOTOS])
    each = [patch_features(view, DEFAULT_MODEL)[:, :, -1].reshape(-1, 384) for view in views]
    photo = np.repeat(np.arange(PHOTOS), [len(part) for part in each])
    return np.concatenate(each)[:SMALL], photo[:SMALL]


def peer(points: Array, count: int) -> Array:
    return kway_ncut(Ncut(n_eig=count).fit_transform(torch.from_numpy(points))).argmax(1).numpy()


def ours(points: Array, count: int, graph: segment.Knn | str) -> Array:
    return segment.cluster(points, count, graph=graph).labels


def main(data: Path) -> None:
    blobs, blob = make_blobs(LARGE, 384, centers=BLOBS, cluster_std=8, random_state=0)
    blobs = blobs.astype(np.float32)
    patches, photo = tokens(data)
    peer(patches, 2), ours(patches, 2, "knn"), ours(patches, 2, "nystrom")
    rows = []
    for name, points, truth, graph in (
        ("Tokens", patches, photo, "knn"),
        ("Blobs", blobs[:SMALL], blob[:SMALL], "knn"),
        ("Blobs", blobs, blob, "nystrom"),
    ):
        count = len(np.unique(truth))
        runs = [(timed(ours, points, count, graph), timed(peer, points, count)) for _ in range(3)]
        seconds = np.median([[took for _, took in pair] for pair in runs], axis=0)
        scores = [adjusted_rand_score(truth, labels) for labels, _ in runs[0]]
        rows.append([f"{name}, {len(points):,}", graph, *seconds, seconds[1] / seconds[0], *scores])
    table(["Points", "Graph", "Seconds", "The peer's", "Ratio", "ARI", "The peer's"], rows)

    exact, rough = (Neighbours(patches).own(10, approximate)[1] for approximate in (False, True))
    recall = (exact[:, :, None] == rough[:, None]).any(axis=2).mean()
    score = adjusted_rand_score(photo, ours(patches, PHOTOS, segment.Knn(10)))
    print(
        f"The search finds {recall:.1%} of tokens' neighbours; with all of them, ARI is {score:.3f}"
    )


if __name__ == "__main__":
    main(arguments(__doc__).parse_args().data)
