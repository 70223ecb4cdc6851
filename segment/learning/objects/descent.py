"""Gradient descent from the shipped objects network, on crops of a user's examples."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from segment._runtime.arrays import Array
from segment.learning.examples import Progress
from segment.learning.networks.layers import export, restore, thaw
from segment.learning.networks.optimiser import best_device, minimise
from segment.learning.objects.crops import Atlas, Batch, turning
from segment.learning.objects.fields import Field, slices
from segment.learning.objects.loss import loss_of
from segment.learning.objects.marked import Marked
from segment.learning.objects.network import ObjectNetwork
from segment.models.stored import load_weights
from segment.objects.levels import ObjectScale
from segment.objects.maps import network_input

BATCH, SIDE = 8, 96
RATE = 0.003
ZOOM, GAIN, TINT, GAMMA = 0.18, 0.2, 0.12, 0.2  # the spreads of the logs of these random factors
OFFSET = 0.08  # the spread of a random shift of the values, as where more of a field is covered
LENIENCE = 0.75  # in log odds, as objects in new images look less certain than the learned ones
ON_OBJECTS = 0.6  # the share of crops that are about an object, and not just anywhere
THAWING_BATCHES, CALIBRATION_BATCHES = 4, 6


class Descent:
    """A network that is being tuned in `steps` steps, on examples that have these `scales`."""

    def __init__(
        self, scales: Sequence[ObjectScale], seed: int, steps: int, progress: Progress | None
    ) -> None:
        self.scales, self.steps, self.progress = scales, steps, progress
        self.steps_done = 0
        self.rng = np.random.default_rng(seed)
        self.device = best_device()
        with torch.random.fork_rng([]):  # the caller's own random numbers stay as they were
            self.network = ObjectNetwork()
        restore(self.network, load_weights("objects"))
        self.network.to(self.device, memory_format=torch.channels_last)

    def run(self, parts: Sequence[Marked], steps: int) -> None:
        """Take so many steps on `parts`, at a rate that ends at zero."""

        def shares_done() -> Iterator[float]:
            for step in range(steps):
                yield step / steps
                self.steps_done += 1
                if self.progress:
                    self.progress("tuning", self.steps_done, self.steps)

        batches = self._batches(parts)
        if not self.steps_done:
            many = Batch(*map(torch.cat, zip(*islice(batches, THAWING_BATCHES), strict=True)))
            thaw(self.network, lambda: loss_of(self.network, many))
        rate = RATE * (1 - self.steps_done / self.steps)
        with torch.enable_grad():
            minimise(
                self.network, lambda: loss_of(self.network, next(batches)), shares_done(), rate
            )

    def weights(self) -> dict[str, Array]:
        """The weights so far, as they are stored."""
        weights = export(self.network)
        weights["maps.bias"][:4] += LENIENCE  # the foreground's, for each of a cell's four pixels
        return weights

    def inputs(self, parts: Sequence[Marked]) -> Array:
        """Some (crops, rows, columns, 3) inputs, from which to take the ranges of 8 bits."""
        batches = self._batches(parts)
        values = torch.cat([next(batches).maps[:, :3] for _ in range(CALIBRATION_BATCHES)])
        return network_input(values.permute(0, 2, 3, 1).numpy(force=True))

    def _batches(self, parts: Sequence[Marked]) -> Iterator[Batch]:
        rng, fields, zooms, odds = self.rng, [], [], []
        for part, scale in zip(parts, self.scales, strict=True):
            own = _fields(part, scale, rng)
            fields += [field.to(self.device) for field in own]
            zooms += [scale.zooms(part.image.steps)[-1] / field.zoom for field in own]
            odds += [np.sqrt(part.count + 4) / len(own)] * len(own)
        atlas = Atlas(fields)
        while True:
            drawn = rng.choice(len(fields), BATCH, p=np.divide(odds, sum(odds)))
            zoom = np.take(zooms, drawn) * np.exp(rng.normal(0, ZOOM, BATCH))
            beside = atlas.objects(drawn, rng.random(BATCH))[:, :2]
            beside += rng.normal(0, SIDE / 4, (BATCH, 2)) / zoom[:, None]
            is_beside = (atlas.counts[drawn] > 0) & (rng.random(BATCH) < ON_OBJECTS)
            centres = np.where(is_beside[:, None], beside, rng.uniform(0, atlas.shapes[drawn]))
            turns = turning(rng.uniform(0, 2 * np.pi, BATCH), rng.choice([-1.0, 1.0], BATCH))
            batch = atlas.crops(drawn, centres, zoom, turns, np.ones(BATCH), SIDE)
            batch.maps[:, :3] = _relit(batch.maps[:, :3], atlas.is_grey[drawn], rng)
            yield batch


def _relit(values: torch.Tensor, is_grey: Array, rng: np.random.Generator) -> torch.Tensor:
    """Vary crops as the light, the stain and the camera vary between a user's images."""
    common = rng.normal(0, [GAIN, GAMMA, OFFSET], (len(values), 1, 3))
    by_channel = rng.normal(0, [TINT, 0, OFFSET / 2], (len(values), 3, 3))
    draws = torch.tensor(common + by_channel * ~is_grey[:, None, None], dtype=torch.float32)
    gains, gammas, offsets = draws.to(values.device)[..., None, None].unbind(2)
    return values * (values.abs() + 0.03) ** gammas.expm1() * gains.exp() + offsets


def _fields(part: Marked, scale: ObjectScale, rng: np.random.Generator) -> list[Field]:
    """An example as the network is shown it: a picture, or sections of a volume."""
    image = part.image
    values = scale.normalization.values(image.pixels, image.mask, image.colour)
    values = np.broadcast_to(values, (*image.shape, 3))
    if part.labels.ndim == 2:
        return [Field.of(values, part.labels)]
    return list(slices(values, part.labels, rng, image.steps[0] / image.steps[-1]))
