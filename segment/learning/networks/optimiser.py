"""Minimises a network's loss, on the quickest device and number type at hand."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from segment.learning.networks.layers import Block

WARM_UP = 50  # steps, or a tenth of a short fit


def best_device() -> torch.device:
    """Return a GPU if PyTorch can use one, and else the processor."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def low_precision(device: torch.device) -> torch.autocast:
    """Compute in bfloat16 where the hardware has it. Emulated, it is ten times as slow."""
    if device.type == "cpu":
        is_native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    else:
        is_native = device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native)


def _orthogonalised(update: Tensor) -> Tensor:
    matrix = update.flatten(1)
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix.view(update.shape)


def minimise(
    network: nn.Module,
    loss: Callable[[], Tensor],
    shares_done: Iterable[float],
    rate: float,
    decay: float = 0.03,
) -> None:
    """Minimise `loss` of fresh batches, with one step for each of `shares_done`, from 0 to 1.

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
    for step, done in enumerate(shares_done):
        pace = rate * min(max((step + 1) / WARM_UP, 10 * done), 1, 1.4 * (1 - done))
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
