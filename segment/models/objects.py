"""Chooses the networks that survey an image and draw its objects' maps, for a folder of weights."""

from dataclasses import replace
from pathlib import Path

from segment.models.runtime import Model, Weights
from segment.models.stored import load_float_model, load_model, load_weights, with_weights


def maps_network(folder: Path | None = None) -> Model:
    """Load the network that draws objects' maps, from the package or from `folder`."""
    if weights := _single_network(folder):
        return with_weights("object_maps_shallow", weights)
    # A network that was tuned on few examples errs more by chance, which two views even out.
    is_tuned = folder is not None and "tuned" in load_weights("objects", folder)
    return replace(load_model("object_maps", folder), is_run_twice=is_tuned)


def survey_network(folder: Path | None = None, is_exact: bool = False) -> Model:
    """Load the network that tells objects' size and presence: in float32 if it `is_exact`."""
    if weights := _single_network(folder):
        return with_weights("object_scale", weights)
    return (load_float_model if is_exact else load_model)("object_scale")


def tuned_traits(folder: Path | None) -> tuple[float | None, int | None]:
    """Return the objects' diameter and channel, where tuning learned them."""
    weights = load_weights("objects", folder) if folder else {}
    diameter, channel = weights.get("diameter"), weights.get("channel")
    return None if diameter is None else float(diameter), None if channel is None else int(channel)


def _single_network(folder: Path | None) -> Weights | None:
    """A folder of release 0.2.0 has one shallower network, which does both jobs."""
    weights = load_weights("objects", folder) if folder else None
    return weights if weights and "decode_more.0.bias" not in weights else None
