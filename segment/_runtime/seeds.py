"""The `rng` argument."""

import numpy as np

from segment.errors import InputError

Seed = int | np.integer | np.random.Generator | None


def as_seed(rng: Seed) -> int:
    """One integer that can be recorded, and from which each stage starts its own generator."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**31))
    if not isinstance(rng, int | np.integer) or rng < 0:
        raise InputError(
            f"rng (the seed) must be a whole number from 0 or a Generator, not {rng!r}"
        )
    return int(rng)
