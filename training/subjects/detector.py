"""Boxes around a photo's whole things, from DETR (Carion et al., 2020). Only training uses it."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

from training.device import DEVICE, half_precision
from training.sam import normalised

MODEL = "facebook/detr-resnet-50"
PIXELS = 512 * 512
LEAST_SCORE = 0.3
# The published weights name the ResNet's layers as timm does. Renamed, they do not need it.
_PARTS = {"conv": "convolution", "bn": "normalization"}
_RENAMED = {
    rf"(?:model|conv_encoder\.model)\.{theirs}\.": f"model.{ours}."
    for number, (short, part) in enumerate(_PARTS.items())
    for theirs, ours in (
        (f"{short}1", f"embedder.embedder.{part}"),
        *(
            (rf"layer{stage + 1}\.{block}\.{old}", f"encoder.stages.{stage}.layers.{block}.{new}")
            for stage, block in np.ndindex(4, 6)
            for old, new in (
                (rf"downsample\.{number}", f"shortcut.{part}"),
                *((f"{short}{layer + 1}", f"layer.{layer}.{part}") for layer in range(3)),
            )
        ),
    )
}


@dataclass(frozen=True)
class Detection:
    """A thing's likeliest `kind`, the chance that it is one of any kind, and its box.

    The box is [[top, left], [bottom, right]], in pixels.
    """

    kind: str
    score: float
    box: np.ndarray


@cache
def _model() -> Any:
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig
    from transformers.utils import logging

    logging.set_verbosity_error()
    config = DetrConfig.from_pretrained(MODEL)
    config.backbone_config = ResNetConfig(out_features=["stage4"])
    model, report = DetrForObjectDetection.from_pretrained(
        MODEL, config=config, key_mapping=_RENAMED, output_loading_info=True
    )
    assert not report["missing_keys"], report["missing_keys"]
    return model.eval().to(DEVICE, memory_format=torch.channels_last)


def detections(pixels: np.ndarray) -> list[Detection]:
    """Find the things in an 8-bit RGB picture, the surest first."""
    shape = np.array(pixels.shape[:2])
    size = np.rint(shape * math.sqrt(PIXELS / shape.prod())).astype(int)
    with torch.inference_mode(), half_precision():
        found = _model()(pixel_values=normalised(pixels, tuple(size.tolist())))
    chances = found.logits[0].float().softmax(-1)[:, :-1].cpu().numpy()
    centres, extents = (
        found.pred_boxes[0].float().cpu().numpy().reshape(-1, 2, 2)[..., ::-1].swapaxes(0, 1)
    )
    boxes = np.stack([centres - extents / 2, centres + extents / 2], 1).clip(0, 1) * shape
    scores, names = chances.sum(axis=1), _model().config.id2label
    return [
        Detection(names[int(chances[index].argmax())], float(scores[index]), boxes[index])
        for index in np.argsort(-scores)
        if scores[index] > LEAST_SCORE
    ]
