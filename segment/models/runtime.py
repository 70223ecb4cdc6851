"""Runs every network, on ONNX Runtime.

Each run takes one thread. Callers share the cores by splitting their input in a way that depends
on its size alone, so that results are the same on any number of cores, and forks are safe.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError

Weights = Mapping[str, Array]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
FATAL_ONLY = 4  # a level of ONNX Runtime's log; its errors are raised as well


@dataclass(frozen=True, eq=False)
class Model:
    """A network that is ready to run.

    Attributes
    ----------
    graph : Path
        An ONNX file. Its first inputs are the data, and any others are weights.
    weights : mapping of str to array
        Those weights, each under `prefix` and the input's name.
    provider : str
        The device, as ONNX Runtime names it.
    is_run_twice : bool
        Whether a U-Net's maps are averaged with those that it draws of its input upside down.
    """

    graph: Path
    weights: Weights = field(default_factory=dict)
    prefix: str = ""
    provider: str = CPU
    is_run_twice: bool = False


def run(model: Model, *arrays: Array) -> list[Array]:
    """Run a network on its inputs, and return its outputs."""
    session, names = _session(model.graph, model.provider)
    given = zip(names, arrays, strict=False)
    inputs = {name: np.ascontiguousarray(array, np.float32) for name, array in given}
    try:
        inputs |= {name: model.weights[model.prefix + name] for name in names[len(arrays) :]}
        return session.run(None, inputs)
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        if "alloc" in str(error):
            raise MemoryError(f"running the network {model.graph.stem}") from error
        raise InputError(f"the weights do not fit the network {model.graph.stem}") from error


def best_provider(graph: Path) -> str:
    """Return CUDA's provider if the user has installed it and it can load `graph`, else the CPU."""
    if CUDA not in onnxruntime().get_available_providers():
        return CPU
    onnxruntime().preload_dlls()  # finds the CUDA libraries that pip installed
    return str(_session(graph, CUDA)[0].get_providers()[0])


@cache
def onnxruntime() -> Any:
    """Import ONNX Runtime, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library loads
    import onnxruntime as library

    library.disable_telemetry_events()  # for Windows, and for a host that loaded it first
    return library


@lru_cache(maxsize=32)
def _session(graph: Path, provider: str) -> tuple[Any, list[str]]:
    """Load a graph, and list its inputs."""
    options = onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every size of input
    options.log_severity_level = FATAL_ONLY
    try:
        session = onnxruntime().InferenceSession(graph.read_bytes(), options, [provider])
    except Exception as error:
        raise InputError(f"{graph} is no network that ONNX Runtime can load") from error
    return session, [each.name for each in session.get_inputs()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_session.cache_clear)  # another thread may hold their locks
