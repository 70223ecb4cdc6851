"""Finds a DINOv2 model in a folder or on the Hugging Face hub. Nothing else uses the network."""

import json
import os
from pathlib import Path
from typing import Any

from segment._runtime.arrays import Array
from segment.errors import InputError

DEFAULT_MODEL = "facebook/dinov2-small"
REVISIONS = {DEFAULT_MODEL: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
FILES = ("config.json", "model.safetensors")


def read_model(name: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Read the settings and the weights of a DINOv2 model, by its folder or its name on the hub."""
    from safetensors import SafetensorError

    folder = Path(name) if os.path.isdir(name) else _fetched(name)
    try:
        settings = json.loads((folder / FILES[0]).read_bytes())
        if not (kind := settings["model_type"]).startswith("dinov2"):
            raise InputError(f"{name!r} is a {kind} model, not DINOv2")
        files = sorted(folder.glob("*.safetensors")) or [folder / FILES[1]]
        shards = [_tensors_in(path) for path in files]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"cannot load the model in {folder}: it needs a whole {' and '.join(FILES)}"
        ) from error
    weights = {key.split(f"{kind}.")[-1]: each[key] for each in shards for key in each}
    return settings, weights


def _tensors_in(path: Path) -> dict[str, Array]:
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        names = file.keys()
        if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
            import ml_dtypes  # noqa: F401  (teaches NumPy that type, but takes half a second)
        return {name: file.get_tensor(name) for name in names}


def _fetched(name: str) -> Path:
    """Return a model's folder in the hub's cache, and download it first if it is not there."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_CACHE

    revision = REVISIONS.get(name)
    # The cache's layout is public, and the client takes a tenth of a second to import.
    pinned = Path(HF_HUB_CACHE, f"models/{name}".replace("/", "--"), "snapshots")
    if revision and all((pinned / revision / file).is_file() for file in FILES):
        return pinned / revision
    try:
        # Given a branch, the client would ask the network first, even for a cached file.
        paths = [hub.try_to_load_from_cache(name, file, revision=revision) for file in FILES]
        if not all(isinstance(path, str) for path in paths):
            # This fails at once when offline, where a download would retry for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, FILES[0], revision=revision))
            paths = [hub.hf_hub_download(name, file, revision=revision) for file in FILES]
        return Path(str(paths[-1])).parent
    except Exception as error:  # the client raises its own, its HTTP library's and standard ones
        option = f" --revision {revision}" if revision else ""
        raise InputError(
            f"cannot download the model {name!r}: run `hf download {name}{option}` while online, "
            f"or name a folder that holds its {' and '.join(FILES)}"
        ) from error
