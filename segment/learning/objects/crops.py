"""Cuts batches of turned and rescaled windows out of labelled pictures, on any device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from segment._runtime.arrays import Array
from segment.learning.objects.fields import LABELS, MOST_LEVELS, UNMARKED, Field

CROP = 128


class Batch(NamedTuple):
    """Square windows of some fields. Each part has a first axis of windows.

    Attributes
    ----------
    maps : Tensor
        The planes of `Field.pixels`, of which the ninth is now 1 where the truth is known.
    labels : Tensor
    is_working : Tensor
        Whether the objects are about the size at which they are counted.
    is_field, is_blank : Tensor
        Whether the picture is a field of objects, and whether it has none.
    """

    maps: Tensor
    labels: Tensor
    is_working: Tensor
    is_field: Tensor
    is_blank: Tensor


def turning(angles: Array, stretches: Array | float = 1.0) -> Array:
    """Return (windows, 2, 2) matrices of a turn and a stretch. A negative stretch mirrors."""
    cosines, sines = np.cos(angles), np.sin(angles)
    first = np.c_[cosines * stretches, sines / np.abs(stretches)]
    second = np.c_[-sines * stretches, cosines / np.abs(stretches)]
    return np.stack([first, second], 1)


class Atlas:
    """Many fields in one tensor, so that a whole batch is resampled at once.

    Attributes
    ----------
    shapes : array
        The (fields, 2) rows and columns.
    diameters, counts, is_field, is_grey : array
        Each field's median diameter, its number of objects, and its two flags.
    """

    def __init__(self, fields: Sequence[Field]) -> None:
        self._pixels = torch.cat([field.pixels for field in fields])
        self._centres = np.vstack([*(field.centres for field in fields), np.zeros(3)])
        self.shapes = np.array([field.shape for field in fields])
        self.diameters = np.array([field.diameter for field in fields])
        self.counts = np.array([len(field.centres) for field in fields])
        self.is_field = np.array([field.is_field for field in fields])
        self.is_grey = np.array([field.is_grey for field in fields])
        self._level_shapes = (self.shapes[:, None] >> np.arange(MOST_LEVELS)[:, None]).clip(1)
        areas = self._level_shapes.prod(axis=-1)
        self._starts = (areas.cumsum() - areas.ravel()).reshape(areas.shape)

    def objects(self, fields: Array, ranks: Array) -> Array:
        """Look up an object's row, column and diameter in each field, by its rank in size.

        Ranks are from 0 for the largest to under 1. A blank field's answer means nothing.
        """
        firsts = self.counts.cumsum() - self.counts
        return self._centres[firsts[fields] + (ranks * self.counts[fields]).astype(int)]

    def crops(
        self,
        fields: Array,
        centres: Array,
        zooms: Array,
        turns: Array,
        is_working: Array,
        side: int = CROP,
    ) -> Batch:
        """Resample a window of each of `fields`, moved so that little of it is past the edge."""
        shapes = self.shapes[fields]
        margins = np.minimum(0.45 * side / zooms[:, None], shapes / 2)
        centres = np.clip(centres, margins, shapes - margins)
        levels = np.clip(np.floor(0.3 - np.log2(zooms)), 0, MOST_LEVELS - 1).astype(int)

        # Each window's places, as shares of its field's sides: (windows, side, side, 2).
        steps = self._tensor(turns / zooms[:, None, None] / shapes[..., None])[:, None, None]
        along = torch.arange(side, device=steps.device) + (1 - side) / 2
        places = self._tensor(centres / shapes)[:, None, None]
        places = places + steps[..., 0] * along[:, None, None] + steps[..., 1] * along[:, None]

        maps = self._bilinear(fields, levels, places).permute(0, 3, 1, 2)[:, :LABELS].contiguous()
        sides = self._tensor(shapes)[:, None, None]
        nearest = torch.minimum((places * sides).clamp(min=0), sides - 1).long()
        labels = self._pixels[:, LABELS][self._index(fields, 0, *nearest.unbind(-1))]

        maps[:, 4:8] /= maps[:, 3:4].clamp(min=0.05)
        back = self._tensor(np.linalg.inv(turns))
        maps[:, 5:7] = (back[..., None, None] * maps[:, None, 5:7]).sum(2)
        maps[:, 7] += self._tensor(np.log(zooms))[:, None, None]
        maps[:, UNMARKED] = (1 - maps[:, UNMARKED]) * ((places - 0.5).abs() <= 0.5).all(-1)
        flags = self._tensor(
            np.array([is_working, self.is_field[fields], self.counts[fields] == 0])
        )
        return Batch(maps, labels.float(), *flags)

    def _tensor(self, values: Array, kind: torch.dtype = torch.float32) -> Tensor:
        return torch.as_tensor(values, dtype=kind).to(self._pixels.device, non_blocking=True)

    def _index(self, fields: Array, levels: Array | int, rows: Tensor, columns: Tensor) -> Tensor:
        layout = [self._starts[fields, levels], self._level_shapes[fields, levels, 1]]
        starts, widths = self._tensor(np.array(layout), torch.int64)[..., None, None]
        return starts + rows * widths + columns

    def _bilinear(self, fields: Array, levels: Array, places: Tensor) -> Tensor:
        sides = self._tensor(self._level_shapes[fields, levels])[:, None, None]
        at = torch.minimum((places * sides - 0.5).clamp(min=0), sides - 1)
        ends = torch.stack([at.floor(), at.ceil()]).long()
        corners = self._pixels[self._index(fields, levels, ends[:, None, ..., 0], ends[..., 1])]
        down, across = at.frac().split(1, -1)
        return torch.lerp(*torch.lerp(*corners.float(), down), across)
