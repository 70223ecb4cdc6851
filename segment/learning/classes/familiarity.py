"""How like the examples an image is. A classifier may be sure and wrong of what it never saw."""

from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array
from segment.graph.neighbours import Neighbours
from segment.image.values import even_sample
from segment.image.windows import corners, shape_of
from segment.learning.classes.features import Block
from segment.learning.classes.filters import FIRST_COARSE_SCALE
from segment.learning.classes.samples import Samples
from segment.learning.examples import Fit

PROTOTYPES, PROBES = 256, 1000
USUAL = 90  # the percentile of the examples' own distances, up to which a pixel is familiar
LEAST_SPREAD = 0.01
# Noise or blur takes all the fine filters' responses a little way from the examples'. Between these
# multiples of their median distance, an image goes from familiar to unknown.
DRIFTS = (1.1, 1.7)
# Any new image is partly unfamiliar, which says nothing of its errors. So the familiar share counts
# in full below the first of these, and not at all above the second.
SUSPECT, FAMILIAR_ENOUGH = 0.6, 0.8


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The features of some marked pixels, times a `scale` in which 1 is a usual distance.

    `usual_drift` is the median distance between two halves of the examples, in the fine filters'
    responses alone.
    """

    prototypes: Array
    scale: Array
    usual_drift: float
    patch_share: float

    @classmethod
    def of(cls, samples: Samples, patch_share: float) -> "Familiarity":
        """Weigh the filters and DINOv2 as the classifier does."""
        filters = len(samples.filters)
        anywhere = samples.anywhere[:: len(samples.anywhere) // PROBES + 1]
        variances = anywhere.var(axis=0)
        scale = np.sqrt((1 - patch_share) / filters / (variances + LEAST_SPREAD**2))
        scale[filters:] = np.sqrt(patch_share / (variances[filters:].sum() + LEAST_SPREAD**2))
        prototypes = samples.rows[even_sample(samples.targets.shape, None, PROTOTYPES)]
        distances = _distances(prototypes * scale, anywhere * scale)
        scale /= np.percentile(distances, USUAL) + LEAST_SPREAD
        # Both lie in order of place, and a new image is never as near as the pixel next door.
        halves = np.array_split(prototypes * scale, 2), np.array_split(anywhere * scale, 2)[::-1]
        drift = np.mean([_drift(*pair, samples.filters) for pair in zip(*halves, strict=True)])
        return cls(prototypes * scale, scale, float(drift) + LEAST_SPREAD, patch_share)

    @classmethod
    def stored_in(cls, fit: Fit) -> "Familiarity":
        arrays = fit.weights["prototypes"], fit.weights["prototype_scale"]
        return cls(*arrays, float(fit.weights["usual_drift"][0]), fit.settings["patch_share"])

    def as_weights(self) -> dict[str, Array]:
        drift = np.array([self.usual_drift], np.float32)
        return {"prototypes": self.prototypes, "prototype_scale": self.scale, "usual_drift": drift}

    def of_block(self, block: Block) -> float:
        """Return 1 for a block that is mostly familiar and has not drifted, and down to 0."""
        shape = shape_of(block.window)
        points = np.column_stack(np.unravel_index(even_sample(shape, block.mask, PROBES), shape))
        if not len(points):
            return 0.0
        rows = block.at(points + corners(block.window)[0]) * self.scale
        familiar = np.clip(2 - _distances(self.prototypes, rows), 0, 1).mean()
        drift = _drift(self.prototypes, rows, block.filters) / self.usual_drift
        familiar = min(familiar, np.interp(drift, DRIFTS, (1, self.patch_share)))
        return float(np.interp(familiar, (0, SUSPECT, FAMILIAR_ENOUGH), (0, SUSPECT, 1)))


def _distances(prototypes: Array, rows: Array) -> Array:
    return Neighbours(prototypes).query(rows, 1)[0][:, 0]


def _drift(prototypes: Array, rows: Array, filters: Array) -> float:
    fine = np.argmax(filters["sigma"] >= FIRST_COARSE_SCALE)
    return float(np.median(_distances(prototypes[:, :fine], rows[:, :fine])))
