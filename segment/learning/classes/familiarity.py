"""How like the examples an image is. A classifier may be sure and wrong of what it never saw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array
from segment.graph.neighbours import Neighbours
from segment.image.values import even_sample
from segment.image.windows import corners, shape_of
from segment.learning.classes.features import Block
from segment.learning.classes.samples import Samples

PROTOTYPES, PROBES = 256, 1000
USUAL = 90  # the percentile of the examples' own distances, up to which a pixel is familiar
LEAST_SPREAD = 0.01


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The features of some marked pixels, times a `scale` in which 1 is a usual distance."""

    prototypes: Array
    scale: Array

    @classmethod
    def of(cls, samples: Samples, patch_share: float) -> "Familiarity":
        """Weigh the filters and DINOv2 as the classifier does."""
        filters = len(samples.filters)
        anywhere = samples.anywhere[:: len(samples.anywhere) // PROBES + 1]
        variances = anywhere.var(axis=0)
        scale = np.sqrt((1 - patch_share) / filters / (variances + LEAST_SPREAD**2))
        scale[filters:] = np.sqrt(patch_share / (variances[filters:].sum() + LEAST_SPREAD**2))
        prototypes = samples.rows[even_sample(samples.targets.shape, None, PROTOTYPES)]
        distances = cls(prototypes * scale, scale)._distances(anywhere)
        scale /= np.percentile(distances, USUAL) + LEAST_SPREAD
        return cls(prototypes * scale, scale)

    @classmethod
    def stored_in(cls, weights: Mapping[str, Array]) -> "Familiarity":
        return cls(weights["prototypes"], weights["prototype_scale"])

    def as_weights(self) -> dict[str, Array]:
        return {"prototypes": self.prototypes, "prototype_scale": self.scale}

    def of_block(self, block: Block) -> float:
        """Return a block's mean familiarity: 1 within the usual distance, and 0 at twice that."""
        shape = shape_of(block.window)
        points = np.column_stack(np.unravel_index(even_sample(shape, block.mask, PROBES), shape))
        if not len(points):
            return 0.0
        distances = self._distances(block.at(points + corners(block.window)[0]))
        return float(np.clip(2 - distances, 0, 1).mean())

    def _distances(self, rows: Array) -> Array:
        return Neighbours(self.prototypes).query(rows * self.scale, 1)[0][:, 0]
