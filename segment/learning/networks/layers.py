"""The networks' convolution block, and their weights' way to and from stored arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

SETTLED_LENGTH = 1.5  # of a filter, at which the optimiser's steps and decay are about in balance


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
            arrays[f"{name}.weight"] = layer.weight.permute(order).contiguous().numpy(force=True)
            arrays[f"{name}.bias"] = layer.bias.numpy(force=True).copy()
    return arrays


class _FrozenNorm(nn.BatchNorm2d):
    def train(self, mode: bool = True) -> "_FrozenNorm":
        return super().train(False)


def restore(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    """The reverse of `export`. The normalisation was folded in, so it stays fixed."""
    for name, module in list(network.named_modules()):
        if f"{name}.weight" in arrays:
            weight = torch.tensor(arrays[f"{name}.weight"]).permute(3, 2, 0, 1)
            if isinstance(module, Block):
                module.norm = _FrozenNorm(module.conv.out_channels).eval()
            layers = (module.conv, module.norm) if isinstance(module, Block) else (module, module)
            with torch.no_grad():
                layers[0].weight.copy_(weight)
                layers[1].bias.copy_(torch.tensor(arrays[f"{name}.bias"]))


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
        block.norm = nn.BatchNorm2d(len(bias), device=bias.device)
        block.norm.weight.copy_(spread)
        block.norm.bias.copy_(mean + bias)
        lengths = block.conv.weight.flatten(1).norm(dim=1).clamp(min=1e-6)
        gains = SETTLED_LENGTH / lengths
        block.conv.weight.mul_(gains[:, None, None, None])
        block.norm.running_mean.copy_(gains * mean)
        block.norm.running_var.copy_((gains * spread) ** 2)
