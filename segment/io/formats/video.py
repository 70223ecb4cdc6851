"""Video, through PyAV."""

import threading
import weakref
from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np

from segment.errors import InputError, needs
from segment.image.source import Geometry, check_frames, check_size
from segment.io.formats.hdr import HLG, PQ, tone_mapped
from segment.io.raster import ORIENTATIONS, Raster, ReadOptions
from segment.io.stack import Stack

# No playlists, which name other files and addresses.
CONTAINERS = "mov,mp4,matroska,webm,avi,mpeg,mpegts,asf,ogg,flv,mxf"
MIRRORING = (2, 4, 5, 7)  # of the orientations


class _Player:
    """Decodes forwards, and goes back to a key frame only when it must."""

    def __init__(self, path: Path) -> None:
        av, file = needs("av", "video", "video needs"), path.open("rb")
        self._container = av.open(file, options={"format_whitelist": CONTAINERS})
        weakref.finalize(self, lambda *both: [each.close() for each in both], self._container, file)
        if not self._container.streams.video:
            raise InputError("it holds no video")
        self.stream = self._container.streams.video[0]
        self._codec = self.stream.codec_context
        check_size((self._codec.height, self._codec.width))
        self._size = self._codec.width, self._codec.height  # a stream's may change as it plays
        name = self._container.format.name
        # In a broadcast stream, a packet may be half of an interlaced frame, or have no time.
        self._is_broadcast = name in ("mpeg", "mpegts")
        times, keys, orders, packets = [], [], [], 0
        for packet in self._container.demux(self.stream):
            packets += bool(packet.size)
            for time, is_key in self._frames_in(packet):
                times.append(time)
                orders.append(packet.dts)
                keys += [time] * is_key
            check_frames(len(times))
        is_counted = "mp4" in name  # other headers count dropped frames too
        if not times or (is_counted and packets < self.stream.frames):
            raise InputError("the video is damaged or cut off")
        self.count, self._lock = len(times), threading.Lock()
        # Without true times, as in AVI, the only place to go back to is the start.
        has_times = None not in times and "avi" not in name and len(set(times)) == len(times)
        self._times, self._keys = (sorted(times), sorted(keys)) if has_times else ([], [])
        stamps = self._times or ([] if None in orders else orders)
        self.seconds = [float(stamp * self.stream.time_base) for stamp in stamps]
        self._next, self._frames = self.count + 1, iter(list[Any]())

    def _frames_in(self, packet: Any) -> list[tuple[Any, bool]]:
        """The time of each frame that a packet gives, and whether it is a key frame."""
        if self._is_broadcast:
            return [(frame.pts, frame.key_frame) for frame in packet.decode()]
        return [(packet.pts, packet.is_keyframe)] if packet.size and not packet.is_discard else []

    def _seek(self, frame: int) -> None:
        later = bisect_right(self._keys, self._times[frame]) if self._keys else 0
        key = self._times.index(self._keys[later - 1]) if later else 0
        if not key <= self._next <= frame:
            # A broadcast stream has no index and is sought roughly, so it starts a key earlier.
            back = later - 1 - self._is_broadcast
            start = self._keys[back] if key and back > 0 else min([0, *self._times[:1]])
            self._container.seek(start, stream=self.stream)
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
        return self._as_shown(frame)

    def _as_shown(self, frame: Any) -> Raster:
        """With square pixels, in sRGB, and turned or mirrored as players show it."""
        width = round(self._size[0] * (self.stream.sample_aspect_ratio or 1))
        size = {"width": max(width, 1), "height": self._size[1]}
        check_size(tuple(size.values()))
        is_grey = frame.format.name.startswith("gray")
        if (transfer := self._codec.color_trc) in (PQ, HLG) and not is_grey:
            pixels = tone_mapped(frame.to_ndarray(format="rgb48le", **size), transfer)
        else:
            form = "rgb24" if not is_grey else "gray" if frame.format.name == "gray" else "gray16le"
            pixels = frame.to_ndarray(format=form, **size)
        orientation = _orientation(frame)
        is_remapped = orientation in MIRRORING or width != self._size[0]
        geometry = Geometry(place={"is_remapped": True} if is_remapped else {})
        raster = Raster(np.atleast_3d(pixels), not is_grey, lossy=True, geometry=geometry)
        return raster.oriented(orientation)


def _orientation(frame: Any) -> int:
    """As EXIF numbers it. The display matrix takes (x, y) to (a x + c y, b x + d y)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    swap = abs(b) > abs(a)
    turn = (swap, *(-1 if step < 0 else 1 for step in ((b, c) if swap else (d, a))))
    return next((number for number, each in ORIENTATIONS.items() if each == turn), 1)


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
    ).timed(player.seconds)
