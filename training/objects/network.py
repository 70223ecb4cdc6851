"""The objects network, and its loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.fitting import fit, thaw
from training.objects.crops import crop
from training.objects.fields import Field
from training.u_net import UNet

WIDTHS = (32, 64, 96, 128)
MAPS = 5  # foreground, border and depth; and offsets to the middle, which only help it learn
BATCH = 16


class ObjectNetwork(UNet):
    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__(3, "zeros", widths)
        self.maps = nn.Conv2d(widths[0], 4 * MAPS, 1)
        self.survey = nn.Conv2d(widths[2], 2, 1)
        self.field = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps; foreground and log diameter at every eighth pixel; and the odds of a field."""
        half, _, eighth, coarsest = self.levels(values)
        field = self.field(coarsest).mean((1, 2, 3))
        return functional.pixel_shuffle(self.maps(half), 2), self.survey(eighth), field

    def predict_maps(self, values: Tensor) -> Tensor:
        """The log odds of foreground, border and depth, and the log size. Channels come last."""
        half, _, eighth, _ = self.levels(values.permute(0, 3, 1, 2))
        size = self.survey(eighth)[:, 1:].clamp(-3, 3)
        size = functional.interpolate(size, scale_factor=8, mode="bilinear")
        return torch.cat([functional.pixel_shuffle(self.maps(half)[:, : 4 * 3], 2), size], 1)

    def predict_scale(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs that tell the objects' size, which need half of the decoder."""
        return self(values.permute(0, 3, 1, 2))[1:]


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / (weights.sum() + 1)


def _borders(labels: Tensor) -> Tensor:
    """Where two objects lie within a pixel."""

    def highest(values: Tensor) -> Tensor:
        values = functional.pad(values, (1, 1, 1, 1), value=-1e9)
        values = torch.maximum(torch.maximum(values[..., :-2], values[..., 2:]), values[..., 1:-1])
        return torch.maximum(torch.maximum(values[:, :-2], values[:, 2:]), values[:, 1:-1])

    return (highest(labels) > -highest(torch.where(labels > 0, -labels, -1e9))).float()


def train(
    network: ObjectNetwork,
    pools: Sequence[tuple[Sequence[Field], np.ndarray]],
    steps: int,
    rate: float,
    seed: int,
    thawed: bool = False,
) -> None:
    """Fit on crops of the `pools`, each with the chance that each of its fields is drawn.

    A restored network that is `thawed` gets its batch normalisation back first.
    """
    rng = np.random.default_rng(seed)
    fields = [field for pool, _ in pools for field in pool]
    odds = np.concatenate([chances for _, chances in pools])
    entropy = functional.binary_cross_entropy_with_logits

    def loss(batch: int = BATCH) -> Tensor:
        drawn = [fields[index] for index in rng.choice(len(fields), batch, p=odds / odds.sum())]
        stacks, labels, working = zip(*(crop(field, rng) for field in drawn), strict=True)
        truth, is_field = (
            torch.stack(stacks),
            torch.tensor([float(each.is_field) for each in drawn]),
        )
        values = (torch.asinh(4 * truth[:, :3]) / 2).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            maps, survey, field = (output.float() for output in network(values))

        known = truth[:, 8] * is_field[:, None, None]
        fine = known * (0.1 + 0.9 * torch.tensor(working).float())[:, None, None]
        inside, border = truth[:, 3], _borders(torch.cat(labels))
        # Small objects count as much as large ones, as they do in the score.
        each = fine * inside * torch.exp(np.log(20) - truth[:, 7]).clamp(0.4, 2)
        # Tiny objects and empty fields have few pixels to get wrong, yet a count hangs on them.
        is_tiny = inside * (truth[:, 7] < np.log(8))
        is_blank = torch.tensor([float(not len(each.centres)) for each in drawn])[:, None, None]
        weights = fine * (1 + 2 * border + 3 * is_tiny + 1.5 * is_blank)
        total = _mean(entropy(maps[:, 0], inside, reduction="none"), weights)
        total += _mean(entropy(maps[:, 1], border, reduction="none"), fine * (1 + 2 * border)) * 2
        total += _mean(entropy(maps[:, 2], truth[:, 4].clamp(0, 1), reduction="none"), each)
        total += _mean((maps[:, 3:] - truth[:, 5:7]).abs().sum(1), each) * 0.3

        cover, seen, size = functional.avg_pool2d(
            torch.stack([inside, known, inside * truth[:, 7]]), 8
        )
        size = size / cover.clamp(min=1e-3) - np.log(24)
        total += _mean(entropy(survey[:, 0], cover, reduction="none"), seen) * 0.3
        total += _mean((survey[:, 1] - size).abs(), seen * cover) * 0.2
        # An empty part of a field is evidence neither way.
        is_empty = inside.mean((1, 2)) < 0.002
        verdict = is_field * (1 - 0.5 * is_empty)
        judged = torch.where(is_field > 0, 0.6 + 0.6 * torch.tensor(working) * ~is_empty, 4.0)
        return total + _mean(entropy(field, verdict, reduction="none"), judged) * 0.2

    if thawed:
        thaw(network, lambda: loss(6 * BATCH))
    fit(network, loss, steps, "objects", rate)
