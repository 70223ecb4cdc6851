"""What the networks' training has in common: layers, the optimiser, losses and export."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval
from tqdm import tqdm

SETTLED_LENGTH = 1.5  # of a filter, at which `fit`'s steps and its decay are about in balance


def progress(items: Any, title: str) -> Any:
    """A bar in a terminal, and in a log a line each minute."""
    return tqdm(items, title, mininterval=0.2 if sys.stderr.isatty() else 60, leave=False)


class Block(nn.Module):
    """A convolution, batch normalisation and a ReLU."""

    def __init__(
        self, inputs: int, outputs: int, stride: int = 1, padding: Any = "replicate"
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, 2 + stride, stride, 1, bias=False, padding_mode=padding
        )
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        return functional.relu(self.norm(self.conv(values)), inplace=True)


def export(network: nn.Module) -> dict[str, np.ndarray]:
    """The layers' weights as they are stored, with batch normalisation folded in."""
    arrays = {}
    for name, module in network.eval().named_modules():
        layer = fuse_conv_bn_eval(module.conv, module.norm) if isinstance(module, Block) else module
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            order = (2, 3, 1, 0) if isinstance(layer, nn.Conv2d) else (1, 0)
            arrays[f"{name}.weight"] = layer.weight.detach().permute(order).contiguous().numpy()
            arrays[f"{name}.bias"] = layer.bias.detach().numpy()
    return arrays


class _FrozenNorm(nn.BatchNorm2d):
    def train(self, mode: bool = True) -> "_FrozenNorm":
        return super().train(False)


def restore(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    """The reverse of `export`. The normalisation was folded in, so it stays fixed.

    A wider network computes the same: its other channels stay random, and nothing reads them yet.
    """
    for name, module in list(network.named_modules()):
        if f"{name}.weight" in arrays:
            weight = torch.tensor(arrays[f"{name}.weight"]).permute(3, 2, 0, 1)
            outputs, inputs = weight.shape[:2]
            if isinstance(module, Block):
                module.norm = _FrozenNorm(module.conv.out_channels).eval()
            layers = (module.conv, module.norm) if isinstance(module, Block) else (module, module)
            with torch.no_grad():
                layers[0].weight[:outputs] = 0
                layers[0].weight[:outputs, :inputs] = weight
                layers[1].bias[:outputs] = torch.tensor(arrays[f"{name}.bias"])


@torch.no_grad()
def thaw(network: nn.Module, run: Callable[[], Tensor]) -> None:
    """Give a restored network live batch normalisation, with which it can learn at a high rate.

    `run` passes a batch through it, on which it then computes the same as before.
    """
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def note(layer: nn.Module, _: Any, output: Tensor) -> None:
        seen[layer] = torch.std_mean(output.float(), (0, 2, 3))

    blocks = [each for each in network.modules() if isinstance(each, Block)]
    hooks = [block.conv.register_forward_hook(note) for block in blocks]
    run()
    for block, hook in zip(blocks, hooks, strict=True):
        hook.remove()
        (spread, mean), bias = seen[block.conv], block.norm.bias
        block.norm = nn.BatchNorm2d(len(bias))
        block.norm.weight.copy_(spread)
        block.norm.bias.copy_(mean + bias)
        lengths = block.conv.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        block.conv.weight.mul_(SETTLED_LENGTH / lengths[:, None, None, None])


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


def _orthogonalised(update: Tensor) -> Tensor:
    matrix = update.flatten(1)
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix.view(update.shape)


def fit(
    network: nn.Module,
    loss: Callable[[], Tensor],
    steps: int,
    title: str,
    rate: float = 0.02,
    decay: float = 0.03,
) -> None:
    """Minimise `loss` of fresh batches.

    Hidden convolutions follow Muon (Jordan et al., 2024): momentum, orthogonalised by a
    Newton–Schulz iteration. The rest follows AdamW.
    """
    hidden = {
        block.conv.weight: torch.zeros_like(block.conv.weight)
        for block in network.modules()
        if isinstance(block, Block)
    }
    adam = torch.optim.AdamW(
        [p for p in network.parameters() if p not in hidden], weight_decay=decay
    )
    network.train()
    for step in progress(range(steps), title):
        pace = rate * min((step + 1) / 50, 1, 1.4 * (1 - step / steps))
        adam.param_groups[0]["lr"] = pace / 5
        network.zero_grad()
        loss().backward()
        adam.step()
        with torch.no_grad():
            for weight, momentum in hidden.items():
                assert weight.grad is not None
                momentum.lerp_(weight.grad, 0.1)
                weight.mul_(1 - pace * decay)
                weight.sub_(_orthogonalised(weight.grad.lerp(momentum, 0.9)), alpha=pace)
    network.eval()


def save(path: Path, weights: Mapping[str, np.ndarray]) -> None:
    """Large arrays go to half precision, which changes no score."""
    arrays = {
        name: value.astype(np.float16 if value.size > 4096 else np.float32)
        for name, value in weights.items()
    }
    np.savez_compressed(path, allow_pickle=False, **arrays)
