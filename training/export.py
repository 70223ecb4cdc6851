"""python -m training.export [NAME...]: writes each network's ONNX graph into the package.

Run it after changing a network's layers. A graph holds no weights: it takes them as inputs, under
their stored names, so that one graph serves every folder of weights.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from segment.learning.networks.layers import Block, export
from segment.learning.objects.network import ObjectNetwork
from segment.models.stored import GRAPHS_FOLDER
from training import dino
from training.clicks.network import MEASURES, ClickNetwork
from training.contours import ContourNetwork
from training.head import Head
from training.matting.network import GUIDES, MattingNetwork
from training.merging import BoundaryClassifier
from training.subjects.network import FEATURES, SubjectNetwork

OPSET = 20
SURVEY = partial(ObjectNetwork, is_survey=True)
TOKENS = (-3, dino.WIDTH)
PATCHES = [(-3, -4, 12), (-5, -5, dino.WIDTH)]


@dataclass(frozen=True)
class Definition:
    """A network, the method that the product runs, and the shape of an example of each input.

    A negative side may differ between runs.
    """

    network: Callable[[], nn.Module]
    method: str
    shapes: Sequence[tuple[int, ...]]

    def examples(self) -> list[Tensor]:
        return [torch.randn([abs(side) for side in shape]) for shape in self.shapes]


DEFINITIONS = {
    "contour": Definition(ContourNetwork, "predict", [(1, -48, -64, 3)]),
    "object_maps": Definition(ObjectNetwork, "predict_maps", [(-2, -48, -64, 3)]),
    "object_maps_shallow": Definition(SURVEY, "predict_maps", [(-2, -48, -64, 3)]),
    "object_scale": Definition(SURVEY, "predict_scale", [(-2, -48, -64, 3)]),
    "matting": Definition(MattingNetwork, "predict", [(1, -48, -64, GUIDES)]),
    "head_outline": Definition(
        lambda: Head(1152, 75, 28), "predict_outline", [(1, -5, -6, 1152), (1, -5, -6, 75)]
    ),
    "head_contour": Definition(
        lambda: Head(1152, 75, 28), "predict_contour", [(1, 64, -5, -6), (1, -10, -12, 28)]
    ),
    "boundary": Definition(lambda: BoundaryClassifier(39), "predict", [(39, -7)]),
    "clicks": Definition(ClickNetwork, "forward", [(1, -7, MEASURES), (1, 3, -7, -7), (1, -7)]),
    "subject": Definition(SubjectNetwork, "predict", [(1, -5, -7, 3, FEATURES), (1, -40, -56, 3)]),
    "dino_embed": Definition(dino.Ends, "embed", PATCHES),
    "dino_embed_antialiased": Definition(partial(dino.Ends, True), "embed", PATCHES),
    "dino_attend": Definition(
        partial(dino.Layer, dino.Linear), "attend", [(2, -3, 4), (2, 4, -5), (2, -5, 4)]
    ),
    "dino_attend_to_sample": Definition(
        partial(dino.Layer, dino.Linear),
        "attend_to_sample",
        [(2, -3, 4), (2, -5, 4), (2, -5, 4), (-5,)],
    ),
    "dino_normalize": Definition(dino.Ends, "normalize", [TOKENS]),
}
for suffix, linear in (("", dino.Linear), ("_int8", dino.Int8Linear)):
    layer = partial(dino.Layer, linear)
    DEFINITIONS |= {
        f"dino_project{suffix}": Definition(layer, "queries_keys_values", [TOKENS]),
        f"dino_feed_forward{suffix}": Definition(layer, "feed_forward", [TOKENS] * 2),
        f"dino_gated{suffix}": Definition(partial(layer, True), "feed_forward", [TOKENS] * 2),
    }


def stored_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """A network's weights as its graph takes them. DINOv2's layers hold theirs in that form."""
    return export(network) or {name: each.numpy() for name, each in network.named_buffers()}


class _WithoutWeights(nn.Module):
    """One method of a network, as a function of its inputs and then its stored weights."""

    def __init__(self, network: nn.Module, method: str, names: list[str]) -> None:
        super().__init__()
        self.inner = _Method(network.eval(), method)
        self.names = names
        for module in network.modules():
            if isinstance(module, Block):
                module.conv = fuse_conv_bn_eval(module.conv, module.norm)
                module.norm = nn.Identity()

    def forward(self, inputs: list[Tensor], weights: list[Tensor]) -> Tensor | tuple[Tensor, ...]:
        parameters = {}
        for name, weight in zip(self.names, weights, strict=True):
            path, _, kind = f"network.{name}".rpartition(".")
            layer = self.inner.get_submodule(path)
            if isinstance(layer, Block):
                path += ".conv"
            if isinstance(layer, Block | nn.Conv2d | nn.Linear) and kind == "weight":
                weight = weight.T if weight.ndim == 2 else weight.permute(3, 2, 0, 1)
            parameters[f"{path}.{kind}"] = weight
        return torch.func.functional_call(self.inner, parameters, tuple(inputs))


class _Method(nn.Module):
    def __init__(self, network: nn.Module, method: str) -> None:
        super().__init__()
        self.network = network
        self.method = method

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return getattr(self.network, self.method)(*inputs)


def graph_of(definition: Definition) -> onnx.ModelProto:
    """Trace a network into a graph that takes its inputs, and then the weights that it uses."""
    network = definition.network()
    weights = {name: torch.tensor(values) for name, values in stored_weights(network).items()}
    free = [
        {axis: torch.export.Dim.DYNAMIC for axis, side in enumerate(shape) if side < 0}
        for shape in definition.shapes
    ]
    model = torch.onnx.export(
        _WithoutWeights(network, definition.method, list(weights)).eval(),
        (definition.examples(), list(weights.values())),
        input_names=[*(f"input {index}" for index in range(len(free))), *weights],
        dynamic_shapes=(free, [{}] * len(weights)),
        opset_version=OPSET,
        verbose=False,
    ).model_proto
    _strip(model.graph)
    return model


def _strip(graph: onnx.GraphProto) -> None:
    """Drop unused weights, the exporter's stack traces, and all sizes, so that any widths fit."""
    used = {name for node in graph.node for name in node.input}
    for value in [value for value in graph.input if value.name not in used]:
        graph.input.remove(value)
    graph.ClearField("value_info")
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    for value in (*graph.input, *graph.output):
        for side in value.type.tensor_type.shape.dim:
            side.Clear()


if __name__ == "__main__":
    for name in sys.argv[1:] or DEFINITIONS:
        onnx.save(graph_of(DEFINITIONS[name]), GRAPHS_FOLDER / f"{name}.onnx")
