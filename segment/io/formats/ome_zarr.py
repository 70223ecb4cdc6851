"""OME-Zarr 0.4 and 0.5, and plain Zarr arrays."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from segment.about import DISTRIBUTION
from segment.errors import InputError, needs
from segment.image.source import Geometry, Source
from segment.image.units import long_name, seconds, symbol
from segment.image.windows import Window, tiling
from segment.io.axes import Layout
from segment.io.formats.arrays import array_stack
from segment.io.formats.plates import fields_of
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack
from segment.io.write import WindowedArray, sizes_of

CHUNKS = {2: (1024, 1024), 3: (32, 256, 256)}
SMALLEST_LEVEL = 256
RGB = ["FF0000", "00FF00", "0000FF"]


def library() -> Any:
    return needs("zarr", "tiles", "Zarr, and images that are cut in tiles, need")


def read_zarr(path: Path, options: ReadOptions) -> Stack:
    return from_zarr(library().open(path, mode="r"), options)


def _described(node: Any) -> dict[str, Any]:
    return dict(node.attrs.get("ome", node.attrs))


def from_zarr(node: Any, options: ReadOptions) -> Stack:
    if hasattr(node, "shape"):
        return array_stack(node, options)
    if fields := fields_of(lambda path: _described(node[path] if path else node)):
        node = node[fields[options.pick_series(len(fields), "fields", fields)]]
    elif "bioformats2raw.layout" in _described(node):
        node = node[str(options.pick_series(sum(map(str.isdigit, node.group_keys()))))]
    else:
        options.pick_series(1)
    if not (about := _described(node)).get("multiscales"):
        raise InputError("this Zarr group holds no OME image; name a group or array within it")
    scales = about["multiscales"][0]
    if not (levels := [each for each in scales["datasets"] if each["path"] in node]):
        raise InputError("the OME-Zarr is incomplete: none of its levels is there")
    array, described = node[levels[0]["path"]], scales.get("axes", list("tczyx"))
    described = [each if isinstance(each, dict) else {"name": each} for each in described]
    axes, scale, shift = _letters(described), np.ones(array.ndim), np.zeros(array.ndim)
    for holder in (levels[0], scales):
        for change in holder.get("coordinateTransformations", []):
            factors = change.get("scale", 1)
            scale, shift = scale * factors, shift * factors + change.get("translation", 0)
    units = [each.get("unit", "") for each in described]
    layout = Layout.of(axes, array.shape, options)
    sizes = {axes[i]: (float(scale[i]), units[i] and symbol(units[i])) for i in layout.spatial}
    offset = [float(shift[index] / scale[index]) for index in layout.spatial]
    geometry = Geometry("zarr", {"version": about.get("version", "0.4"), "offset": offset})
    calibrated = layout.calibrated(axes, sizes, geometry)
    channels = about.get("omero", {}).get("channels", [])
    shown = [str(each.get("color")).upper() for each in channels]
    names = layout.named([str(each.get("label") or "") for each in channels])
    is_rgb = array.dtype == np.uint8 and shown in ([], RGB) and layout.channels in ((), (0, 1, 2))

    def read(window: Window, frame: int) -> Raster:
        pixels = layout.arranged(array.oindex[layout.index(window, frame)])
        colour = is_rgb and pixels.shape[-1] == 3
        raster = Raster(pixels, colour, channels=layout.channels, channel_names=names, **calibrated)
        return raster.chosen(options)

    interval = None if layout.time is None else seconds(scale[layout.time], units[layout.time])
    return layout.stack(read, array.dtype.itemsize, interval, by_window=True)


def _letters(described: list[dict[str, Any]]) -> str:
    names = [str(each["name"]).upper() for each in described]
    kinds = {"time": "T", "channel": "C"}
    letters = [
        kinds.get(each.get("type", ""), name if name in "TCZYX" else "")
        for each, name in zip(described, names, strict=True)
    ]
    unnamed = [index for index, letter in enumerate(letters) if not letter]
    for index, letter in zip(
        unnamed[::-1], (each for each in "XYZQQ" if each not in letters), strict=False
    ):
        letters[index] = letter
    return "".join(letters)


def _create_levels(path: Path, source: Source, dtype: Any) -> list[Any]:
    """An empty label image that lies where `source` does. Returns the array of each level."""
    is_zarr, axes = source.geometry.kind == "zarr", len(source.spacing)
    version = "0.5" if is_zarr and source.geometry.place["version"] == "0.5" else "0.4"
    sizes = [sizes_of(source).get(axis, (1.0, "")) for axis in "ZYX"[-axes:]]
    described = [
        {"name": letter, "type": "space"} | ({"unit": long_name(unit)} if long_name(unit) else {})
        for letter, (_, unit) in zip("zyx"[-axes:], sizes, strict=True)
    ]
    scale, chunks = [size for size, _ in sizes], CHUNKS[axes]
    place = source.geometry.place  # an offset is in pixels; earlier records have a translation
    corner = list(place.get("translation", np.multiply(place.get("offset", 0), scale).tolist()))
    if source.is_timed:
        described.insert(
            0, {"name": "t", "type": "time"} | ({"unit": "second"} if source.interval else {})
        )
        scale, chunks, corner = [source.interval or 1.0, *scale], (1, *chunks), [0.0, *corner]
    group = library().open_group(path, mode="w", zarr_format=2 + (version == "0.5"))
    levels, datasets = [], []
    for level in range(1 + max(math.ceil(math.log2(max(source.shape[-2:]) / SMALLEST_LEVEL)), 0)):
        factors = np.array([*[1] * (len(scale) - 2), 2**level, 2**level])
        shape = tuple((-(-np.array(source.shape) // factors)).tolist())
        layout: dict[str, Any] = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
        if version == "0.5":
            layout = {"dimension_names": [each["name"] for each in described]}
        array = group.create_array(
            str(level),
            shape=shape,
            dtype=dtype,
            chunks=tuple(map(min, chunks, shape)),
            fill_value=0,
            **layout,
        )
        levels.append(array)
        changes = [
            {"type": "scale", "scale": (factors * scale).tolist()},
            {"type": "translation", "translation": corner},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": changes})
    scales = {
        "name": "labels",
        "axes": described,
        "datasets": datasets,
        "type": "nearest",
        "metadata": {"method": DISTRIBUTION},
    }
    if version == "0.5":
        group.attrs["ome"] = {"version": version, "multiscales": [scales], "image-label": {}}
    else:
        group.attrs.update(
            {"multiscales": [scales | {"version": version}], "image-label": {"version": version}}
        )
    return levels


def write_zarr(path: Path, array: WindowedArray, source: Source) -> None:
    """Write a map of an image as a multiscale OME-Zarr, block by block."""
    levels = _create_levels(path, source, array.dtype)
    for block in array.filled:
        levels[0][block] = array.read(block)
    for finer, level in pairwise(levels):
        for block in tiling(level.shape, source.block):
            doubled = (*block[:-2], *(slice(2 * span.start, 2 * span.stop) for span in block[-2:]))
            if (values := finer[doubled][..., ::2, ::2]).any():
                level[block] = values
