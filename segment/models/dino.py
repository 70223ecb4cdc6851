"""DINOv2's patch features (Oquab et al., 2024). `training/dino.py` defines its layers.

The graphs of one transformer layer serve every layer of every size of model. On the processor the
linear maps run in 8 bits; on a GPU they run in float32.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import PIL.Image

from segment._runtime.arrays import Array
from segment._runtime.threads import map_rows, map_threads
from segment.errors import InputError
from segment.image.values import TOP_LEVEL
from segment.image.view import View, resize
from segment.models.attention import Group, sparse_groups
from segment.models.hub import read_model
from segment.models.runtime import CPU, Model, Weights, best_provider, run
from segment.models.stored import GRAPHS_FOLDER

PATCHES = 45 * 30
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
CHUNK_TOKENS = 160  # so that one head's attention stays in the cache
# Weights take seven bits, as AVX2 adds pairs of 8-bit products in 16 bits, which would overflow.
TOP_WEIGHT = 63


@dataclass(frozen=True, eq=False)
class Layer:
    """One transformer layer, in the parts that `Transformer.forward` runs."""

    project: Model
    attend: Model
    attend_to_sample: Model
    feed_forward: Model


@dataclass(frozen=True, eq=False)
class Transformer:
    """A DINOv2 model. `class_token` is as trained, and so identifies its weights."""

    patch_size: int
    heads: int
    class_token: Array
    leading_tokens: Array  # the class token with its position, and any registers
    positions: Array
    embed: Model
    layers: list[Layer]
    normalize: Model

    def forward(self, picture: Array, is_sparse: bool = False) -> Array:
        """Return (rows, columns, 3, channels) unit features, at ⅓, ⅔ and all of the depth.

        If `is_sparse`, the processor saves time by attending to only a sample of far patches.
        """
        size = self.patch_size
        rows, columns = len(picture) // size, picture.shape[1] // size
        patches = picture.reshape(rows, size, columns, size, 3).transpose(0, 2, 4, 1, 3)
        embedded = run(self.embed, patches.reshape(rows, columns, -1), self.positions)[0]
        tokens = np.vstack([self.leading_tokens, embedded.reshape(rows * columns, -1)])
        depths = [math.ceil(len(self.layers) * third / 3) for third in (1, 2, 3)]
        is_sparse &= self.embed.provider == CPU
        found = {}
        for depth, layer in enumerate(self.layers, 1):
            grid = len(self.leading_tokens), rows, columns
            self._apply(layer, tokens, sparse_groups(*grid, depth) if is_sparse else [])
            if depth in depths:
                found[depth] = run(self.normalize, tokens[-rows * columns :])[0]
        return np.stack([found[depth] for depth in depths], 1).reshape(rows, columns, 3, -1)

    def _apply(self, layer: Layer, tokens: Array, groups: list[Group]) -> None:
        """Pass (count, channels) tokens through a layer in place. Without `groups`, all see all."""
        count, width = len(tokens), tokens.shape[1] // self.heads
        queries, keys, values = projected = np.empty((3, self.heads, count, width), np.float32)
        chunk = CHUNK_TOKENS if layer.attend.provider == CPU else count

        def project(start: int, stop: int) -> None:
            found = run(layer.project, tokens[start:stop])[0]
            found = found.reshape(-1, 3, self.heads, width)
            projected[:, :, start:stop] = found.transpose(1, 2, 0, 3)
            queries[:, start:stop] /= math.sqrt(width)

        def update(own: Array | slice, attend: Model, *inputs: Array) -> None:
            attended, rows = run(attend, *inputs)[0], tokens[own]
            tokens[own] = run(layer.feed_forward, rows, attended.reshape(rows.shape))[0]

        def update_group(group: Group) -> None:
            seen = keys.take(group.keys, 1), values.take(group.keys, 1), np.log(group.counts)
            update(group.queries, layer.attend_to_sample, queries.take(group.queries, 1), *seen)

        def update_chunk(columns: Array, start: int, stop: int) -> None:
            update(slice(start, stop), layer.attend, queries[:, start:stop], columns, values)

        map_rows(project, count, chunk)
        if groups:
            map_threads(update_group, groups)
        else:
            map_rows(partial(update_chunk, keys.mT.copy()), count, chunk)


@lru_cache(maxsize=2)
def load_transformer(name: str, quantized: bool | None = None) -> Transformer:
    """Load a DINOv2 model by its folder or its name on the hub, for the GPU if there is one."""
    settings, stored = read_model(name)
    provider = best_provider(GRAPHS_FOLDER / "dino_normalize.onnx")
    in_8_bits = provider == CPU if quantized is None else quantized

    def model(graph: str, weights: Weights) -> Model:
        return Model(GRAPHS_FOLDER / f"dino_{graph}.onnx", weights, provider=provider)

    def layer(index: int) -> Layer:
        weights = _layer_weights(stored, f"encoder.layer.{index}.", in_8_bits)
        suffix = "_int8" if in_8_bits else ""
        last = "gated" if "gate.weight" in weights else "feed_forward"
        parts = "project" + suffix, "attend", "attend_to_sample", last + suffix
        return Layer(*(model(name, weights) for name in parts))

    try:
        take = partial(_float32, stored)
        class_token = take("embeddings.cls_token").ravel()
        positions = take("embeddings.position_embeddings")[0]
        has_registers = "embeddings.register_tokens" in stored
        registers = take("embeddings.register_tokens")[0] if has_registers else []
        side = math.isqrt(len(positions) - 1)
        kernel = take("embeddings.patch_embeddings.projection.weight")
        ends = {
            "patches.weight": kernel.reshape(len(kernel), -1).T.copy(),
            "patches.bias": take("embeddings.patch_embeddings.projection.bias"),
            "norm.weight": take("layernorm.weight"),
            "norm.bias": take("layernorm.bias"),
        }
        return Transformer(
            kernel.shape[-1],
            settings["num_attention_heads"],
            class_token,
            np.vstack([class_token + positions[0], *registers]),
            positions[1:].reshape(side, side, -1),
            model("embed_antialiased" if has_registers else "embed", ends),
            map_threads(layer, range(settings["num_hidden_layers"])),
            model("normalize", ends),
        )
    except KeyError as error:
        raise InputError(f"the DINOv2 model {name!r} lacks {error}") from error


def _float32(stored: Weights, name: str) -> Array:
    return stored[name].astype(np.float32, copy=False)


def _layer_weights(stored: Weights, prefix: str, in_8_bits: bool) -> dict[str, Array]:
    """Name and lay out one layer's weights as its graphs take them."""
    own = {
        name.removeprefix(prefix): _float32(stored, name)
        for name in stored
        if name.startswith(prefix)
    }
    linear_maps = {
        "project": [f"attention.attention.{part}" for part in ("query", "key", "value")],
        "mix": ["attention.output.dense"],
        "widen": ["mlp.fc1"],
        "narrow": ["mlp.fc2"],
    }
    if "mlp.weights_in.weight" in own:  # SwiGLU, whose gate is stored on top of its other input
        linear_maps |= {"gate": ["gate"], "widen": ["widen"], "narrow": ["mlp.weights_out"]}
        for kind in ("weight", "bias"):
            own[f"gate.{kind}"], own[f"widen.{kind}"] = np.split(own[f"mlp.weights_in.{kind}"], 2)
    weights = {name: own[name] for name in own if name.startswith("norm")}
    weights["gain1"], weights["gain2"] = own["layer_scale1.lambda1"], own["layer_scale2.lambda1"]
    for name, parts in linear_maps.items():
        matrix = np.vstack([own[f"{part}.weight"] for part in parts])
        no_bias = np.zeros(len(matrix) // len(parts), np.float32)
        weights[f"{name}.bias"] = np.hstack([own.get(f"{part}.bias", no_bias) for part in parts])
        if in_8_bits:
            scale = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)) / TOP_WEIGHT + 1e-30
            matrix /= scale[:, None]
            matrix = np.rint(matrix, out=matrix).astype(np.int8)
            weights[f"{name}.scale"] = scale
        weights[f"{name}.weight"] = matrix.T.copy()
    return weights


def patch_features(view: View, name: str, patches: int = PATCHES) -> Array:
    """Return the DINOv2 features of a view, resized to about so many patches."""
    transformer = load_transformer(name)
    side = math.sqrt(math.prod(view.shape) / patches)
    shape = tuple(
        min(max(round(pixels / side), 2), PATCHES // 2) * transformer.patch_size
        for pixels in view.shape
    )
    picture = resize(view.filled(view.levels), shape, PIL.Image.Resampling.BICUBIC)
    return transformer.forward((picture / TOP_LEVEL - MEAN) / DEVIATION)
