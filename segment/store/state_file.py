"""The state file: all that a result needs to reopen, as plain arrays in an `.npz`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from segment._runtime.array_cache import ArrayCache, Arrays
from segment.graph.graph import Graph
from segment.graph.image_graph import SuperpixelGraph
from segment.image.channels import to_measure
from segment.image.runs import Runs
from segment.image.windows import shape_of, tiling
from segment.labels.base import ArrayLabels
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.labels.nodes import NodeLabels
from segment.partition.hierarchy import Hierarchy
from segment.partition.nested import NestedPartition
from segment.recipes import Recipe
from segment.selection import Count, Level
from segment.solved import Plan, Solved
from segment.spectral.spectrum import Part, Spectrum
from segment.state import ResultState
from segment.store.describe import of_recipe
from segment.superpixels.rag import RAG
from segment.tags import from_plain, map_leaves, to_plain

MOST_FEATURE_BYTES = 32_000_000  # a larger map is left out; only a much finer recut needs it


def pack(name: str, plain: Any) -> Arrays:
    """Nested dicts and lists as JSON under `name`, and the arrays in them as `name`.0, .1, …"""
    arrays: Arrays = {}

    def put_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        arrays[key := f"{name}.{len(arrays)}"] = value
        return {"array": key}

    text = json.dumps(map_leaves(plain, put_aside))
    return arrays | {name: np.frombuffer(text.encode(), np.uint8)}


def unpack(name: str, arrays: Any) -> Any:
    return json.loads(
        arrays[name].tobytes(),
        object_hook=lambda plain: arrays[plain["array"]] if set(plain) == {"array"} else plain,
    )


def state_arrays(state: ResultState, folder: Path) -> Iterator[Arrays]:
    """The arrays of a result's state file, some at a time, with paths as seen from `folder`."""

    def unless_large(value: Any) -> Any:
        is_large = isinstance(value, np.ndarray) and value.nbytes > MOST_FEATURE_BYTES
        return np.empty(0) if is_large else value

    source: Any = state.source
    yield pack("recipe", map_leaves(of_recipe(state.recipe, folder), unless_large))
    yield pack("selection", to_plain(state.selection))
    if source.kind != "whole":
        yield from _pack_chunks("chunk", state.unedited)
        yield from _pack_chunks("nuclei", state.found_nuclei) if state.found_nuclei else ()
        return
    if state.found_nuclei:
        yield _pack_map("nuclei", Runs.of(state.found_nuclei.read()))
    yield _pack_map("labels", Runs.of(state.labels.segments().labels()))
    if source.mask is not None:
        yield _pack_map("mask", Runs.of(source.mask))
    if source.has_pixels and not source.origin.digest:
        channels = np.array(source.channels, int)
        yield {"pixels": source.pixels, "colour": np.array(source.colour), "channels": channels}
        if (every := to_measure(source)) is not source:
            image = every.read()
            plain = {"pixels": image.pixels, "colour": image.colour, "names": image.channel_names}
            yield pack("every_channel", plain)
    # A straight cut's graph is not kept: it is large, and serves only one count.
    if has_hierarchy := state.solves.own and state.recipe.nests:
        yield _pack_solved(state.solved, state.node_labels)
    is_derived = has_hierarchy and isinstance(state.selection.request, Count | Level)
    if state.selection.edits and state.unedited and not is_derived:
        yield pack("unedited", to_plain(Runs.of(state.unedited.read())))


def read_state(path: Path, shape: tuple[int, ...], block: tuple[int, ...]) -> dict[str, Any]:
    """The content of a state file by name. Any chunks of labels are copied to a temporary cache."""
    with np.load(path, allow_pickle=False) as stored:
        packed = {"recipe", "selection", "unedited", "solved", "every_channel"} & set(stored)
        state = {name: unpack(name, stored) for name in packed}
        for name in {"labels", "mask", "nodes", "nuclei"}:
            if f"{name}.values" in stored:
                state[name] = _unpack_map(name, stored, shape)
        state |= {name: stored[name] for name in {"pixels", "colour", "channels"} & set(stored)}
        if "chunk" in stored:
            state["chunks"] = _unpack_chunks("chunk", stored, shape, block)
        if "nuclei" in stored:
            state["nuclei"] = _unpack_chunks("nuclei", stored, shape, block)
        elif "nuclei" in state:
            state["nuclei"] = ArrayLabels(state["nuclei"])
    return state


def unpack_solved(state: dict[str, Any], recipe: Recipe, seed: int) -> tuple[Solved, NodeLabels]:
    """The hierarchy that a state file holds, and the labels on its nodes."""
    plain = state["solved"]
    weights = sparse.csr_array(tuple(plain["weights"]), (len(plain["sizes"]),) * 2)
    weights.check_format()
    graph = Graph(weights, state["nodes"].array(), plain["sizes"])
    parts = tuple(
        Part(nodes, columns, vectors.astype(float)) for nodes, columns, vectors in plain["parts"]
    )
    spectrum = Spectrum(
        plain["values"], parts, recipe.laplacian, graph, from_plain(plain["report"])
    )
    rag = RAG(*plain["regions"])
    image_graph = SuperpixelGraph(graph, plain["looks"], rag, subject=plain.get("subject"))
    nested = NestedPartition(image_graph, Hierarchy(*plain["hierarchy"]), plain["level"])
    solved = Solved(recipe, seed, Plan(plain["fineness"], 0), spectrum, nested)
    return solved, NodeLabels(graph, *plain["labelling"])


def _pack_solved(solved: Solved, labels: NodeLabels) -> Arrays:
    graph, nested, spectrum = solved.graph, solved.nested, solved.spectrum
    rag = nested.image_graph.rag
    parts = [[part.nodes, part.columns, part.vectors.astype(np.float32)] for part in spectrum.parts]
    plain = {
        "fineness": solved.plan.min_nodes,
        "weights": [graph.weights.data, graph.weights.indices, graph.weights.indptr],
        "sizes": graph.sizes,
        "looks": nested.image_graph.descriptors,
        "regions": [rag.area, rag.pairs, rag.length, rag.position],
        "values": spectrum.values,
        "parts": parts,
        "report": to_plain(spectrum.report),
        "hierarchy": [nested.hierarchy.parents, nested.hierarchy.altitudes],
        "level": nested.level,
        "labelling": [labels.of_nodes, labels.pixels, labels.of_pixels],
        "subject": nested.image_graph.subject,
    }
    return pack("solved", plain) | _pack_map("nodes", Runs.of(graph.nodes))


def _pack_chunks(name: str, labels: Any) -> Iterator[Arrays]:
    yield {name: np.array(labels.chunk)}
    for index, (_, runs) in enumerate(labels.chunks()):
        yield _pack_map(f"{name}-{index}", runs)


def _unpack_chunks(
    name: str, arrays: Any, shape: tuple[int, ...], block: tuple[int, ...]
) -> ChunkedLabels:
    chunk, cache = tuple(arrays[name].tolist()), ArrayCache.temporary()
    found = [
        put_chunk(cache, index, _unpack_map(f"{name}-{index}", arrays, shape_of(window)))
        for index, window in enumerate(tiling(shape, chunk))
    ]
    return ChunkedLabels(cache, shape, chunk, block, np.unique(np.concatenate(found)))


def _pack_map(name: str, runs: Runs) -> Arrays:
    lengths = runs.lengths
    return {
        f"{name}.lengths": lengths.astype(np.min_scalar_type(lengths.max())),
        f"{name}.values": runs.values.astype(
            np.min_scalar_type(-max(int(runs.values.max()), 0) - 1)
        ),
    }


def _unpack_map(name: str, arrays: Any, shape: tuple[int, ...]) -> Runs:
    return Runs.of_lengths(shape, arrays[f"{name}.lengths"], arrays[f"{name}.values"])
