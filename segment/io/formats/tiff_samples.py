"""What a TIFF page's samples mean: their colour space, calibration, palette, polarity and alpha."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from segment._runtime.arrays import Array
from segment.image.masks import is_all_or_nothing, visible
from segment.io.raster import Raster, from_samples

APERIO_YCBCR = COMPRESSION.APERIO_JP2000_YCBC
JPEG_2000S = (APERIO_YCBCR, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
FROM_YCBCR = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)
IMAGEJ_POLYNOMIALS = range(4)  # its calibration functions of degree 1 to 4
SIGNED = (-32768, 1)  # the line by which ImageJ stores signed 16 bits
SAMPLED_SEGMENTS = 24


@dataclass(frozen=True, eq=False)
class Samples:
    """What is decided once for a page, so that all its windows and frames agree.

    Attributes
    ----------
    scientific : bool
        Whether a palette or polarity is only for display.
    alpha : int or None
        The sample that is opacity.
    is_ycbcr : bool
        Whether the decoder leaves the colours in YCbCr.
    polynomial : tuple of float
        ImageJ's calibration of the values, from its constant term up.
    """

    page: Any
    scientific: bool
    alpha: int | None
    is_ycbcr: bool
    polynomial: tuple[float, ...]

    @classmethod
    def of(cls, tiff: Any, page: Any, scientific: bool, is_map: bool) -> "Samples":
        imagej, polynomial = tiff.imagej_metadata or {}, ()
        if imagej.get("cf") in IMAGEJ_POLYNOMIALS and page.dtype.kind == "u":
            polynomial = tuple(imagej.get(f"c{power}", 0) for power in range(imagej["cf"] + 2))
        polynomial = polynomial if any(polynomial[1:]) and page.samplesperpixel == 1 else ()
        return cls(page, scientific, _alpha(page, is_map), _is_left_in_ycbcr(page), polynomial)

    def values(self, stored: Array) -> Array:
        """The values that the stored ones stand for."""
        if self.is_ycbcr and stored.shape[-1] == 3:
            rgb = (stored - np.array([0, 128, 128], np.float32)) @ FROM_YCBCR.T
            return np.rint(rgb).clip(0, 255).astype(np.uint8)
        if self.polynomial == SIGNED and stored.itemsize == 2:
            return (stored ^ np.uint16(0x8000)).view(np.int16)
        if self.polynomial:
            return np.polynomial.polynomial.polyval(stored, self.polynomial).astype(np.float32)
        return stored

    def raster(self, samples: Array) -> Raster:
        """Apply the palette, polarity and alpha."""
        page, count = self.page, samples.shape[-1]
        if page.photometric == PHOTOMETRIC.PALETTE and count == 1 and not self.scientific:
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            indices = samples[..., 0].astype(np.uint16)
            colours = from_samples(table.astype(np.uint8)[indices], page.iccprofile)
            return replace(colours, indices=indices)
        # tifffile marks every boolean array as white where it is false, which nobody means by it.
        from_python = page.is_shaped or page.software.startswith("tifffile")
        is_as_stored = self.scientific or (samples.dtype == bool and from_python)
        if page.photometric == PHOTOMETRIC.MINISWHITE and not is_as_stored:
            if samples.dtype.kind == "u":
                samples = (2**page.bitspersample - 1) - samples
            else:
                samples = ~samples if samples.dtype == bool else np.nanmax(samples) - samples
        if count != page.samplesperpixel or (self.alpha is None and count != _shown(page)):
            return Raster(samples, colour=False)
        if self.alpha is not None and self.alpha < count - 1:  # it stays, so bands keep numbers
            return Raster(samples, colour=False, valid=visible(samples[..., self.alpha]))
        if count > _shown(page) + 1:
            return Raster(samples[..., :-1], colour=False, alpha=samples[..., -1])
        if self.alpha is not None and page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:
            opaque = 1 if samples.dtype.kind == "f" else 2**page.bitspersample - 1
            alpha = np.where(samples[..., -1:] > 0, samples[..., -1:], opaque).astype(np.float32)
            samples[..., :-1] = np.minimum(samples[..., :-1] * (opaque / alpha), opaque)
        return from_samples(samples, page.iccprofile)


def _shown(page: Any) -> int:
    """How many samples make the colour."""
    return 3 if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) else 1


def _alpha(page: Any, is_map: bool) -> int | None:
    """GDAL tags any fourth band as alpha, infrared too. So a map's must also look like one."""
    first_extra = page.samplesperpixel - len(page.extrasamples)
    tagged = [first_extra + at for at, kind in enumerate(page.extrasamples) if kind in ALPHAS]
    if tagged and not is_map and page.samplesperpixel == _shown(page) + 1:
        return int(tagged[0])
    return next((each for each in tagged[::-1] if is_all_or_nothing(_parts(page, each))), None)


def _stored_segment(page: Any, index: int) -> bytes:
    file = page.parent.filehandle
    file.seek(page.dataoffsets[index])
    return bytes(file.read(page.databytecounts[index]))


def _parts(page: Any, sample: int) -> Iterator[Array]:
    """One sample's values in a few strips or tiles spread over the page, then in a few more."""
    planes = page.shaped[0]  # the samples, if each is stored apart
    indices = np.arange(len(page.dataoffsets)).reshape(planes, -1)[sample % planes]
    indices = indices[np.asarray(page.databytecounts)[indices] > 0]
    stride = max(len(indices) // SAMPLED_SEGMENTS, 1)
    for start in range(stride if len(indices) else 0):
        segments = (
            page.decode(_stored_segment(page, index), index, jpegtables=page.jpegtables)[0]
            for index in indices[start::stride].tolist()
        )
        yield np.concatenate([each[..., sample if planes == 1 else 0].ravel() for each in segments])


def _is_left_in_ycbcr(page: Any) -> bool:
    """The decoder gives RGB only if the codestream has a colour transform, or reduced chroma."""
    is_ycbcr = page.compression == APERIO_YCBCR or page.photometric == PHOTOMETRIC.YCBCR
    if not is_ycbcr or page.compression not in JPEG_2000S or page.dtype != np.uint8:
        return False
    stream = _stored_segment(page, int(np.argmax(page.databytecounts)))
    if not stream.startswith(b"\xff\x4f\xff\x51"):  # a JP2 file, which names its own colours
        return False
    sizes_end = 4 + int.from_bytes(stream[4:6])
    is_reduced = any(step > 1 for step in stream[43:sizes_end:3])
    coding = stream.index(b"\xff\x52", sizes_end)
    return not is_reduced and not stream[coding + 8]
