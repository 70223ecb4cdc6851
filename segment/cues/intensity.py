"""The untrained cues: brightness or colour alone, in any number of channels and dimensions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from segment._runtime.arrays import axis_slices
from segment.cues.base import Cues, Maps
from segment.errors import check_positive
from segment.image.values import gaussian_blur
from segment.image.view import View
from segment.superpixels.rag import RAG, KWay

WEIGHT_FLOOR = 1e-4  # without one, eigenvectors shrink onto specks
HALF_CONTRAST = 12.0  # the Lab contrast at which a border has half strength
LAB_WEIGHTS = np.array([1, 2, 2], np.float32)  # shading changes lightness more than hue
PLAIN_CONTRAST, CONTRAST_PER_GRAIN = 12.0, 15.0  # in Lab
GRAIN_WEIGHT = 15.0  # how far a rough surface lies from a smooth one of the same colour


def gradient(view: View, sigma: float) -> np.ndarray:
    """Return the gradient magnitude of the blurred features, per pixel of the finest axis."""
    blurred = (
        gaussian_blur(view.features, sigma / view.steps, view.mask) if sigma else view.features
    )
    total = np.zeros(view.shape, np.float32)
    for axis, step in enumerate(view.steps.tolist()):
        here, there = axis_slices(axis)
        change = blurred[here] - blurred[there]
        np.square(change, out=change)
        squared = sum(np.moveaxis(change, -1, 0)) / np.float32(2 * step**2)
        if view.mask is not None:
            squared *= view.mask[here] & view.mask[there]
        total[here] += squared
        total[there] += squared
    return np.sqrt(total, out=total)


def roughness(slope: np.ndarray) -> np.ndarray:
    """Erode a gradient magnitude, which keeps texture and removes clean edges."""
    for here, there in map(axis_slices, range(slope.ndim)):
        wide, slope = slope, slope.copy()
        np.minimum(slope[here], wide[there], out=slope[here])
        np.minimum(slope[there], wide[here], out=slope[there])
    return slope[..., None]


def contrast(rag: RAG) -> np.ndarray:
    """Return the colour step across each edge relative to its larger region's roughness, 0..1."""
    grain = rag.node_features["rough"][rag.sides[1], 0]
    step = rag.distance(rag.node_features["colour"])
    return np.clip(step / (PLAIN_CONTRAST + CONTRAST_PER_GRAIN * grain) - 1, 0, 1)


def colour_and_grain(colour: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Join each region's mean colour and roughness into one descriptor."""
    return np.hstack([colour, GRAIN_WEIGHT * np.log1p(rough)])


@dataclass(frozen=True)
class Intensity(Cues):
    """Untrained cues: the affinity exp(−‖Fi − Fj‖² / σ²) between superpixels' mean colours.

    They work with any number of channels and dimensions.

    Parameters
    ----------
    sigma : float, optional
        σ in Lab units, where lightness spans 0..100. By default it comes from the image.
    level : float
        The boundary strength, 0..1, that divides the main regions when no count is given.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.
    """

    sigma: float | None = None
    level: float = 0.55

    judges_by: ClassVar[str] = "colour"

    def __post_init__(self) -> None:
        check_positive(self.sigma, "sigma_intensity")

    def measure(self, view: View) -> Maps:
        slope = gradient(view, 1.0)
        colour = view.features * LAB_WEIGHTS if view.image.colour else view.features
        return Maps(
            slope / (slope + 10),
            {"colour": colour, "slope": slope[..., None], "rough": roughness(gradient(view, 0))},
            {"slope": slope[..., None]},
        )

    def weigh(self, rag: RAG) -> tuple[np.ndarray, RAG]:
        step = rag.distance(rag.node_features["colour"])
        sigma = self.sigma or float(np.clip(np.median(step) if len(step) else 0, 2, 25))
        return np.exp(-np.square(step / sigma, dtype=float)) + WEIGHT_FLOOR, rag

    def strength(self, rag: RAG, kway: KWay) -> np.ndarray:
        # The step between the means and the slope on the border, against the grain on each side.
        step = rag.distance(rag.node_features["colour"])
        slope = 3 * rag.edge_features["slope"][:, 0]
        grain = rag.node_features["slope"][:, 0][rag.pairs].mean(axis=0)
        change = step**0.4 * slope**0.6 / np.sqrt((grain + 1) / 3)
        return change / (change + HALF_CONTRAST)

    def contrast(self, rag: RAG) -> np.ndarray:
        return contrast(rag)

    def appearance(self, rag: RAG) -> np.ndarray:
        return colour_and_grain(rag.node_features["colour"], rag.node_features["rough"])
