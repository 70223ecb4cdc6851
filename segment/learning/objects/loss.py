"""How far the objects network's maps are from the true ones."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from segment.learning.networks.optimiser import low_precision
from segment.learning.objects.crops import Batch
from segment.learning.objects.network import ObjectNetwork
from segment.objects.maps import DIAMETER


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / (weights.sum() + 1)


def _borders(labels: Tensor) -> Tensor:
    """Where two objects lie within a pixel."""

    def highest(values: Tensor) -> Tensor:
        values = functional.pad(values, (1, 1, 1, 1), value=-1e9)
        values = torch.maximum(torch.maximum(values[..., :-2], values[..., 2:]), values[..., 1:-1])
        return torch.maximum(torch.maximum(values[:, :-2], values[:, 2:]), values[:, 1:-1])

    return (highest(labels) > -highest(torch.where(labels > 0, -labels, -1e9))).float()


def loss_of(network: ObjectNetwork, batch: Batch) -> Tensor:
    """Run the network on a batch, and weigh its errors."""
    truth, labels, is_working, is_field, is_blank = batch
    values = (torch.asinh(4 * truth[:, :3]) / 2).contiguous(memory_format=torch.channels_last)
    with low_precision(truth.device):
        maps, survey, field = (output.float() for output in network(values))
    entropy = functional.binary_cross_entropy_with_logits

    known = truth[:, 8] * is_field[:, None, None]
    fine = known * (0.1 + 0.9 * is_working)[:, None, None]
    inside, border = truth[:, 3], _borders(labels)
    # Small objects count as much as large ones, as they do in the score.
    each = fine * inside * torch.exp(math.log(20) - truth[:, 7]).clamp(0.4, 2)
    # Tiny objects and empty fields have few pixels to get wrong, yet a count hangs on them.
    is_tiny = inside * (truth[:, 7] < math.log(8))
    weights = fine * (1 + 2 * border + 3 * is_tiny + 1.5 * is_blank[:, None, None])
    total = _mean(entropy(maps[:, 0], inside, reduction="none"), weights)
    total += _mean(entropy(maps[:, 1], border, reduction="none"), fine * (1 + 2 * border)) * 2
    total += _mean(entropy(maps[:, 2], truth[:, 4].clamp(0, 1), reduction="none"), each)
    total += _mean((maps[:, 3:] - truth[:, 5:7]).abs().sum(1), each) * 0.3

    cover, seen, size = functional.avg_pool2d(torch.stack([inside, known, inside * truth[:, 7]]), 8)
    size = size / cover.clamp(min=1e-3) - math.log(DIAMETER)
    total += _mean(entropy(survey[:, 0], cover, reduction="none"), seen) * 0.3
    total += _mean((survey[:, 1] - size).abs(), seen * cover) * 0.2
    # An empty part of a field is evidence neither way.
    is_empty = inside.mean((1, 2)) < 0.002
    verdict = is_field * (1 - 0.5 * is_empty)
    judged = torch.where(is_field > 0, 0.6 + 0.6 * is_working * ~is_empty, 4.0)
    return total + _mean(entropy(field, verdict, reduction="none"), judged) * 0.2
