"""Candidate masks of a photo, from SAM 2.1 (Ravi et al., 2024). Only training uses it."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from segment.models.dino import DEVIATION, MEAN
from training.device import DEVICE, half_precision

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE = 1024
GRID_PROMPTS, PROMPTS, PROMPTS_AT_ONCE = 36, 76, 4
LEAST_QUALITY, LEAST_STABILITY = 0.4, 0.6
COVERING_QUALITY, COVERING_STABILITY = 0.6, 0.8
UNCOVERED_PULL = 4


@dataclass(frozen=True)
class Masks:
    """(n, rows, columns) masks, SAM's own estimate of their IoU, and how sharp their edges are."""

    masks: np.ndarray
    quality: np.ndarray
    stability: np.ndarray


@cache
def _model() -> Any:
    from transformers import Sam2Model
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return Sam2Model.from_pretrained(MODEL).eval().to(DEVICE)


def normalised(pixels: np.ndarray, shape: tuple[int, ...]) -> torch.Tensor:
    """An 8-bit RGB picture at a new size, as a batch for a network that learned on ImageNet."""
    values = torch.from_numpy((pixels.astype(np.float32) / 255 - MEAN) / DEVIATION).to(DEVICE)
    return functional.interpolate(
        values.permute(2, 0, 1)[None], shape, mode="bilinear", antialias=True
    )


class Prompter:
    """SAM's view of one 8-bit RGB picture, which any number of prompts can share."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.shape = pixels.shape[:2]
        with torch.inference_mode(), half_precision():
            self._embeddings = _model().get_image_embeddings(normalised(pixels, (SIDE, SIDE)))

    def ask(
        self,
        points: np.ndarray,
        inside: np.ndarray,
        several: bool = True,
        hint: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits and qualities for (prompts, points, 2) rows and columns, each inside or not."""
        places = ((points + 0.5) * SIDE / np.array(self.shape))[..., ::-1].copy()
        masks = None
        if hint is not None:  # the logits of an earlier answer
            masks = functional.interpolate(
                torch.from_numpy(hint).to(DEVICE)[None, None], SIDE // 4, mode="bilinear"
            )
        with torch.inference_mode(), half_precision():
            found = _model()(
                image_embeddings=self._embeddings,
                input_points=torch.from_numpy(places).float()[None].to(DEVICE),
                input_labels=torch.from_numpy(inside).long()[None].to(DEVICE),
                input_masks=masks,
                multimask_output=several,
            )
        logits = functional.interpolate(found.pred_masks[0].float(), self.shape, mode="bilinear")
        return logits.flatten(0, 1).cpu().numpy(), found.iou_scores.float().flatten().cpu().numpy()


def stability_of(logits: np.ndarray) -> float:
    """How little a mask changes with its threshold, from 0 to 1."""
    return np.count_nonzero(logits > 1) / max(np.count_nonzero(logits > -1), 1)


def _grid(shape: tuple[int, ...]) -> np.ndarray:
    step = math.sqrt(math.prod(shape) / GRID_PROMPTS)
    counts = np.maximum(np.round(np.divide(shape, step)), 1).astype(int)
    return ((np.argwhere(np.ones(counts, bool)) + 0.5) * shape / counts).astype(int)


def _least_known(covered: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Points far from every `known` border and prompt, above all where no mask has `covered`."""
    room = ndimage.distance_transform_edt(np.pad(~known, 1))[1:-1, 1:-1]
    room *= np.where(covered, 1, UNCOVERED_PULL)
    rows, columns = np.indices(room.shape, sparse=True)
    points = []
    for _ in range(PROMPTS_AT_ONCE):
        points.append(np.unravel_index(room.argmax(), room.shape))
        room = np.minimum(room, np.hypot(rows - points[-1][0], columns - points[-1][1]))
    return np.array(points)


def candidates(pixels: np.ndarray) -> Masks:
    """All three masks of each prompt: first on a grid, then wherever least is known."""
    prompter, waiting = Prompter(pixels), _grid(pixels.shape[:2])
    covered, known = np.zeros((2, *pixels.shape[:2]), bool)
    masks, qualities, stabilities = [], [], []
    for _ in range(PROMPTS // PROMPTS_AT_ONCE):
        waiting = waiting if len(waiting) else _least_known(covered, known)
        points, waiting = waiting[:PROMPTS_AT_ONCE], waiting[PROMPTS_AT_ONCE:]
        known[tuple(points.T)] = True
        answers = prompter.ask(points[:, None], np.ones((len(points), 1)))
        for logits, quality in zip(*answers, strict=True):
            stability = stability_of(logits)
            if quality > LEAST_QUALITY and stability > LEAST_STABILITY:
                masks.append(mask := logits > 0)
                qualities.append(quality)
                stabilities.append(stability)
                if quality > COVERING_QUALITY and stability > COVERING_STABILITY:
                    covered |= mask
                    known[1:] |= mask[1:] != mask[:-1]
                    known[:, 1:] |= mask[:, 1:] != mask[:, :-1]
    return Masks(
        np.array(masks, bool).reshape(-1, *covered.shape),
        np.array(qualities),
        np.array(stabilities),
    )
