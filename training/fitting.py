"""What the networks' training has in common: progress, the length of a fit, and a loss."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from segment.learning.networks.optimiser import minimise


def progress(items: Any, title: str) -> Any:
    """A bar in a terminal, and in a log a line each minute."""
    return tqdm(items, title, mininterval=0.2 if sys.stderr.isatty() else 60, leave=False)


def same_region_loss(vectors: Tensor, truth: Tensor, pairs: int = 1024) -> Tensor:
    """Pull the (batch, channels, rows, columns) vectors of one true region together."""
    batch, channels, rows, columns = vectors.shape
    extent = torch.tensor([rows, columns])
    first = torch.rand(batch, pairs, 2) * extent
    second = first + torch.randn(batch, pairs, 2) * torch.rand(batch, pairs, 1) * extent / 3
    ends = torch.minimum(torch.cat([first, second], 1).long().clamp(min=0), extent - 1)
    index = ends[..., 0] * columns + ends[..., 1]
    here, there = vectors.flatten(2).gather(2, index[:, None].expand(-1, channels, -1)).chunk(2, 2)
    same = torch.eq(*truth.flatten(1).gather(1, index).chunk(2, 1)).float()
    distance = ((here - there).square().sum(1) + 1e-6).sqrt()
    return functional.binary_cross_entropy_with_logits(3 - distance, same)


def fit(
    network: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    title: str,
    rate: float = 0.02,
    decay: float = 0.03,
) -> None:
    """Minimise `loss` of fresh batches in so many steps, under a progress bar."""
    minimise(network, loss, progress(np.arange(steps) / steps, title), rate, decay)
