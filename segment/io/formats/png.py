"""Writes a PNG in bands, on all cores. In Pillow's one stream, it is the slowest step."""

import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.threads import map_threads
from segment.about import DISTRIBUTION

SIGNATURE, ZLIB_HEADER = b"\x89PNG\r\n\x1a\n", b"\x78\x01"
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
ABOVE = 2  # the filter that subtracts the row above
BAND_BYTES, ADLER_BASE = 1 << 20, 65521


def _chunk(kind: bytes, content: bytes) -> bytes:
    check = zlib.crc32(content, zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(content)), kind, content, struct.pack(">I", check)])


def _band(pixels: np.ndarray, top: int, height: int) -> tuple[bytes, int, int]:
    """A band's chunk, which the next can follow, and its filtered bytes' Adler-32 and count."""
    stored = pixels[max(top - 1, 0) : top + height].astype(pixels.dtype.newbyteorder(">"), "C")
    rows = stored.reshape(len(stored), -1).view(np.uint8)
    filtered = np.full((len(rows) - bool(top), 1 + rows.shape[1]), ABOVE, np.uint8)
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[int(not top) :, 1:])
    deflate = zlib.compressobj(1, wbits=-zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_RLE)
    end = zlib.Z_FINISH if top + height >= len(pixels) else zlib.Z_SYNC_FLUSH
    packed = deflate.compress(filtered.data) + deflate.flush(end)
    return _chunk(b"IDAT", packed), zlib.adler32(filtered.data), filtered.size


def write(path: Path, array: Any, source: Any) -> None:
    write_png(path, array.read(()))


def write_png(
    path: Path, pixels: np.ndarray, profile: bytes | None = None, texts: Mapping[str, str] = {}
) -> None:
    """Write uint8 or uint16 pixels in up to four channels, signed as ours. `texts` are Latin-1."""
    texts = {"Software": DISTRIBUTION, **texts}
    (rows, columns), kind = pixels.shape[:2], COLOUR_TYPES[np.atleast_3d(pixels).shape[2]]
    header = struct.pack(">IIBBBBB", columns, rows, 8 * pixels.itemsize, kind, 0, 0, 0)
    chunks = [SIGNATURE, _chunk(b"IHDR", header)]
    chunks += [_chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(profile))] if profile else []
    chunks += [_chunk(b"tEXt", f"{key}\0{text}".encode("latin-1")) for key, text in texts.items()]
    chunks.append(_chunk(b"IDAT", ZLIB_HEADER))
    height, low, high = 1 + BAND_BYTES // pixels[0].nbytes, 1, 0
    bands = map_threads(lambda top: _band(pixels, top, height), range(0, rows, height))
    for chunk, check, count in bands:
        chunks.append(chunk)
        high = (high + (check >> 16) + count * (low - 1)) % ADLER_BASE
        low = (low + (check & 0xFFFF) - 1) % ADLER_BASE
    chunks += [_chunk(b"IDAT", struct.pack(">HH", high, low)), _chunk(b"IEND", b"")]
    with path.open("wb") as file:
        file.writelines(chunks)
