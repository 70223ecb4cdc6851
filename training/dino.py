"""DINOv2's layers (Oquab et al., 2024), in the parts that `segment.models.dino` runs.

They are only exported, never trained, and their graphs fit a model of any width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 8  # of the examples that are traced


class Linear(nn.Module):
    """A linear map whose weights are stored as (inputs, outputs)."""

    weight: Tensor
    bias: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.randn(inputs, outputs))
        self.register_buffer("bias", torch.randn(outputs))

    def forward(self, values: Tensor) -> Tensor:
        return values @ self.weight + self.bias


class Int8Linear(Linear):
    """The same with 8-bit weights and a scale for each output. Each run rounds its own input."""

    scale: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.weight = self.weight.to(torch.int8)
        self.register_buffer("scale", torch.ones(outputs))

    def forward(self, values: Tensor) -> Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (values, self.weight, self.scale, None, self.bias),
            dtype=values.dtype,
            shape=(values.shape[0], len(self.bias)),
            version=1,
        )


class Norm(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", torch.randn(WIDTH))
        self.register_buffer("bias", torch.randn(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, (WIDTH,), self.weight, self.bias, 1e-6)


class Ends(nn.Module):
    """What comes before the first layer, and after any. Models with registers antialias."""

    def __init__(self, antialias: bool = False) -> None:
        super().__init__()
        self.antialias = antialias
        self.patches = Linear(12, WIDTH)
        self.norm = Norm()

    def embed(self, patches: Tensor, positions: Tensor) -> Tensor:
        """Tokens from (rows, columns, values) patches and (side, side, channels) positions."""
        side = positions.shape[0]
        # As matrices, since resizing the positions themselves would fix their width in the graph.
        down, across = (
            functional.interpolate(
                torch.eye(side)[None, None], (count, side), mode="bicubic", antialias=self.antialias
            )[0, 0]
            for count in patches.shape[:2]
        )
        resized = down @ (across @ positions).transpose(0, 1)
        return self.patches(patches) + resized.transpose(0, 1)

    def normalize(self, tokens: Tensor) -> Tensor:
        """Features of unit length."""
        tokens = self.norm(tokens)
        return tokens / tokens.square().sum(1, keepdim=True).sqrt().clamp(min=1e-12)


class Layer(nn.Module):
    gain1: Tensor
    gain2: Tensor

    def __init__(self, linear: type[Linear], is_gated: bool = False) -> None:
        super().__init__()
        self.is_gated = is_gated
        self.norm1, self.norm2 = Norm(), Norm()
        self.project = linear(WIDTH, 3 * WIDTH)
        self.mix = linear(WIDTH, WIDTH)
        self.widen, self.gate = linear(WIDTH, 4 * WIDTH), linear(WIDTH, 4 * WIDTH)
        self.narrow = linear(4 * WIDTH, WIDTH)
        self.register_buffer("gain1", torch.randn(WIDTH))
        self.register_buffer("gain2", torch.randn(WIDTH))

    def queries_keys_values(self, tokens: Tensor) -> Tensor:
        return self.project(self.norm1(tokens))

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """The (tokens, heads, width) outcome of some tokens' queries. Inputs start with heads."""
        return ((queries @ keys).softmax(-1) @ values).transpose(0, 1)

    def attend_to_sample(
        self, queries: Tensor, keys: Tensor, values: Tensor, biases: Tensor
    ) -> Tensor:
        """As `attend`, with keys that lie as the values do, and a bias for each."""
        return ((queries @ keys.mT + biases).softmax(-1) @ values).transpose(0, 1)

    def feed_forward(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.gain1 * self.mix(attended)
        normal = self.norm2(tokens)
        wide = self.widen(normal)
        wide = functional.silu(self.gate(normal)) * wide if self.is_gated else functional.gelu(wide)
        return tokens + self.gain2 * self.narrow(wide)
