"""Writes a trained network in 8 bits, with the ranges of its activations taken from examples."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from segment.models.runtime import onnxruntime
from segment.models.stored import GRAPHS_FOLDER, QUANTIZED, load_weights, quantized_path
from segment.models.u_net import padded

# Their outputs are read as they are, and 256 levels would leave plateaus in them.
FLOAT_LAYERS = ("maps", "survey", "field", "alpha", "texture")
OPERATORS = ["Conv", "Relu", "Pad", "Resize", "Add"]


def quantize(network: str, folder: Path, examples: Iterable[np.ndarray]) -> None:
    """Write `network` beside its weights in `folder`, given (rows, columns, channels) inputs."""
    onnxruntime()  # which turns its telemetry off before it loads
    from onnxruntime import quantization

    model, float_nodes = _with_constants(network, folder)
    inputs = ({"input 0": padded(each[None].astype(np.float32))} for each in examples)

    class Examples(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(inputs, None)

    for stale in folder.glob(f"{network}.*.onnx"):
        stale.unlink()
    logging.disable(logging.WARNING)  # its advice to fold constants first, which is done
    try:
        with tempfile.TemporaryDirectory() as scratch:
            onnx.save(model, source := Path(scratch, "float.onnx"))
            quantization.quantize_static(
                source,
                quantized_path(network, folder),
                Examples(),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=OPERATORS,
                nodes_to_exclude=float_nodes,
                per_channel=True,
                reduce_range=True,  # seven bits of weight, so that AVX2's sums cannot overflow
                activation_type=quantization.QuantType.QUInt8,
            )
    finally:
        logging.disable(logging.NOTSET)


def _with_constants(network: str, folder: Path) -> tuple[onnx.ModelProto, list[str]]:
    """The graph with its weights inside it, and its nodes from the `FLOAT_LAYERS` onwards."""
    model = onnx.load(GRAPHS_FOLDER / f"{network}.onnx")
    graph, weights = model.graph, dict(load_weights(QUANTIZED[network], folder))
    del graph.input[1:]
    in_float = {f"{layer}.bias" for layer in FLOAT_LAYERS}
    float_nodes = []
    for node in list(graph.node):
        if node.op_type == "Transpose" and node.input[0] in weights:
            weights[node.output[0]] = weights.pop(node.input[0]).transpose(node.attribute[0].ints)
            graph.node.remove(node)
        elif in_float.intersection(node.input):
            in_float.update(node.output)
            float_nodes.append(node.name)
    used = {name for node in graph.node for name in node.input}
    graph.initializer.extend(
        onnx.numpy_helper.from_array(weights[name], name) for name in weights if name in used
    )
    return model, float_nodes
