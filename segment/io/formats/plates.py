"""The fields of an OME-Zarr plate or well. It needs no numeric library."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


def fields_of(described: Callable[[str], Mapping[str, Any]]) -> list[str]:
    """The path of each field within a plate or well, and none within anything else.

    `described` gives the OME attributes of the group at a path, which is "" for the top.
    """
    top = described("")
    if "plate" not in top:
        return [image["path"] for image in top.get("well", {}).get("images", ())]
    wells = [well["path"] for well in top["plate"]["wells"]]
    return [
        f"{well}/{image['path']}" for well in wells for image in described(well)["well"]["images"]
    ]


def fields_in(store: Path) -> list[Path]:
    """The folder of each field of a plate or well on disk. A damaged one has none."""

    def described(path: str) -> Mapping[str, Any]:
        if (file := store / path / "zarr.json").is_file():
            return dict(json.loads(file.read_bytes())["attributes"].get("ome", {}))
        return dict(json.loads((store / path / ".zattrs").read_bytes()))

    with suppress(OSError, ValueError, KeyError, TypeError):  # reading it will name the cause
        fields = [Path(each) for each in fields_of(described)]
        if not any(each.is_absolute() or ".." in each.parts for each in fields):
            return [store / each for each in fields]
    return []
