"""The network of `segment.cutout.clicks`, and its fit."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from segment._runtime.blas import serial_blas
from segment.cutout.clicks import CONSTRAINED, POOLS
from segment.cutout.coarse_graph import COARSE_NODES
from segment.learning.networks.layers import export
from training.clicks.targets import Array
from training.clicks.user import Picture, Task, attempts
from training.fitting import fit, progress

HIDDEN, WORDS = 48, 12
ROUNDS = 3
BATCH = 12


class ClickNetwork(nn.Module):
    def __init__(self, measures: int) -> None:
        super().__init__()
        self.first = nn.Linear(measures, HIDDEN)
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


def _padded(values: Array, *axes: int) -> Tensor:
    spare = [
        (0, COARSE_NODES - side if axis in axes else 0) for axis, side in enumerate(values.shape)
    ]
    return torch.from_numpy(np.pad(values, spare)).bfloat16()


def fit_clicks(pictures: Sequence[Picture], name: str, steps: int, seed: int) -> dict[str, Array]:
    """The weights under `name`. A user's clicks depend on the model, so it is fitted twice."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    pools: dict[Picture, Tensor] = {}
    rows: list[tuple[Tensor, ...]] = []
    weights: dict[str, Array] = {}

    def choose(task: Task, features: Array) -> Array:
        return (
            task.segmenter.click_model.odds(features, weights)
            if weights
            else features[:, CONSTRAINED]
        ) > 0

    def loss() -> Tensor:
        batch = zip(*(rows[index] for index in rng.integers(len(rows), size=BATCH)), strict=True)
        features, means, mass, share = map(torch.stack, batch)
        with torch.autocast("cpu", torch.bfloat16):
            odds = network(features, means, mass).float()
        mass, share, chance = mass.float(), share.float(), odds.sigmoid()
        shared, size = (mass * share * chance).sum(1), (mass * share).sum(1) + 1e-4
        overlap = shared / (size + (mass * chance).sum(1) - shared)
        surprise = functional.binary_cross_entropy_with_logits(odds, share, mass, reduction="none")
        return (0.5 * surprise.sum(1) / size.sqrt() - overlap).mean()

    for stage in range(2):
        with serial_blas():
            for picture in progress(pictures, "clicking"):
                for task in picture.tasks()[:: 2 - stage]:
                    if picture not in pools:
                        pools[picture] = _padded(task.segmenter.click_model.pools, 1, 2)
                    mass, share = task.segmenter.coarse_graph.mass, task.share(task.target)
                    setting = pools[picture], _padded(mass, 0), _padded(share, 0)
                    found = attempts(task, partial(choose, task), rng)
                    rows += [(_padded(features, 0), *setting) for features in found]
        if not stage:
            network = ClickNetwork(rows[0][0].shape[1])
        fit(network, loss, max(steps // (3 - 2 * stage), 2), name, rate=0.025, decay=0.1)
        weights = {f"{name}.{key}": value.copy() for key, value in export(network).items()}
    return weights
