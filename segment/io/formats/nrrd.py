"""NRRD, through pynrrd. Of the header, only the geometry is kept."""

import os
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.about import DISTRIBUTION
from segment.errors import InputError
from segment.image.source import Geometry, Source
from segment.image.units import Sizes, seconds
from segment.io.formats.scans import as_volumes, geometry_of, heights, library
from segment.io.grids import scanner_matrix
from segment.io.hyperstack import Hyperstack
from segment.io.raster import ReadOptions
from segment.io.stack import Stack
from segment.io.write import WindowedArray

SPACE_KINDS, COLOUR_KINDS = ("domain", "space", "???", "none"), ("rgb-color", "3-color")
# The signs that take each named space, with or without time, to left, posterior and superior.
TO_LPS = {"right-anterior-superior": (-1, -1, 1), "ras": (-1, -1, 1)}
TO_LPS |= {"left-anterior-superior": (1, -1, 1), "las": (1, -1, 1)}
WHOLE_FIELDS = ("space", "space dimension", "space origin", "space units")
# With the entry of each for an axis of time that the image's file lacks.
AXIS_FIELDS: dict[str, Any] = {"kinds": "time", "units": "", "centerings": "???"}
AXIS_FIELDS |= dict.fromkeys(("space directions", "spacings", "axis mins", "axis maxs"))
NUMERIC_FIELDS = ("space directions", "space origin", "spacings", "axis mins", "axis maxs")


def _header(path: Path) -> tuple[dict[str, Any], int]:
    """The fields, and where they end. pynrrd would drop the µ of µm, as it is not ASCII."""
    with path.open("rb") as file:
        lines = list(takewhile(bytes.strip, file))
        end = file.tell()
    texts = []
    for line in lines:
        text = os.fsdecode(line)
        if text.startswith(("space units", "units")):
            text = text.replace("\udcb5", "u").replace("µ", "u").replace("μ", "u")
            text = text.replace("Å", "angstrom").replace("\udcc5", "angstrom")
        if text.startswith(("data file", "datafile")) and ("LIST" in text.split() or "%" in text):
            raise InputError("its data is in several files; join them with `unu save`")
        texts.append(text)
    return library("nrrd").read_header(texts), end


def _letters(header: dict[str, Any]) -> str:
    """A letter for each axis, with the fastest first."""
    count = header["dimension"]
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * count)]
    directions, space = _directions(header), iter("XYZTQQQQQQQQQQQQ")
    letters = ""
    for kind, direction, side in zip(kinds, directions, header["sizes"], strict=True):
        if kind == "time":
            letters += "T"
        elif kind in SPACE_KINDS and (direction is not None or "space directions" not in header):
            letters += next(space)
        else:
            is_bytes = header["type"] in ("uchar", "unsigned char", "uint8", "uint8_t")
            is_rgb = kind in COLOUR_KINDS or (kind == "vector" and side == 3 and is_bytes)
            letters += "S" if is_rgb else "C"
    return letters


def _directions(header: dict[str, Any]) -> list[Array | None]:
    rows = header.get("space directions", [None] * header["dimension"])
    return [None if row is None or np.isnan(row).any() else np.asarray(row) for row in rows]


def _sizes(header: dict[str, Any], letters: str) -> Sizes:
    """The step along each axis, time included."""
    count = len(letters)
    steps = np.abs(header.get("spacings", np.full(count, np.nan))).tolist()
    pairs = zip(letters, steps, header.get("units", [""] * count), strict=True)
    sizes = {letter: (step, unit) for letter, step, unit in pairs if step > 0}
    directions = dict(zip(letters, _directions(header), strict=True))
    if placed := [letter for letter in "XYZT" if directions.get(letter) is not None]:
        columns = np.transpose([directions[letter] for letter in placed])
        units = header.get("space units", [""] * len(columns))
        for letter, side, column in zip(placed, heights(columns), columns.T, strict=True):
            own = {unit for unit, part in zip(units, column, strict=False) if part}
            sizes[letter] = side, own.pop() if len(own) == 1 else ""
    return sizes


def _geometry(header: dict[str, Any], letters: str, unit: str) -> Geometry:
    spatial = [letters.index(letter) for letter in "XYZ" if letter in letters]
    matrix, directions = np.eye(3, 4), _directions(header)
    for column, axis in enumerate(spatial):
        if (direction := directions[axis]) is not None:
            matrix[:, column] = [*direction, 0, 0][:3]
    matrix[:, 3] = np.nan_to_num([*header.get("space origin", ()), 0, 0, 0][:3])
    space = header.get("space", "").lower().removesuffix("-time").removesuffix("t")
    kept = {name: header[name] for name in WHOLE_FIELDS if name in header}
    axes = spatial + [axis for axis, letter in enumerate(letters) if letter == "T"]
    kept |= {name: [header[name][axis] for axis in axes] for name in AXIS_FIELDS if name in header}
    return geometry_of(
        "nrrd",
        np.reshape(TO_LPS.get(space, (1, 1, 1)), (3, 1)) * matrix,
        tuple(header["sizes"][spatial]),
        unit=unit,
        is_placed="space directions" in header,
        header={name: _plain(value) for name, value in kept.items()},
    )


def _plain(value: Any) -> Any:
    """As JSON holds it, with None for NaN."""
    if isinstance(value, list | np.ndarray):
        return [_plain(each) for each in value]
    return None if value != value else np.asarray(value).tolist()


def read_nrrd(path: Path, options: ReadOptions) -> Stack:
    options.pick_series(1)
    header, end = _header(path)
    letters, shape = _letters(header), tuple(header["sizes"][::-1].tolist())
    sizes = dict(_sizes(header, letters))
    interval = seconds(*sizes.pop("T", (0, "")))

    @cache
    def values() -> Array:
        with path.open("rb") as file:
            file.seek(end)
            return library("nrrd").read_data(header, file, str(path), index_order="C")

    detached = header.get("data file", header.get("datafile"))
    stack = Hyperstack(
        letters[::-1],
        shape,
        np.dtype(np.int16),  # a guide to its size; any type of NRRD's is a real number
        lambda index: values()[index],
        sizes,
        interval,
        geometry=_geometry(header, letters, sizes.get("X", (0, ""))[1]),
        companions=(str(path.parent / detached),) if detached else (),
    ).opened(options)
    stack.check_size(dict(zip(letters[::-1], shape, strict=True)).get("T", 1))  # read at once
    return stack


def _scanner_fields(source: Source) -> dict[str, Any]:
    """The geometry of a scan that was no NRRD file, or whose header was not kept."""
    place, matrix = source.geometry.place, scanner_matrix(source.geometry)
    axes = len(place["size"])
    fields = {
        "space": "left-posterior-superior",
        "space directions": matrix.T[:axes].tolist(),
        "space origin": matrix[:, 3],
        "kinds": ["domain"] * axes,
    }
    if place.get("unit"):
        fields["space units"] = [place["unit"]] * 3
    if source.interval:
        fields |= {"spacings": [None] * axes + [source.interval], "units": [""] * axes + ["s"]}
    return fields


def write_nrrd(path: Path, array: WindowedArray, source: Source) -> None:
    """Write a map of a scan, with the geometry of a NRRD image or else the scanner's."""
    place, values = source.geometry.place, as_volumes(array, source)
    if values.ndim > len(place["size"]):
        values = values.reshape(*place["size"], -1, order="F")
    header = dict(place["header"] if "header" in place else _scanner_fields(source))
    header.setdefault("kinds", ["domain"] * len(place["size"]))
    for name in header.keys() & AXIS_FIELDS:
        header[name] = [*header[name], AXIS_FIELDS[name]][: values.ndim]
    if rows := header.get("space directions"):
        header["space directions"] = [row or [None] * len(rows[0]) for row in rows]
    header |= {name: np.array(header[name], float) for name in NUMERIC_FIELDS if name in header}
    header["software"] = DISTRIBUTION
    library("nrrd").write(str(path), values, header, compression_level=4)
