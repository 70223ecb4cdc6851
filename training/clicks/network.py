"""The network of `segment.cutout.clicks`, and its fit."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from segment._runtime.blas import serial_blas
from segment.cutout.clicks import CONSTRAINED, POOLS
from segment.cutout.coarse_graph import COARSE_NODES
from segment.learning.networks.layers import export
from segment.models.runtime import Weights
from training.clicks.targets import Array
from training.clicks.user import Picture, attempts
from training.device import DEVICE, half_precision
from training.fitting import fit, progress

MEASURES = 63  # the columns that `ClickModel.node_features` gives
HIDDEN, WORDS = 80, 16
ROUNDS = 4
BATCH = 128
FIRST_SHARE = 0.15  # of the pictures and the steps, in the first fit


class ClickNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(MEASURES, HIDDEN)
        said = (POOLS + 1) * WORDS
        self.say = nn.ModuleList(nn.Linear(HIDDEN, said) for _ in range(ROUNDS))
        self.hear = nn.ModuleList(nn.Linear(HIDDEN + said, HIDDEN) for _ in range(ROUNDS))
        self.output = nn.Linear(HIDDEN, 1)

    def forward(self, features: Tensor, pools: Tensor, mass: Tensor) -> Tensor:
        state = functional.relu(self.first(features))
        for say, hear in zip(self.say, self.hear, strict=True):
            said = say(state).unflatten(2, (POOLS + 1, WORDS))
            heard = (pools @ said[:, :, :POOLS].transpose(1, 2)).transpose(1, 2).flatten(2)
            overall = (mass[:, None] @ said[:, :, POOLS]).expand(-1, state.shape[1], -1)
            state = state + functional.relu(hear(torch.cat([state, heard, overall], 2)))
        return self.output(state)[..., 0]


def _padded(values: Array, *axes: int) -> Array:
    spare = [
        (0, COARSE_NODES - side if axis in axes else 0) for axis, side in enumerate(values.shape)
    ]
    return np.pad(values, spare).astype(np.float16)


def _session(job: tuple[Picture, Weights, list[int]]) -> list[Array]:
    """A user's work on one picture: its pools and masses, and each attempt's input and target."""
    picture, weights, seed = job
    rng = np.random.default_rng(seed)
    features, shares = [], []
    with serial_blas():
        tasks = picture.tasks()
        model, mass = tasks[0].segmenter.click_model, tasks[0].segmenter.coarse_graph.mass

        def choose(given: Array) -> Array:
            return (model.odds(given, weights) if weights else given[:, CONSTRAINED]) > 0

        for task in tasks:
            found = [_padded(each, 0) for each in attempts(task, choose, rng)]
            features += found
            shares += [_padded(task.share(task.target), 0)] * len(found)
    return [_padded(model.pools, 1, 2), _padded(mass, 0), np.array(features), np.array(shares)]


def _fit(network: ClickNetwork, sessions: list[list[Array]], steps: int, name: str) -> None:
    pools, masses, attempted, targets = zip(
        *(each for each in sessions if len(each[2])), strict=True
    )
    owners = np.repeat(np.arange(len(pools)), [len(each) for each in attempted])
    joined = np.stack(pools), np.stack(masses), np.concatenate(attempted), np.concatenate(targets)
    means, weights, features, shares, owner = (
        torch.from_numpy(each).to(DEVICE) for each in (*joined, owners)
    )

    def loss() -> Tensor:
        rows = torch.randint(len(features), (BATCH,), device=DEVICE)
        mass, share = weights[owner[rows]].float(), shares[rows].float()
        with half_precision():
            odds = network(features[rows].float(), means[owner[rows]].float(), mass).float()
        chance = odds.sigmoid()
        shared, size = (mass * share * chance).sum(1), (mass * share).sum(1) + 1e-4
        overlap = shared / (size + (mass * chance).sum(1) - shared)
        surprise = functional.binary_cross_entropy_with_logits(odds, share, mass, reduction="none")
        return (0.5 * surprise.sum(1) / size.sqrt() - overlap).mean()

    fit(network.to(DEVICE), loss, max(steps, 2), name, rate=0.025, decay=0.1)


def fit_clicks(
    pictures: Sequence[Picture], name: str, steps: int, seed: int, pool: Executor
) -> dict[str, Array]:
    """The weights under `name`. A user's clicks depend on the model, so it is fitted twice."""
    torch.manual_seed(seed)
    network, sessions = ClickNetwork(), []
    weights: dict[str, Array] = {}
    for stage, share in enumerate((FIRST_SHARE, 1)):
        used = pictures[: math.ceil(share * len(pictures))]
        jobs = [(picture, weights, [seed, stage, index]) for index, picture in enumerate(used)]
        sessions += progress(pool.map(_session, jobs), "clicking")
        _fit(network, sessions, round(share * steps), name)
        weights = {f"{name}.{key}": value.copy() for key, value in export(network).items()}
    return weights
