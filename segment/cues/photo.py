"""The cues of the `photo` recipe: contour, texture, colour and shape, with learned weights."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from segment._runtime.threads import map_rows
from segment.cues import intensity
from segment.cues.base import Cues, Maps
from segment.cues.edge_features import cut_features, edge_features
from segment.errors import InputError, check_choice
from segment.image.source import Image
from segment.image.view import View
from segment.models.contour import contours
from segment.models.runtime import Model, Weights, run
from segment.models.stored import load_model, load_weights, with_weights
from segment.superpixels.rag import RAG, KWay

LEAST_SIDE = 16  # below this there is no texture to see, and the network is all padding
RANK = 8
THREAD_EDGES = 900  # the fewest that are worth a thread
STEEPNESS = 10.0  # affinity = exp(−STEEPNESS × the chance of a border)


def with_square(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Pair a cue with its squared length, so that their means give a region's variance."""
    return {name: values, f"{name}²": np.einsum("...c,...c->...", values, values)[..., None]}


def boundary_probability(
    found: Mapping[str, np.ndarray], weights: Weights, name: str, without: tuple[str, ...] = ()
) -> np.ndarray:
    """Predict each edge's boundary probability from its features, by the perceptron `name`.

    A cue that is absent adds nothing to the first layer, as in the training's cue dropout.
    """
    cues = [cue for cue in found if f"{name}.{cue}.weight" in weights and cue not in without]
    first = {
        f"{name}.first.weight": np.concatenate([weights[f"{name}.{cue}.weight"] for cue in cues]),
        f"{name}.first.bias": sum(
            (weights[f"{name}.{cue}.bias"] for cue in cues), weights[f"{name}.bias"]
        ),
    }
    classifier = with_weights("boundary", {**weights, **first}, f"{name}.")
    features = np.concatenate([found[cue] for cue in cues])

    def classify(start: int, stop: int) -> np.ndarray:
        return run(classifier, features[:, start:stop])[0]

    return np.concatenate(map_rows(classify, features.shape[1], THREAD_EDGES))


def with_mixtures(rag: RAG, weights: Weights) -> RAG:
    """Add random Fourier features of each superpixel's means.

    Their mean over a larger region is a smooth histogram of its parts, so two regions made of
    the same things come out alike.
    """
    mixtures = {
        f"{cue} mix": np.cos(means @ weights[f"mix.{cue}.weight"] + weights[f"mix.{cue}.bias"]) / 4
        for cue, means in rag.node_features.items()
        if f"mix.{cue}.weight" in weights
    }
    return rag.adding(mixtures, {})


@dataclass(frozen=True)
class Photo(Cues):
    """Learned cues for 2-D grey and colour photos.

    A small U-Net predicts contours and texture. Two perceptrons then classify each border: one
    for the graph's affinities, and one for the order of merging.

    Parameters
    ----------
    folder : path, optional
        A folder of other weights, from `python -m training`.
    without : tuple of str
        Cues to ignore, among "contour", "texture", "colour", "shape" and "spectrum".
    level : float
        The boundary strength, 0..1, that divides the main regions when no count is given.
    """

    folder: Path | None = None
    without: tuple[str, ...] = ()
    level: float = 0.425

    CUES: ClassVar[tuple[str, ...]] = ("contour", "texture", "colour", "shape", "spectrum")
    finds_subjects: ClassVar[bool] = True  # so the cut-out's model can help scribbles
    judges_by: ClassVar[str] = "texture"
    GIVE: ClassVar[float] = 0.3  # the share by which the main level follows the `RANK`th border

    def __post_init__(self) -> None:
        names = (self.without,) if isinstance(self.without, str) else tuple(self.without)
        for name in names:
            check_choice(name, self.CUES, "cue")
        if set(self.CUES) - set(names) <= {"spectrum"}:
            raise InputError("the model needs at least one cue that comes from the image")
        object.__setattr__(self, "without", names)
        object.__setattr__(self, "folder", self.folder and Path(os.path.abspath(self.folder)))

    @property
    def weights(self) -> Weights:
        """The weights of the boundary classifiers, by name."""
        return load_weights("photo", self.folder)

    def _contour_network(self) -> Model:
        return load_model("contour", self.folder)

    def main_level(self, altitudes: np.ndarray) -> float:
        # Choose the threshold of the main regions: near `level`, and lower if borders are faint.
        strong = float(altitudes[-RANK]) if len(altitudes) >= RANK else 0
        return self.level + self.GIVE * (strong - 0.5)

    def suited_to(self, image: Image) -> Cues:
        if not image.is_picture:
            raise InputError(
                'the "photo" and "deep" recipes take 2-D grey or colour images; '
                'use "intensity" for volumes and other channels'
            )
        return self if min(image.shape) >= LEAST_SIDE else intensity.Intensity()

    def measure(self, view: View) -> Maps:
        lab = view.filled(view.features)
        if lab.shape[-1] == 1:
            lab = np.pad(lab, [(0, 0), (0, 0), (0, 2)])
        contour, texture = contours(lab, self._contour_network())
        frame = np.ones((*view.shape, 1), np.float32)
        frame[1:-1, 1:-1] = 0
        slope = intensity.gradient(view, 0)[..., None]
        nodes = {
            **with_square("colour", lab),
            **with_square("texture", texture),
            "contour": contour[..., None],
            "frame": frame,
            "slope": slope,
            "rough": intensity.roughness(slope[..., 0]),
        }
        edges = {"contour": np.dstack([contour, contour > 0.1, contour > 0.5]), "slope": slope}
        return Maps(contour, nodes, edges)

    def edge_features(self, rag: RAG) -> dict[str, np.ndarray]:
        """Compute the boundary classifiers' input, grouped by cue.

        Parameters
        ----------
        rag : RAG

        Returns
        -------
        dict of str to (features, edges) array
        """
        return edge_features(rag)

    def weigh(self, rag: RAG) -> tuple[np.ndarray, RAG]:
        rag = with_mixtures(rag, self.weights)
        chance = boundary_probability(
            self.edge_features(rag), self.weights, "affinity", self.without
        )
        edges = {"chance": np.column_stack([chance, np.sqrt(chance)])}
        return np.exp(-STEEPNESS * chance.astype(float)), rag.adding({}, edges)

    def strength(self, rag: RAG, kway: KWay) -> np.ndarray:
        found = self.edge_features(rag) | cut_features(rag, kway)
        return boundary_probability(found, self.weights, "strength", self.without)

    def contrast(self, rag: RAG) -> np.ndarray:
        return intensity.contrast(rag)

    def appearance(self, rag: RAG) -> np.ndarray:
        # Not the texture vectors: they tell neighbours apart, but depend on their surroundings.
        return intensity.colour_and_grain(
            rag.node_features["colour"] * intensity.LAB_WEIGHTS, rag.node_features["rough"]
        )
