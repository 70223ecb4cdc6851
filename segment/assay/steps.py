"""The steps of an assay that were asked for, as plain data."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from segment.errors import InputError, option


@dataclass(frozen=True)
class Assay:
    """What is done to objects once they are found. Sizes are in the image's unit, or in pixels.

    Attributes
    ----------
    cell_channel : int, str or None
        The cytoplasm or membrane stain on which nuclei grow into cells, by its number or name.
    expand : float or None
        The distance by which they grow; on a stain, at most.
    min_size, max_size : float or None
        The least and greatest area or volume that an object may have, before it grows.
    drop_edge : bool
        Whether to drop those that touch the image's edge, after they have grown.
    """

    cell_channel: int | str | None = None
    expand: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    drop_edge: bool = False

    def __post_init__(self) -> None:
        channel: Any = self.cell_channel
        if isinstance(channel, Integral) and not isinstance(channel, bool) and int(channel) >= 0:
            object.__setattr__(self, "cell_channel", int(channel))
        elif not isinstance(channel, str | None):
            raise InputError(f"a cell channel is a number from 0 or a name, not {channel!r}")
        for name in ("expand", "min_size", "max_size"):
            if (size := getattr(self, name)) is not None:
                is_number = isinstance(size, Real) and not isinstance(size, bool)
                if not is_number or not 0 <= size < math.inf:
                    raise InputError(f"{option(name)} must be a number from 0, not {size!r}")
                object.__setattr__(self, name, float(size))
        if self.max_size is not None and (self.min_size or 0) > self.max_size:
            raise InputError(f"{option('min_size')} is above {option('max_size')}")
        object.__setattr__(self, "drop_edge", bool(self.drop_edge))

    def __bool__(self) -> bool:
        """Whether any step is asked for."""
        return self != Assay()

    @property
    def grows(self) -> bool:
        """Whether the objects are nuclei that grow into cells."""
        return self.cell_channel is not None or self.expand is not None
