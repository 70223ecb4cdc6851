"""The cues of the `deep` recipe: DINOv2 features beside the photo cues."""

import os
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import PIL.Image

from segment._runtime.arrays import Array
from segment.cues.base import Cues, Maps
from segment.cues.edge_features import deep_features, semantic_distance
from segment.cues.features import Features, fewer_channels
from segment.cues.photo import Photo, with_square
from segment.errors import InputError
from segment.image.source import Image
from segment.image.view import View, resize
from segment.models.dino import load_transformer, patch_features
from segment.models.head import guide, head
from segment.models.hub import DEFAULT_MODEL
from segment.models.runtime import Model, Weights
from segment.models.stored import fingerprint, load_float_model, load_weights
from segment.models.subject import subject_chance
from segment.superpixels.rag import RAG, KWay

# People divide by outline and by kind more than the classifiers' training labels do.
CONTOUR_SHARE = 0.45
OTHER_KIND = 0.8  # the distance between the unit features of unrelated things


def with_features(maps: Maps, tokens: Array, weights: Weights) -> Maps:
    """Add the maps from DINOv2's (rows, columns, 3, channels) features to the photo cues'."""
    guides = guide(maps.elevation, maps.node_features["texture"], tokens.shape[:2])
    learned = head(tokens, guides, weights)
    outline, contour = (
        resize(values, maps.elevation.shape, PIL.Image.Resampling.BILINEAR)
        for values in (learned["outline"], learned.get("contour", maps.elevation[..., None]))
    )
    nodes = {
        "outline": outline,
        "deep contour": contour,
        **with_square("objects", learned["objects"]),
        **with_square("tokens", learned["tokens"]),
        # The last layer alone: earlier ones say more of where a patch lies than of what it shows.
        "kind": fewer_channels(tokens[:, :, -1]),
    }
    edges = {
        "outline": np.dstack([outline, outline > 0.2]),
        "deep contour": np.dstack([contour, contour > 0.1, contour > 0.5]),
    }
    elevation = (maps.elevation + contour[..., 0]) / 2
    return Maps(elevation, {**maps.node_features, **nodes}, {**maps.edge_features, **edges})


@dataclass(frozen=True)
class Deep(Photo):
    """Learned cues for photos that add DINOv2's features to those of `Photo`.

    They download the model, of 88 MB, on first use.

    Parameters
    ----------
    folder : path, optional
        A folder of other weights, from `python -m training`.
    without : tuple of str
        Cues for the classifiers to ignore: those of `Photo`, or "deep".
    level : float
        The boundary strength, 0..1, that divides the main regions when no count is given.
    model : str
        A DINOv2 model's Hugging Face name or folder. The learned weights fit the default alone;
        any other model gets the untrained affinity of `Features`.

    References
    ----------
    Oquab et al., "DINOv2: Learning robust visual features without supervision", TMLR, 2024.
    """

    level: float = 0.46
    model: str = DEFAULT_MODEL

    CUES: ClassVar[tuple[str, ...]] = (*Photo.CUES, "deep")
    GIVE: ClassVar[float] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        name = os.path.abspath(self.model) if os.path.isdir(self.model) else self.model
        object.__setattr__(self, "model", name)

    @property
    def weights(self) -> Weights:
        """The weights of the head and of the boundary classifiers, by name."""
        return load_weights("deep", self.folder)

    def _contour_network(self) -> Model:
        # Beside DINOv2, float32 costs little time, and its roundings then do not add up.
        return load_float_model("contour", self.folder)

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
        token, known = load_transformer(self.model).class_token, self.weights["class_token"]
        if token.shape == known.shape and np.allclose(token, known, rtol=2e-3, atol=1e-6):
            return self
        return Features(self.model, replace(plain, without=self.without))

    def measure(self, view: View) -> Maps:
        tokens = patch_features(view, self.model)
        maps = with_features(super().measure(view), tokens, self.weights)
        nodes = {**maps.node_features, "subject": subject_chance(view, tokens)}
        return replace(maps, node_features=nodes)

    def edge_features(self, rag: RAG) -> dict[str, Array]:
        """Compute the boundary classifiers' input, with DINOv2's features added.

        Parameters
        ----------
        rag : RAG

        Returns
        -------
        dict of str to (features, edges) array
        """
        found = super().edge_features(rag)
        return found if "deep" in self.without else found | deep_features(rag)

    def strength(self, rag: RAG, kway: KWay) -> Array:
        strength = super().strength(rag, kway)
        if "deep" in self.without:
            return strength
        strength += CONTOUR_SHARE * (rag.edge_features["deep contour"][:, 0] - strength)
        return strength * np.minimum(semantic_distance(rag) / OTHER_KIND, 1)

    def appearance(self, rag: RAG) -> Array:
        return rag.node_features["kind"]
