"""SAM 2.1 tiny (Ravi et al., 2024) following one mask through a clip, as a peer to compare with."""

from functools import cache

import numpy as np
import torch
from torch.nn import functional
from transformers import Sam2VideoInferenceSession, Sam2VideoModel

from segment.models.dino import DEVIATION, MEAN

MODEL = "facebook/sam2.1-hiera-tiny"
SIDE = 1024
PRECISION = torch.bfloat16


@cache
def model() -> Sam2VideoModel:
    return Sam2VideoModel.from_pretrained(MODEL, dtype=PRECISION).eval()


def resized(planes: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    return functional.interpolate(planes.float(), shape, mode="bilinear", antialias=True)


def followed(frames: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The object's mask in each of some RGB frames, given that in the first."""
    values = torch.from_numpy((frames.astype(np.float32) / 255 - MEAN) / DEVIATION)
    video = resized(values.permute(0, 3, 1, 2), (SIDE, SIDE))
    session = Sam2VideoInferenceSession(video, *first.shape, dtype=PRECISION)
    prompt = resized(torch.from_numpy(first)[None, None], (SIDE, SIDE)) >= 0.5
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, prompt.float())
    session.obj_with_new_inputs = [1]
    with torch.inference_mode():
        outputs = model().propagate_in_video_iterator(session, start_frame_idx=0)
        return np.array([resized(each.pred_masks, first.shape)[0, 0] > 0 for each in outputs])
