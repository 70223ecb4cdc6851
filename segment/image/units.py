"""Units of length and time, as OME and ImageJ spell them."""

import math
import re
from collections.abc import Mapping, Sequence

# What a file states of its pixels: for each axis, such as "X", their size and its unit.
Sizes = Mapping[str, tuple[float, str]]

PREFIXES = {"da": 1, "h": 2, "": 0, "d": -1, "c": -2}
PREFIXES |= {prefix: 3 * step for step, prefix in enumerate("kMGTPEZY", 1)}
PREFIXES |= {prefix: -3 * step for step, prefix in enumerate("mµnpfazy", 1)}
INCH = 0.0254
METRES = {f"{prefix}m": 10.0**power for prefix, power in PREFIXES.items()} | {
    "Å": 1e-10,
    "thou": INCH / 1000,
    "li": INCH / 12,
    "pt": INCH / 72,
    "in": INCH,
    "ft": 12 * INCH,
    "yd": 36 * INCH,
    "mi": 63360 * INCH,
    "ua": 149_597_870_700,
    "ly": 9.4607304725808e15,
    "pc": 3.085677581491367e16,
}
SPELLINGS = {
    "µm": "um μm micron micrometer micrometre",
    "nm": "nanometer nanometre",
    "mm": "millimeter millimetre",
    "cm": "centimeter centimetre",
    "m": "meter metre",
    "km": "kilometer kilometre",
    "Å": "angstrom å ångström",
    "in": "inch inche",
    "ft": "foot feet",
}
ALIASES = {alias: unit for unit, aliases in SPELLINGS.items() for alias in aliases.split()}
LONG_NAMES = {"µm": "micrometer"} | {
    unit: names.split()[0] for unit, names in SPELLINGS.items() if unit != "µm"
}
DURATIONS = {1e-12: "ps picosecond", 1e-9: "ns nanosecond", 1e-6: "µs μs us usec microsecond"}
DURATIONS |= {1e-3: "ms msec millisecond", 1: "s sec second"}
DURATIONS |= {60: "min minute", 3600: "h hr hour", 86400: "d day"}
SECONDS = {name: factor for factor, names in DURATIONS.items() for name in names.split()}
NO_UNITS = ("", "pixel", "pixels", "px", "reference frame", "unknown", "???")
SURVEY_FOOT = {"ftUS": 1200 / 3937}  # of maps; OME has no such unit


def symbol(unit: str) -> str:
    """Return OME's symbol for a unit, or the unit as it is if it has none."""
    return unit if unit in METRES else ALIASES.get(unit.lower().removesuffix("s"), unit)


def metres_in(unit: str | None) -> float | None:
    """Return a unit's length in metres, or None if it is not a known length."""
    return (METRES | SURVEY_FOOT).get(symbol(unit or ""))


def in_microns(metres: float) -> tuple[float, str]:
    """Return a length in micrometres with that unit, less the noise of converting it."""
    return float(f"{metres * 1e6:.12g}"), "um"


def calibration(sizes: Sizes, axes: Sequence[str]) -> tuple[tuple[float, ...], str | None]:
    """Return the spacing along these axes, and its unit if the file states a size for them all.

    An axis with no size gets that of X, which serves the cut but measures nothing.
    """
    found, unit = in_one_unit(sizes)
    spacing = tuple(float(found.get(axis, found.get("X", 1.0))) for axis in axes)
    return spacing, unit if all(axis in found for axis in axes) else None


def in_one_unit(sizes: Sizes) -> tuple[dict[str, float], str | None]:
    """Convert each axis's (size, unit) to the unit of X, leaving out those that cannot be."""
    usable = {axis: pair for axis, pair in sizes.items() if 0 < pair[0] < math.inf}
    if not usable:
        return {}, None
    unit = usable.get("X", next(iter(usable.values())))[1]
    metres = METRES.get(symbol(unit))
    found = {
        axis: size if own == unit else size * (METRES[symbol(own)] / (metres or 1))
        for axis, (size, own) in usable.items()
        if own == unit or (metres and symbol(own) in METRES)
    }
    return found, None if unit.lower() in NO_UNITS else "um" if unit in ("µm", "μm") else unit


def unescaped(text: object) -> str:
    """Decode the Java-style escapes in which ImageJ writes non-ASCII characters."""
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda found: chr(int(found[1], 16)), str(text)).strip()


def escaped(text: str) -> str:
    """Encode non-ASCII characters as the Java-style escapes that ImageJ reads."""
    return re.sub(r"[^ -~]", lambda found: f"\\u{ord(found[0]) & 0xFFFF:04X}", text)


def long_name(unit: str) -> str:
    """Return OME-Zarr's name for a unit, or "" if it has none."""
    return LONG_NAMES.get(symbol(unit), "")


def in_seconds(unit: str) -> float:
    """Return the length of a unit of time, or 0 if it is unknown."""
    return SECONDS.get(unit.lower(), SECONDS.get(unit.lower().removesuffix("s"), 0))


def seconds(duration: object, unit: str) -> float | None:
    """Convert a duration to seconds, or return None if it or its unit is unknown."""
    value = float(str(duration or 0)) * in_seconds(unit)
    return value if 0 < value < math.inf else None
