"""Fits the two boundary classifiers: "affinity" before the cut, and "strength" after it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from segment.cues.edge_features import cut_features
from segment.learning.networks.layers import export
from segment.superpixels.rag import RAG, KWay
from training.fitting import fit

Array = np.ndarray
Arrays = dict[str, Array]

HIDDEN = 96
BATCH = 1024
CUE_DROPOUT = 0.08
ROWS_PER_ROUND = 120


class BoundaryClassifier(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.first = nn.Linear(features, HIDDEN)
        self.hidden = nn.Linear(HIDDEN, HIDDEN // 2)
        self.output = nn.Linear(HIDDEN // 2, 1)

    def forward(self, features: Tensor) -> Tensor:
        """Each edge's log odds of being a boundary, from (edges, features)."""
        values = functional.relu(self.hidden(functional.relu(self.first(features))))
        return self.output(values)[:, 0]

    def predict(self, features: Tensor) -> Tensor:
        """Each edge's chance of being a boundary, from (features, edges)."""
        return self(features.T).sigmoid()


def with_truth(regions: RAG, nodes: Array, truths: Array) -> RAG:
    """Add the share of each region that lies in each label map's segments."""
    tables = {
        f"truth {person}": sparse.coo_array(
            (np.ones(nodes.size, np.float32), (nodes.ravel(), truth.ravel()))
        ).toarray()
        for person, truth in enumerate(truths)
    }
    return regions.adding(
        {name: table / table.sum(axis=1, keepdims=True) for name, table in tables.items()}, {}
    )


def border_truth(regions: RAG) -> Array:
    """How far people divide the two sides: one less the cosine of their shares, on average."""
    cosines = []
    for name, shares in regions.node_features.items():
        if name.startswith("truth"):
            first, second = (shares / np.linalg.norm(shares, axis=1, keepdims=True))[regions.pairs]
            cosines.append((first * second).sum(axis=1))
    return 1 - np.mean(cosines, axis=0, dtype=np.float32).clip(0, 1)


def rows_of(regions: RAG, features: Arrays, rng: np.random.Generator, most: int) -> Arrays:
    """Training rows for some of the borders, those of larger regions more often."""
    importance = np.sqrt(regions.area[regions.pairs].min(axis=0) / regions.area.sum())
    odds = np.minimum(1, most * importance / importance.sum())
    kept = rng.random(len(odds)) < odds
    rows = {cue: measures.T[kept] for cue, measures in features.items()}
    return rows | {
        "truth": border_truth(regions)[kept],
        "weight": (importance / odds)[kept].astype(np.float32),
    }


@dataclass
class Recorder:
    """A border strength that notes training rows from every round of merging."""

    edge_features: Callable[[RAG], Arrays]
    strength: Callable[[RAG, KWay], Array]
    rng: np.random.Generator
    rows: list[Arrays]

    def __call__(self, regions: RAG, kway: KWay) -> Array:
        features = self.edge_features(regions) | cut_features(regions, kway)
        self.rows.append(rows_of(regions, features, self.rng, ROWS_PER_ROUND))
        return self.strength(regions, kway)


def stacked(rows: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([each[name] for each in rows]) for name in rows[0]}


def fit_classifier(rows: Arrays, name: str, steps: int, seed: int) -> Arrays:
    """The weights that `segment.cues.photo.boundary_probability` reads under `name`."""
    torch.manual_seed(seed)
    cues = [cue for cue in rows if cue not in ("truth", "weight")]
    widths = [rows[cue].shape[1] for cue in cues]
    inputs = torch.from_numpy(np.hstack([rows[cue] for cue in cues]))
    mean, deviation = inputs.mean(0), inputs.std(0).clamp(min=0.05)
    inputs.sub_(mean).div_(deviation)
    truth = torch.from_numpy(rows["truth"])
    draws = torch.multinomial(torch.from_numpy(rows["weight"]).double(), steps * BATCH, True)
    batches = iter(draws.view(steps, BATCH))
    cue_of = torch.repeat_interleave(torch.tensor(widths))
    network = BoundaryClassifier(sum(widths))

    def loss() -> Tensor:
        batch = next(batches)
        present = (torch.rand(BATCH, len(cues)) > CUE_DROPOUT)[:, cue_of]
        odds = network(inputs[batch] * present)
        return functional.binary_cross_entropy_with_logits(odds, truth[batch])

    fit(network, loss, steps, name, decay=1.0)
    weights = export(network)
    first = weights.pop("first.weight") / deviation.numpy()[:, None]
    weights["bias"] = weights.pop("first.bias")
    for index, cue in enumerate(cues):
        own = (cue_of == index).numpy()
        weights |= {f"{cue}.weight": first[own], f"{cue}.bias": -mean.numpy()[own] @ first[own]}
    return {f"{name}.{key}": value for key, value in weights.items()}


def mixtures(scales: dict[str, tuple[int, float]], seed: int) -> Arrays:
    """Random Fourier features for each cue, given its channels and the scale of its kernel."""
    rng = np.random.default_rng(seed)
    weights = {}
    for cue, (channels, scale) in scales.items():
        weights[f"mix.{cue}.weight"] = rng.normal(0, 1 / scale, (channels, 32)).astype(np.float32)
        weights[f"mix.{cue}.bias"] = rng.uniform(0, 2 * np.pi, 32).astype(np.float32)
    return weights
