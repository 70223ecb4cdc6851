"""DINOv2 features beside the photo cues."""

import os
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import PIL.Image

from segment.cues.base import Cues, Maps
from segment.cues.convolution import convolve
from segment.cues.dino import class_token, patch_features
from segment.cues.features import Features, fewer_channels
from segment.cues.network import (
    Weights,
    dense,
    fingerprint,
    load_weights,
    sigmoid,
    unfold,
)
from segment.cues.photo import Photo, with_square
from segment.errors import InputError
from segment.image.source import Image
from segment.image.view import View, resize
from segment.regions.regions import Regions

Array = np.ndarray

TRAINED_MODEL = "facebook/dinov2-small"
OUTLINE_FINENESS = 4  # outline pixels per patch, each way


def head(tokens: Array, weights: Weights) -> dict[str, Array]:
    """Learned maps from (rows, columns, 3, channels) DINOv2 features.

    "outline" is the chance of a border, "objects" lie close within one thing, and "tokens" are
    the features' principal components.
    """
    flat = tokens.reshape(*tokens.shape[:2], -1)
    values = np.maximum(dense(flat, weights, "head.project"), 0)
    for layer in range(2):
        values = values + convolve(values, weights, f"head.blocks.{layer}")
    outline = sigmoid(
        unfold(convolve(values, weights, "head.outline", rectify=False), OUTLINE_FINENESS)
    )
    return {
        "outline": outline[..., None],
        "objects": dense(values, weights, "head.objects"),
        "tokens": dense(flat, weights, "head.tokens"),
    }


def with_head(maps: Maps, learned: dict[str, Array]) -> Maps:
    """The photo's maps with the head's. The coarse outline only scales the sharp contours."""
    shape = maps.relief.shape
    outline = resize(learned["outline"], shape, PIL.Image.Resampling.BILINEAR)
    inside = {
        "outline": outline,
        **with_square("objects", learned["objects"]),
        **with_square("tokens", learned["tokens"]),
    }
    along = {"outline": np.dstack([outline, outline > 0.2])}
    return Maps(
        maps.relief * (0.6 + 0.8 * np.sqrt(outline[..., 0])),
        {**maps.inside, **inside},
        {**maps.along, **along},
    )


@dataclass(frozen=True)
class Deep(Photo):
    """The photo cues and DINOv2, weighed together by a learned model.

    `model` is a Hugging Face name or a folder. The learned weights fit `TRAINED_MODEL` alone; any
    other gets the untrained affinity of `Features`.
    """

    level: float = 0.46
    model: str = TRAINED_MODEL

    CUES: ClassVar[tuple[str, ...]] = (*Photo.CUES, "deep")

    def __post_init__(self) -> None:
        super().__post_init__()
        name = os.path.abspath(self.model) if os.path.isdir(self.model) else self.model
        object.__setattr__(self, "model", name)

    @property
    def weights(self) -> Weights:
        return load_weights("deep", self.folder)

    def suited_to(self, image: Image) -> Cues:
        plain = Photo(self.folder).suited_to(image)
        if not isinstance(plain, Photo):
            return plain
        ours = fingerprint(load_weights("contour", self.folder))
        # Weights from before this was noted have nothing to check.
        if not np.array_equal(self.weights.get("contour", ours), ours):
            raise InputError(
                f"deep.npz in {self.folder} was trained on another contour.npz; "
                "run python -m training --model deep again"
            )
        token, known = class_token(self.model), self.weights["class_token"]
        if token.shape == known.shape and np.allclose(token, known, rtol=2e-3, atol=1e-6):
            return self
        return Features(self.model, replace(plain, without=self.without))

    def measure(self, view: View) -> Maps:
        tokens = patch_features(view, self.model)
        maps = with_head(super().measure(view), head(tokens, self.weights))
        # The last layer alone: earlier ones say more of where a patch lies than of what it shows.
        return replace(maps, inside={**maps.inside, "kind": fewer_channels(tokens[:, :, -1])})

    def appearance(self, regions: Regions) -> Array:
        return regions.inside["kind"]
