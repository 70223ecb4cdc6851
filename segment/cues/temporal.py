"""Cues for a video's frames: a prior from the last frame, and descriptors to match frames by."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array, sigmoid
from segment.cues.base import Cues, Maps
from segment.cues.deep import Deep, with_features
from segment.cues.features import Features, within_view
from segment.cues.intensity import LAB_WEIGHTS, colour_and_grain
from segment.cues.photo import Photo
from segment.image.source import Image
from segment.image.view import View
from segment.models.dino import patch_features
from segment.superpixels.rag import RAG, KWay

CODE = 24
PRIOR_LOG_ODDS = 1.5  # the log odds that a border gains by having been there, and loses by not
PULL = 1.0  # the same for the graph's weights

PATCHES = 720  # about half of a photo's: DINOv2 takes most of a frame's time
LAB_RANGE = 100
TEXTURE_WEIGHT = 0.2
CONTEXT_STEPS = 8  # of the random walk that gathers the colours around a superpixel
CONTEXT_SOFTENING = 0.4  # the power on the affinities for that walk
SEMANTIC = ("kind", "features")  # the node features that come from DINOv2


@dataclass(frozen=True, eq=False)
class WrappedCues(Cues):
    """Cues that do as their `base` does, for subclasses that change one step."""

    base: Cues

    def main_level(self, altitudes: Array) -> float:
        return self.base.main_level(altitudes)

    def suited_to(self, image: Image) -> Cues:
        return replace(self, base=self.base.suited_to(image))

    def measure(self, view: View) -> Maps:
        return self.base.measure(view)

    def weigh(self, rag: RAG) -> tuple[Array, RAG]:
        return self.base.weigh(rag)

    def strength(self, rag: RAG, kway: KWay) -> Array:
        return self.base.strength(rag, kway)

    def contrast(self, rag: RAG) -> Array:
        return self.base.contrast(rag)

    def appearance(self, rag: RAG) -> Array:
        return self.base.appearance(rag)


@dataclass(frozen=True, eq=False)
class TemporalPrior(WrappedCues):
    """Wraps `base` cues with a prior from the previous frame's labels.

    Attributes
    ----------
    earlier : int array
        Those labels after motion compensation, on a grid of any resolution over the image.
    known : array
        The confidence, 0..1 on the same grid, that the picture there is unchanged.
    """

    earlier: Array
    known: Array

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
        directions = _unit(shares)
        first, second = directions[rag.pairs]
        return known[rag.pairs].min(axis=0) * (1 - 2 * (first * second).sum(axis=1).clip(0))

    def weigh(self, rag: RAG) -> tuple[Array, RAG]:
        affinity, rag = self.base.weigh(rag)
        return affinity * np.exp(-PULL * self._prior(rag).clip(0)), rag

    def strength(self, rag: RAG, kway: KWay) -> Array:
        chance = self.base.strength(rag, kway).clip(1e-4, 1 - 1e-4)
        return sigmoid(np.log(chance / (1 - chance)) + PRIOR_LOG_ODDS * self._prior(rag))


@dataclass(frozen=True, eq=False)
class Matching(WrappedCues):
    """Wraps `base` cues with descriptors by which a superpixel is recognised in other frames.

    They hold its colour and grain, those of its surroundings, and any learned features.
    """

    def measure(self, view: View) -> Maps:
        if type(self.base) is Deep:
            tokens = patch_features(view, self.base.model, PATCHES)
            return with_features(Photo(self.base.folder).measure(view), tokens, self.base.weights)
        maps = self.base.measure(view)
        if "colour" in maps.node_features:
            return maps
        return replace(maps, node_features={"colour": view.features, **maps.node_features})

    def weigh(self, rag: RAG) -> tuple[Array, RAG]:
        affinity, rag = self.base.weigh(rag)
        colour = rag.node_features["colour"]
        colour = colour * LAB_WEIGHTS if colour.shape[1] == len(LAB_WEIGHTS) else colour
        rough = rag.node_features.get("rough", np.zeros((len(rag), 1)))
        own = around = colour_and_grain(colour, rough) / LAB_RANGE

        weights = rag.length * affinity**CONTEXT_SOFTENING
        steps = sparse.coo_array((weights, tuple(rag.pairs)), (len(rag), len(rag)))
        walk = (steps + steps.T + sparse.diags_array(np.sqrt(rag.area))).tocsr()
        totals = walk.sum(axis=1)[:, None]
        for _ in range(CONTEXT_STEPS):
            around = walk @ around / totals
        return affinity, rag.adding({"colour in context": np.hstack([own, around])}, {})

    def appearance(self, rag: RAG) -> Array:
        found = rag.node_features
        weights = {"texture": TEXTURE_WEIGHT} | dict.fromkeys(SEMANTIC, 1.0)
        learned = [weight * _unit(found[name]) for name, weight in weights.items() if name in found]
        return np.hstack([found["colour in context"], *learned])


def is_semantic(cues: Cues) -> bool:
    """Whether cues have DINOv2's features, and so tell kinds of things apart."""
    return isinstance(cues, Deep | Features)


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
