"""Writes video through PyAV, with a source's timing and sound."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from segment.errors import needs, warn
from segment.image.source import Source
from segment.io.formats import format_of
from segment.io.formats.video import CONTAINERS
from segment.io.moments import times_of

TICK = Fraction(1, 360_000)  # divides the frames of all the usual rates, NTSC's too
SOUND_RATE = 48_000
BT709, LIMITED_RANGE = 1, 1  # as FFmpeg numbers them


@dataclass(frozen=True)
class Encoding:
    """A codec, its pixel formats with and without alpha, and its settings.

    Sound is copied if its codec is one of `sounds`, and else encoded by `sound_encoder`.
    """

    codec: str
    transparent: str
    opaque: str
    options: Mapping[str, str]
    sounds: tuple[str, ...]
    sound_encoder: str = "aac"
    container_options: Mapping[str, str] = field(default_factory=dict)


VP9 = {"crf": "20", "b": "0", "cpu-used": "5", "row-mt": "1", "auto-alt-ref": "0"}
MP4_SOUNDS, FAST_START = ("aac", "mp3", "ac3"), {"movflags": "+faststart"}
ENCODINGS = {
    "webm": Encoding("libvpx-vp9", "yuva420p", "yuv420p", VP9, ("opus", "vorbis"), "libopus"),
    "mov": Encoding(
        "prores_ks",
        "yuva444p10le",
        "yuv444p10le",
        {"profile": "4444", "vendor": "apl0", "qscale": "4"},
        ("aac", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be"),
    ),
    "mp4": Encoding("libx264", "", "yuv420p", {"crf": "17"}, MP4_SOUNDS, "aac", FAST_START),
}
# H.264 cannot hold an odd width or height in the form that players take.
ODD_MP4 = Encoding("libvpx-vp9", "", "yuv420p", VP9, MP4_SOUNDS, "aac", FAST_START)


class VideoWriter:
    """Encodes uint8 RGB or RGBA frames one by one. `open_video` makes one."""

    def __init__(self, output: Any, encoding: Encoding, source: Source, original: Any) -> None:
        self._av, self._output, self._encoding = _library(), output, encoding
        times = times_of(source)
        rate = Fraction(source.shape[0] / times[-1]).limit_denominator(1001)
        self._stream = output.add_stream(encoding.codec, rate, dict(encoding.options))
        self._stream.time_base = self._stream.codec_context.time_base = TICK
        self._sound = _Sound.of(original, output, encoding)
        delay = self._sound.lead if self._sound else 0
        self._ticks = [round((time + delay) / TICK) for time in times]
        self._durations = dict(zip(self._ticks, np.diff(self._ticks).tolist(), strict=False))
        self._count = 0

    def write(self, pixels: np.ndarray) -> None:
        has_alpha = pixels.shape[-1] == 4
        form = self._encoding.transparent if has_alpha else self._encoding.opaque
        if not self._count:
            codec = self._stream.codec_context
            codec.height, codec.width = pixels.shape[:2]
            codec.pix_fmt, codec.color_range = form, LIMITED_RANGE
            codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        frame = self._av.VideoFrame.from_ndarray(
            np.ascontiguousarray(pixels), format="rgba" if has_alpha else "rgb24"
        )
        frame = frame.reformat(format=form, dst_colorspace="ITU709", dst_color_range="MPEG")
        frame.pts, frame.time_base = self._ticks[self._count], TICK
        self._count += 1
        self._encode(frame)
        if self._sound:
            self._sound.copy_until(float(frame.pts * TICK))

    def finish(self) -> None:
        self._encode(None)
        if self._sound:
            self._sound.finish()

    def _encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations[packet.pts]
            self._output.mux(packet)


class _Sound:
    """Passes the first sound track of a video on to another, in step with the pictures.

    `lead` is the seconds by which it starts before them.
    """

    def __init__(self, original: Any, output: Any, encoding: Encoding) -> None:
        track, pictures = original.streams.audio[0], original.streams.video[0]
        starts = [(each.start_time or 0) * each.time_base for each in (pictures, track)]
        self.lead = float(starts[0] - min(starts))
        self._offset = round(min(starts) / track.time_base)
        self._output, self._packets = output, original.demux(track)
        self._is_copied = track.codec_context.codec.canonical_name in encoding.sounds
        if self._is_copied:
            self._stream = output.add_stream_from_template(track)
        else:
            layout = "mono" if track.codec_context.channels == 1 else "stereo"
            self._stream = output.add_stream(encoding.sound_encoder, SOUND_RATE, layout=layout)

    @classmethod
    def of(cls, original: Any, output: Any, encoding: Encoding) -> "_Sound | None":
        if original is None or not original.streams.audio:
            return None
        if original.streams.audio[0].codec_context is None:
            warn("its sound is in a format that cannot be read, so it is left out")
            return None
        return cls(original, output, encoding)

    def copy_until(self, seconds: float) -> None:
        for packet in self._packets:
            if packet.size and packet.pts is not None:
                packet.pts -= self._offset
                packet.dts = packet.pts
                time = packet.pts * packet.time_base
                self._pass_on(packet)
                if time > seconds:
                    return

    def finish(self) -> None:
        self.copy_until(float("inf"))
        if not self._is_copied:
            self._output.mux(self._stream.encode(None))

    def _pass_on(self, packet: Any) -> None:
        if self._is_copied:
            packet.stream = self._stream
            self._output.mux(packet)
            return
        frames = []
        with suppress(_library().InvalidDataError):  # players pass over a damaged packet too
            frames = packet.decode()
        for frame in frames:
            self._output.mux(self._stream.encode(frame))


@contextmanager
def open_video(
    path: Path, kind: str, shape: tuple[int, ...], source: Source, has_sound: bool
) -> Iterator[VideoWriter]:
    """Write a video of a `kind` in `ENCODINGS`, with a frame for each of a source's."""
    av, encoding = _library(), ENCODINGS[kind]
    with ExitStack() as held:
        original, name = None, source.origin.path
        if has_sound and name and format_of(Path(name)) == "video":
            file = held.enter_context(open(name, "rb"))
            original = held.enter_context(av.open(file, options={"format_whitelist": CONTAINERS}))
        if kind == "mp4" and any(side % 2 for side in shape):
            encoding = ODD_MP4
        # An absolute path, which FFmpeg cannot take for an address.
        output = held.enter_context(
            av.open(
                str(path.absolute()), "w", kind, container_options=dict(encoding.container_options)
            )
        )
        writer = VideoWriter(output, encoding, source, original)
        yield writer
        writer.finish()


def _library() -> Any:
    return needs("av", "video", "video needs")
