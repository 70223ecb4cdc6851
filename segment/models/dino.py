"""DINOv2 patch features. The only module that imports PyTorch or can reach the network."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image

from segment.errors import InputError, needs
from segment.image.values import TOP_LEVEL
from segment.image.view import View, resize

PATCHES = 45 * 30
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@contextmanager
def _quiet_loading() -> Iterator[None]:
    from transformers.utils import logging

    was_shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if was_shown:
            logging.enable_progress_bar()


def _on_new_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function on a new thread, as after a fork OpenMP hangs on one that has used it."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    (thread := threading.Thread(target=run, name="segment")).start()
    thread.join()
    return outcome.result()


@lru_cache(maxsize=2)
def load_model(name: str) -> Any:
    """Load a DINOv2 model by its Hugging Face name or folder, on the GPU if there is one."""
    return _on_new_thread(_load, name)


def _load(name: str) -> Any:
    torch = needs("torch", "deep", 'the "deep" recipe needs')
    load = needs("transformers", "deep", 'the "deep" recipe needs').AutoModel.from_pretrained
    if not threading.main_thread().is_alive():  # Python's thread pools then refuse work
        os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")
    try:
        with _quiet_loading():
            try:  # the hub's client would ask the network first, even for a cached model
                model = load(name, local_files_only=True, trust_remote_code=False)
            except OSError:
                model = load(name, trust_remote_code=False)
    except Exception as error:  # the client raises its own, httpx's and the standard ones
        raise InputError(
            f"cannot load the model {name!r}: fetch it with `hf download {name}` "
            "while online, or name a folder that holds a DINOv2 model"
        ) from error
    if not model.config.model_type.startswith("dinov2"):
        raise InputError(f"{name!r} is a {model.config.model_type} model, not DINOv2")
    gpu = torch.accelerator.current_accelerator(check_available=True)
    return model.to(gpu or "cpu", torch.float32).eval()


def class_token(name: str) -> np.ndarray:
    """Return the model's class token, which identifies its weights."""
    return load_model(name).embeddings.cls_token.detach().cpu().numpy().ravel()


def forward(model: Any, picture: np.ndarray) -> np.ndarray:
    """Return (rows, columns, 3, channels) unit patch features at ⅓, ⅔ and all of DINOv2's depth."""
    import torch

    rows, columns = np.array(picture.shape[:2]) // model.config.patch_size
    abilities: dict[str, Any] = (
        getattr(torch.cpu, "get_capabilities", dict)() if model.device.type == "cpu" else {}
    )
    has_bfloat16 = bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, has_bfloat16):
        batch = torch.from_numpy(picture).permute(2, 0, 1)[None].to(model.device)
        states = model(pixel_values=batch, output_hidden_states=True).hidden_states
        layers = [
            model.layernorm(states[math.ceil((len(states) - 1) * third / 3)][0, -rows * columns :])
            for third in (1, 2, 3)
        ]
        tokens = torch.nn.functional.normalize(torch.stack(layers, 1).float(), dim=-1)
    return tokens.cpu().numpy().reshape(rows, columns, 3, -1)


def patch_features(view: View, name: str) -> np.ndarray:
    """Return the DINOv2 features of a view, resized to about `PATCHES` patches."""
    model = load_model(name)
    side = math.sqrt(math.prod(view.shape) / PATCHES)
    shape = tuple(
        min(max(round(pixels / side), 2), PATCHES // 2) * model.config.patch_size
        for pixels in view.shape
    )
    picture = resize(view.filled(view.levels), shape, PIL.Image.Resampling.BICUBIC)
    return _on_new_thread(forward, model, (picture / TOP_LEVEL - MEAN) / DEVIATION)
