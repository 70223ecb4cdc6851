"""Video, through PyAV."""

import threading
import weakref
from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np

from segment.errors import InputError, needs
from segment.image.source import check_frames, check_size
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack

# No playlists, which name other files and addresses.
CONTAINERS = "mov,mp4,matroska,webm,avi,mpeg,mpegts,asf,ogg,flv,mxf"


class _Player:
    """Decodes forwards, and goes back to a key frame only when it must."""

    def __init__(self, path: Path) -> None:
        av, file = needs("av", "video", "video needs"), path.open("rb")
        self._container = av.open(file, options={"format_whitelist": CONTAINERS})
        weakref.finalize(self, lambda *both: [each.close() for each in both], self._container, file)
        if not self._container.streams.video:
            raise InputError("it holds no video")
        self.stream = self._container.streams.video[0]
        check_size((self.stream.height, self.stream.width))
        times, keys, packets = [], [], 0
        for packet in self._container.demux(self.stream):
            packets += bool(packet.size)
            if packet.size and not packet.is_discard:
                times.append(packet.pts)
                keys += [packet.pts] * packet.is_keyframe
                check_frames(len(times))
        is_counted = "mp4" in self._container.format.name  # other headers count dropped frames too
        if not times or (is_counted and packets < self.stream.frames):
            raise InputError("the video is damaged or cut off")
        self.count, self._lock = len(times), threading.Lock()
        # Without true times, as in AVI, the only place to go back to is the start.
        has_times = None not in times and "avi" not in self._container.format.name
        self._times, self._keys = (sorted(times), sorted(keys)) if has_times else ([], [])
        self._next, self._frames = self.count + 1, iter(list[Any]())

    def _seek(self, frame: int) -> None:
        later = bisect_right(self._keys, self._times[frame]) if self._keys else 0
        key = self._times.index(self._keys[later - 1]) if later else 0
        if not key <= self._next <= frame:
            self._container.seek(self._times[key] if key else 0, stream=self.stream)
            first = self._times[key] if key else None
            decoded = self._container.decode(self.stream)
            self._frames = (each for each in decoded if first is None or each.pts >= first)
            self._next = key

    def frame(self, index: int) -> Raster:
        with self._lock:
            self._seek(index)
            frame: Any = None
            for _ in range(index + 1 - self._next):
                if (frame := next(self._frames, None)) is None:
                    self._next = self.count + 1
                    raise InputError(f"the video is damaged: frame {index} cannot be decoded")
                self._next += 1
        size = {"width": self.stream.width, "height": self.stream.height}
        is_grey = frame.format.name.startswith("gray")
        form = "rgb24" if not is_grey else "gray" if frame.format.name == "gray" else "gray16le"
        pixels = np.rot90(frame.to_ndarray(format=form, **size), round(frame.rotation / 90))
        return Raster(np.atleast_3d(pixels), not is_grey, lossy=True)


def read_video(path: Path, options: ReadOptions) -> Stack | Raster:
    options.pick_series(1)
    player = _Player(path)
    if options.time is not None or player.count == 1:
        return player.frame(options.pick_time(player.count))
    rate = player.stream.average_rate
    return Stack(
        player.frame(0).pixels.shape[:-1],
        lambda window, frame: player.frame(frame).chosen(options).part(window),
        frames=player.count,
        interval=float(1 / rate) if rate else None,
    )
