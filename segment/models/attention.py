"""Sparse attention: each patch sees all those near it, and a weighted sample of the others."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array
from segment.image.windows import widened

TILE, HALO = 12, 2  # in patches: the side of the queries that go together, and what they see whole
FAR_KEYS = 240  # about how many patches stand for the whole picture
LEAST_PERIOD = 3  # of the lattice


@dataclass(frozen=True, eq=False)
class Group:
    """Some tokens as `queries`, the `keys` that they see, and how many tokens each stands for."""

    queries: Array
    keys: Array
    counts: Array


def sparse_groups(leading: int, rows: int, columns: int, layer: int) -> list[Group]:
    """Let each tile of patches attend to all those near it, and to a lattice of the others.

    The tokens are some `leading` ones, which all see, and then the patches in reading order. The
    lattice shifts from layer to layer, so that every patch is seen from afar in some. A small grid
    gets no groups, as attending to all of it is about as fast.
    """
    period = round(rows * columns / FAR_KEYS)
    if period < LEAST_PERIOD:
        return []
    y, x = np.indices((rows, columns))
    lattice = period * ((x + round(math.sqrt(period)) * y + layer) % period == 0)
    groups: list[Group] = []
    for tile in itertools.product(_tiles(rows), _tiles(columns)):
        counts = lattice.astype(np.float32)
        counts[widened(tile, HALO, (rows, columns))] = 1
        counts = np.append(np.ones(leading, np.float32), counts)
        queries = leading + (y * columns + x)[tile].ravel()
        if not groups:
            queries = np.append(np.arange(leading), queries)
        keys = np.flatnonzero(counts)
        groups.append(Group(queries, keys, counts[keys]))
    return groups


def _tiles(side: int) -> list[slice]:
    bounds = np.linspace(0, side, math.ceil(side / TILE) + 1).astype(int).tolist()
    return [slice(*pair) for pair in itertools.pairwise(bounds)]
