"""Cues for a video frame that favour the previous frame's boundaries."""

from dataclasses import dataclass, replace

import numpy as np

from segment._runtime.arrays import Array, sigmoid
from segment.cues.base import Cues, Maps
from segment.cues.features import within_view
from segment.image.source import Image
from segment.image.view import View
from segment.superpixels.rag import RAG, KWay

CODE = 24
PRIOR_LOG_ODDS = 1.5  # the log odds that a border gains by having been there, and loses by not
PULL = 1.0  # the same for the graph's weights


@dataclass(frozen=True, eq=False)
class TemporalPrior(Cues):
    """Wraps `base` cues with a prior from the previous frame's labels.

    Attributes
    ----------
    earlier : int array
        Those labels after motion compensation, on a grid of any resolution over the image.
    known : array
        The confidence, 0..1 on the same grid, that the picture there is unchanged.
    """

    base: Cues
    earlier: Array
    known: Array

    def main_level(self, altitudes: Array) -> float:
        return self.base.main_level(altitudes)

    def suited_to(self, image: Image) -> Cues:
        return replace(self, base=self.base.suited_to(image))

    def measure(self, view: View) -> Maps:
        names, index = np.unique(self.earlier, return_inverse=True)
        codes = np.eye(len(names), CODE, dtype=np.float32)
        codes[CODE:] = np.random.default_rng(0).normal(0, CODE**-0.5, codes[CODE:].shape)
        known = self.known[..., None].astype(np.float32)
        values = np.concatenate([codes[index.reshape(self.earlier.shape)] * known, known], axis=-1)
        maps = self.base.measure(view)
        return replace(
            maps, node_features={**maps.node_features, "earlier": within_view(values, view)}
        )

    def _prior(self, rag: RAG) -> Array:
        """Score each edge from 1, surely a boundary in the previous frame, to −1, surely not."""
        shares, known = rag.node_features["earlier"][:, :-1], rag.node_features["earlier"][:, -1]
        directions = shares / (np.linalg.norm(shares, axis=1, keepdims=True) + 1e-9)
        first, second = directions[rag.pairs]
        return known[rag.pairs].min(axis=0) * (1 - 2 * (first * second).sum(axis=1).clip(0))

    def weigh(self, rag: RAG) -> tuple[Array, RAG]:
        affinity, rag = self.base.weigh(rag)
        return affinity * np.exp(-PULL * self._prior(rag).clip(0)), rag

    def strength(self, rag: RAG, kway: KWay) -> Array:
        chance = self.base.strength(rag, kway).clip(1e-4, 1 - 1e-4)
        return sigmoid(np.log(chance / (1 - chance)) + PRIOR_LOG_ODDS * self._prior(rag))

    def contrast(self, rag: RAG) -> Array:
        return self.base.contrast(rag)

    def appearance(self, rag: RAG) -> Array:
        return self.base.appearance(rag)
