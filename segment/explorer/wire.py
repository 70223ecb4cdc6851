"""Messages as JSON with binary buffers beside it. `page/wire.js` reads them."""

import json
import struct
from typing import Any

import numpy as np

from segment.tags import map_leaves


def split(message: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
    """Bytes, and int32 or float64 arrays, are replaced by their places among the buffers."""
    buffers: list[bytes] = []

    def put_aside(value: Any) -> Any:
        if not isinstance(value, bytes | np.ndarray):
            return value
        buffers.append(value if isinstance(value, bytes) else value.tobytes())
        return {"buffer": len(buffers) - 1, "type": getattr(value, "dtype", np.dtype("u1")).name}

    return map_leaves(message, put_aside), buffers


def joined(message: dict[str, Any]) -> bytes:
    """As one frame: the JSON and then each buffer, each after its length."""
    plain, buffers = split(message)
    parts = [json.dumps(plain).encode(), *buffers]
    return b"".join(each for part in parts for each in (struct.pack("<I", len(part)), part))
