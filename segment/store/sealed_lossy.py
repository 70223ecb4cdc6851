"""Encodes a JPEG or a WebP with a seal in its XMP, and reads that seal back.

Their pixels depend on the decoder, so the seal's digest is of the file's bytes.
"""

import hashlib
import io
import re
from collections.abc import Sequence

import numpy as np
import PIL.Image

from segment.about import DISTRIBUTION
from segment.errors import InputError

# Each suffix's format, and the longest side that it can hold.
JPEG, WEBP = ("JPEG", 65_500), ("WEBP", 16_383)
LOSSY = {".jpg": JPEG, ".jpeg": JPEG, ".webp": WEBP}
QUALITY = 95
BLANK = b"0" * 16
PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
    'xmp:CreatorTool="{}" xmp:Nickname="Seal {}"/></rdf:RDF></x:xmpmeta>'
)
SEAL = re.compile(rb'xmp:Nickname="Seal ([0-9a-f]{16})([0-9a-f ]*)"')


def encoded(suffix: str, pixels: np.ndarray, profile: bytes | None, marks: Sequence[str]) -> bytes:
    """Return a file's content, sealed with its digest and `marks`. Any alpha is kept exactly."""
    kind, longest = LOSSY[suffix]
    if max(pixels.shape[:2]) > longest:
        raise InputError(f"a {suffix} file holds at most {longest} pixels a side; write a .png")
    packet = PACKET.format(DISTRIBUTION, " ".join([BLANK.decode(), *marks])).encode()
    options = {"quality": QUALITY, "subsampling": 0, "icc_profile": profile, "xmp": packet}
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    content = file.getvalue()
    return content.replace(packet, packet.replace(BLANK, _digest(content), 1), 1)


def seal_of(content: bytes) -> tuple[bool, list[str]]:
    """Tell whether a file is as it was sealed, and its marks. With no seal, raise ValueError."""
    if not (found := SEAL.search(content)):
        raise ValueError("no seal")
    blanked = content[: found.start(1)] + BLANK + content[found.end(1) :]
    return found[1] == _digest(blanked), found[2].decode().split()


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[: len(BLANK)].encode()
