"""A small learned head on DINOv2's features. `training/head.py` fits it."""

import numpy as np
import PIL.Image

from segment._runtime.arrays import Array
from segment.image.view import resize
from segment.models.runtime import Weights, run
from segment.models.stored import with_weights

GUIDE_FINENESS, CONTOUR_FINENESS = 2, 8
REACHES = (1, 2, 4)  # in patches


def _folded(values: Array, factor: int) -> Array:
    """Turn a (rows, columns) plane into factor² channels on a coarser grid (space to depth)."""
    blocks = values.reshape(len(values) // factor, factor, -1, factor).swapaxes(1, 2)
    return blocks.reshape(*blocks.shape[:2], -1)


def differences(tokens: Array) -> Array:
    """Return each patch's feature distance from its neighbours, and from the picture's mean."""
    (rows, columns), most = tokens.shape[:2], max(REACHES)
    padded = np.pad(tokens, [(most, most)] * 2 + [(0, 0)] * 2, mode="edge")
    others = [
        padded[most + down * reach :, most + right * reach :][:rows, :columns]
        for reach in REACHES
        for down in (-1, 0, 1)
        for right in (-1, 0, 1)
        if down or right
    ]
    cosines = [np.einsum("...k,...k", tokens, each) for each in (*others, tokens.mean((0, 1)))]
    return np.sqrt(np.maximum(1 - np.dstack(cosines), 0))


def guide(contour: Array, texture: Array, grid: tuple[int, ...]) -> Array:
    """Resample the contour network's maps to `GUIDE_FINENESS` times the patch grid."""

    def resized(values: Array, factor: int) -> Array:
        return resize(values, (grid[0] * factor, grid[1] * factor), PIL.Image.Resampling.BILINEAR)

    fine = resized(np.sqrt(contour)[..., None], CONTOUR_FINENESS)[..., 0]
    folded = _folded(fine, CONTOUR_FINENESS // GUIDE_FINENESS)
    return np.dstack([folded, resized(texture, GUIDE_FINENESS)])


def head(tokens: Array, guides: Array, weights: Weights) -> dict[str, Array]:
    """Predict boundary and embedding maps from DINOv2's features and the `guide` maps.

    "outline" is the probability of a boundary from the features alone, and "contour" a sharp one
    from both. "objects" is an embedding that is close within one object, and "tokens" holds the
    features' principal components.
    """
    flat, apart = tokens.reshape(1, *tokens.shape[:2], -1), differences(tokens)[None]
    # Heads that users trained with 0.1.0 compare no patches, and draw no sharp contour.
    if not (is_guided := "head.guide.weight" in weights):
        nothing = np.zeros((apart.shape[-1], len(weights["head.project.bias"])), np.float32)
        weights = {**weights, "head.compare.weight": nothing, "head.compare.bias": nothing[0]}
    outline, objects, hidden = run(with_weights("head_outline", weights, "head."), flat, apart)
    components = flat[0].reshape(-1, flat.shape[-1]) @ weights["head.tokens.weight"]
    found = {
        "outline": outline[0, 0, ..., None],
        "objects": objects[0],
        "tokens": components.reshape(*tokens.shape[:2], -1) + weights["head.tokens.bias"],
    }
    if is_guided:
        contour = run(with_weights("head_contour", weights, "head."), hidden, guides[None])[0]
        found["contour"] = contour[0, 0, ..., None]
    return found
