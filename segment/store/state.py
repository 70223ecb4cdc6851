"""The state file: all that a result needs to reopen, as plain arrays in an `.npz`."""

import json
import math
import zipfile
from collections.abc import Callable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy import sparse

from segment.about import DISTRIBUTION
from segment.graph.graph import Graph
from segment.graph.image_graph import SuperpixelGraph
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.labels.nodes import NodeLabels
from segment.partition.hierarchy import Hierarchy
from segment.partition.nested import NestedPartition
from segment.plain import from_plain, map_leaves, to_plain
from segment.recipes import Recipe
from segment.selection import (
    Edit,
    Request,
    Selection,
)
from segment.solved import Plan, Solved
from segment.spectral.spectrum import Part, Report, Spectrum
from segment.store import account
from segment.store.ownership import SavedResult
from segment.store.record import FORMAT, STATE_PART, STATE_RECORD, Record, file_digest, to_json
from segment.store.transaction import StagedPath
from segment.superpixels.rag import RAG

Array = np.ndarray
Arrays = dict[str, Array]

MOST_FEATURE_BYTES = 32_000_000  # a larger map is left out; only a much finer recut needs it
SELECTION_KINDS = {
    kind.__name__: kind for kind in (Selection, Runs, *get_args(Request), *get_args(Edit))
}


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """As `numpy.savez`, with light compression where that pays."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            buffer = BytesIO()
            np.save(buffer, array, allow_pickle=False)
            method = zipfile.ZIP_STORED if array.dtype.kind == "f" else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getbuffer(), method, 1)


def read_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)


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


def unpack(name: str, arrays: Arrays) -> Any:
    return json.loads(
        arrays[name].tobytes(),
        object_hook=lambda plain: arrays[plain["array"]] if set(plain) == {"array"} else plain,
    )


def pack_map(name: str, runs: Runs) -> Arrays:
    lengths = runs.lengths
    return {
        f"{name}.lengths": lengths.astype(np.min_scalar_type(lengths.max())),
        f"{name}.values": runs.values.astype(np.min_scalar_type(-int(runs.values.max()) - 1)),
    }


def unpack_map(name: str, arrays: Arrays, shape: tuple[int, ...]) -> Runs:
    lengths = arrays[f"{name}.lengths"].astype(np.int64)
    if lengths.sum() != math.prod(shape):
        raise ValueError(f"the {name} do not fill the image")
    return Runs(shape, lengths.cumsum() - lengths, arrays[f"{name}.values"].astype(np.int32))


def pack_request(source: Source, recipe: Recipe, selection: Selection, folder: Path) -> Arrays:
    """What was asked, the mask, and the pixels of an image that no file holds."""

    def unless_large(value: Any) -> Any:
        is_large = isinstance(value, np.ndarray) and value.nbytes > MOST_FEATURE_BYTES
        return np.empty(0) if is_large else value

    arrays = pack("recipe", map_leaves(account.of_recipe(recipe, folder), unless_large))
    arrays |= pack("selection", to_plain(selection))
    if source.mask is not None:
        arrays |= pack_map("mask", Runs.of(source.mask))
    if isinstance(source, Image) and not source.origin.digest:
        arrays |= {
            "pixels": source.pixels,
            "colour": np.array(source.colour),
            "channels": np.array(source.channels, int),
        }
    return arrays


def write_result(
    saved: SavedResult, fill: Callable[[StagedPath], Arrays], record: Record
) -> list[Path]:
    """Write the files that `fill` makes, a state file of the arrays it gives, and the record."""

    def fill_and_seal(stage: StagedPath) -> None:
        paths: dict[str, Path] = {}
        arrays = fill(lambda part: paths.setdefault(part, stage(part)))
        content = to_json(
            {"software": DISTRIBUTION, "format": FORMAT}
            | record
            | {
                "files": [*paths, STATE_PART],
                "digests": {part: file_digest(path) for part, path in paths.items()},
            }
        )
        write_arrays(stage(STATE_PART), {STATE_RECORD: np.frombuffer(content, np.uint8)} | arrays)
        stage("json").write_bytes(content)

    return saved.replace(fill_and_seal)


def pack_solved(solved: Solved, labelling: NodeLabels) -> Arrays:
    """Nested regions are kept. A straight cut is not: it is large, and serves only one count."""
    if not isinstance(nested := solved.partition, NestedPartition):
        return {}
    graph, regions, spectrum = solved.graph, nested.image_graph.rag, solved.spectrum
    parts = [[part.nodes, part.columns, part.vectors.astype(np.float32)] for part in spectrum.parts]
    plain = {
        "fineness": solved.plan.min_nodes,
        "weights": [graph.weights.data, graph.weights.indices, graph.weights.indptr],
        "sizes": graph.sizes,
        "looks": nested.image_graph.descriptors,
        "regions": [regions.area, regions.pairs, regions.length, regions.position],
        "values": spectrum.values,
        "parts": parts,
        "report": to_plain(spectrum.report),
        "hierarchy": [nested.hierarchy.parents, nested.hierarchy.altitudes],
        "level": nested.level,
        "labelling": [labelling.of_nodes, labelling.pixels, labelling.of_pixels],
    }
    return pack("solved", plain) | pack_map("nodes", Runs.of(graph.nodes))


def unpack_solved(
    arrays: Arrays, shape: tuple[int, ...], recipe: Recipe, seed: int
) -> tuple[Solved, NodeLabels]:
    plain = unpack("solved", arrays)
    weights = sparse.csr_array(tuple(plain["weights"]), (len(plain["sizes"]),) * 2)
    weights.check_format()
    graph = Graph(weights, unpack_map("nodes", arrays, shape).array(), plain["sizes"])
    parts = tuple(
        Part(nodes, columns, vectors.astype(float)) for nodes, columns, vectors in plain["parts"]
    )
    report = from_plain(plain["report"], {"Report": Report})
    spectrum = Spectrum(plain["values"], parts, recipe.laplacian, graph, report)
    image_graph = SuperpixelGraph(graph, plain["looks"], RAG(*plain["regions"]))
    nested = NestedPartition(image_graph, Hierarchy(*plain["hierarchy"]), plain["level"])
    solved = Solved(recipe, seed, Plan(plain["fineness"], 0), spectrum, nested)
    return solved, NodeLabels(graph, *plain["labelling"])
