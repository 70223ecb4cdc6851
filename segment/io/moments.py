"""When each frame of a time-lapse is shown, and which frame a user's number or time means."""

import re
from bisect import bisect_right
from numbers import Integral
from typing import TYPE_CHECKING

from segment.errors import InputError

if TYPE_CHECKING:  # the command's parser uses this module, and must start without NumPy
    from segment.image.source import Source

USUAL_RATE = 25  # frames a second, for a source that states none
ROUNDED = 5e-4  # seconds: a time that was read off a player is in whole milliseconds
MOMENT = re.compile(r"\d+|\d*\.?\d+s|(\d+:){1,2}\d+(\.\d+)?", re.ASCII)
FORMS = "a frame's number from 0, or a time such as 2.5s or 1:05"


def times_of(source: "Source") -> list[float]:
    """The seconds at which each frame starts, and last those at which the final one ends."""
    count = source.shape[0]
    interval = source.interval or 1 / USUAL_RATE
    times = list(source.times) or [index * interval for index in range(count)]
    return [*times, times[-1] + (times[-1] - times[-2] if count > 1 else interval)]


def frame_at(source: "Source", moment: object) -> int:
    """The index of a frame, from its number or from a time at which it is shown."""
    is_number = isinstance(moment, Integral) and not isinstance(moment, bool)
    if not (is_number or isinstance(moment, str)) or not MOMENT.fullmatch(text := str(moment)):
        raise InputError(f"give {FORMS}, not {moment!r}")
    if text.isdigit():
        if int(text) >= source.shape[0]:
            raise InputError(f"there is no frame {text}; the last is {source.shape[0] - 1}")
        return int(text)
    if not (source.times or source.interval):
        raise InputError(f"its frames have no times, so give a frame's number in place of {text}")
    parts = reversed(text.removesuffix("s").split(":"))
    seconds = sum(float(part) * 60**place for place, part in enumerate(parts))
    *starts, end = times_of(source)
    if seconds > end + ROUNDED:
        raise InputError(f"there is no frame at {text}; the video ends at {end:g}s")
    return bisect_right(starts, seconds + ROUNDED) - 1
