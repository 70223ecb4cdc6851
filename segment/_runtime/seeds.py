"""Turns the `rng` argument of public functions into an integer seed."""

import numpy as np

from segment.errors import InputError

Seed = int | np.integer | np.random.Generator | None


def as_seed(rng: Seed) -> int:
    """Return an integer seed that can be recorded, from which each stage starts a generator."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**31))
    if not isinstance(rng, int | np.integer) or rng < 0:
        raise InputError(
            f"rng (the seed) must be a whole number from 0 or a Generator, not {rng!r}"
        )
    return int(rng)
