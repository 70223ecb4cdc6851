"""`Cutout`, a picture's subject with soft edges, and how it is made and saved."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageColor
from scipy import ndimage

from segment._runtime.arrays import Array
from segment._runtime.blas import serial_blas
from segment.cues.deep import Deep
from segment.cutout.files import names_a_picture
from segment.cutout.hints import as_hints, marked_pixels, subject_of
from segment.cutout.layer import layer_of
from segment.errors import InputError
from segment.image.display import to_rgb
from segment.image.source import Image
from segment.io import write
from segment.io.files import FilePath
from segment.labels.nodes import NodeLabels
from segment.selection import Hints
from segment.state import ResultState
from segment.store.describe import source_of
from segment.store.naming import names_for
from segment.store.sealed_lossy import JPEG, LOSSY
from segment.store.sealed_png import write_sealed
from segment.support import require

SQUARES = 48  # of the chequerboard, along a preview's longer side


class Cutout:
    """A picture's subject at the picture's full size, as `Segmentation.cutout` returns it.

    Attributes
    ----------
    image : Image
    hints : Hints
        The points, box and strokes that it obeys.
    confidence : float
        From 0 to 1, about the IoU to expect of `mask`.

    References
    ----------
    Levin, Lischinski and Weiss, "A closed-form solution to natural image matting", IEEE TPAMI
    30(2), 2008.

    Examples
    --------
    >>> import segment
    >>> square = np.pad(np.ones((16, 16)), 16)
    >>> cut = segment.ncut(square, recipe="intensity").cutout(inside=[(24, 24)])
    >>> int(cut.mask.sum()), cut.rgba.shape
    (256, (48, 48, 4))
    """

    def __init__(
        self, image: Image, subject: NodeLabels, hints: Hints, confidence: float = 1.0
    ) -> None:
        self.image, self._subject, self.hints = image, subject, hints
        self.confidence = confidence

    @cached_property
    def mask(self) -> Array:
        """The hard cut, as a bool array that is true on the subject."""
        return self._subject.paint(bool)

    @property
    def alpha(self) -> Array:
        """The float32 opacity from 0 to 1, which is soft around the outline."""
        return self._layer[0]

    @cached_property
    def rgba(self) -> Array:
        """The uint8 picture in the space of `profile`, not premultiplied, blank if hidden."""
        rgba = np.dstack([self._layer[1], np.rint(255 * self.alpha).astype(np.uint8)])
        rgba *= rgba[..., 3:] > 0
        return rgba

    @property
    def profile(self) -> bytes | None:
        """The source's ICC profile. With none, colours are sRGB."""
        return self.image.native.profile if self.image.native else None

    def on(self, background: Any) -> Array:
        """Put the subject on a plain colour.

        Parameters
        ----------
        background : str or (red, green, blue)
            A colour's name, "#rrggbb", or three values from 0 to 255.

        Returns
        -------
        (rows, columns, 3) uint8 array
        """
        colour = np.array([[as_colour(background)]], np.uint8)
        if self.profile:
            import imagecodecs

            srgb = imagecodecs.cms_profile("srgb")
            colour = imagecodecs.cms_transform(colour, srgb, self.profile, colorspace="rgb")
        return self._over(np.broadcast_to(colour, (*self.image.shape, 3)))

    def save(
        self,
        path: FilePath = "segmented",
        *,
        background: Any = None,
        mask: bool = False,
        crop: bool = False,
    ) -> list[Path]:
        """Write the cut-out as a PNG, a WebP or a JPEG. Only our own unchanged files are replaced.

        Parameters
        ----------
        path : path
            A folder for NAME.cutout.png, or a .png, .webp or .jpg file.
        background : optional
            A colour to put the subject on, as for `on`. A JPEG's is white unless given.
        mask : bool
            Whether to write its alpha too, as a grey PNG.
        crop : bool
            Whether to leave out the clear margins around the subject.

        Returns
        -------
        list of Path
        """
        path = Path(path)
        if names_a_picture(path):
            return write_cutout(self, path, background, mask, crop)
        names = names_for(source_of(self.image), path, "")
        paths = (path / f"{name}.cutout.png" for name in names)
        return write_cutout(self, paths, background, mask, crop)

    def _repr_png_(self) -> bytes:
        side = max(max(self.image.shape) // SQUARES, 4)
        rows, columns = (np.arange(length) // side % 2 == 0 for length in self.image.shape)
        board = np.where(rows[:, None] == columns, np.uint8(255), np.uint8(215))
        return write.preview(self._over(board[..., None].repeat(3, axis=-1)))

    def __repr__(self) -> str:
        return f"Cutout({self.mask.mean():.0%} of {self.image.shape})"

    def _over(self, ground: Array) -> Array:
        picture, layer = PIL.Image.fromarray(ground), PIL.Image.fromarray(self.rgba)
        picture.paste(layer, mask=layer)
        return np.asarray(picture)

    @cached_property
    def _layer(self) -> tuple[Array, Array]:
        image = self.image
        if image.native:
            rgb = image.native.pixels
            rgb = rgb if rgb.dtype == np.uint8 else (rgb >> 8).astype(np.uint8)
        else:
            rgb = to_rgb(image.pixels, image.colour, image.mask)
        alpha, colours = layer_of(rgb, self.mask, marked_pixels(self.hints, image.shape)[0])
        if image.mask is not None:
            alpha *= image.mask
        if self.hints.box:
            top, left, bottom, right = self.hints.box
            for beyond in np.s_[:top], np.s_[bottom:], np.s_[:, :left], np.s_[:, right:]:
                alpha[beyond] *= self.mask[beyond]
        return alpha, colours


def cutout_of(
    state: ResultState,
    inside: Any = None,
    outside: Any = None,
    box: Any = None,
    strokes: Any = None,
) -> Cutout:
    """The subject of a result's picture, by these hints or else by those among its edits."""
    require("cutout", *state.kinds)
    image, hints = state.source.read(), state.selection.hints
    if any(each is not None for each in (inside, outside, box, strokes)):
        hints = as_hints(image, inside, outside, box, strokes)
    subject, confidence = _subject(state, hints)
    return Cutout(image, subject, hints, confidence)


def cutout_confidence(state: ResultState) -> float | None:
    """The confidence of a result's cut-out, if it is of one picture and its cues are `Deep`."""
    cues = state.recipe.superpixels.cues if state.recipe.nests else None
    if not isinstance(cues, Deep) or state.source.kind != "whole" or not state.solves.own:
        return None
    return _subject(state, state.selection.hints)[1]


def _subject(state: ResultState, hints: Hints) -> tuple[NodeLabels, float]:
    with serial_blas():
        return subject_of(state.nested.segmenter, state.nested.graph, hints)


def check_writable(path: Path) -> None:
    """Refuse a file whose kind a cut-out cannot be written as."""
    if path.suffix.lower() not in (".png", *LOSSY):
        raise InputError(
            f"cannot write a cut-out as {path.suffix}; name a .png, .webp or .jpg file"
        )


def write_cutout(
    cut: Cutout, paths: Path | Iterable[Path], background: Any, mask: bool, crop: bool = False
) -> list[Path]:
    """Write a cut-out as the file that the user chose, or the first PNG of several that is free."""
    if isinstance(paths, Path):
        check_writable(paths)
        if background is None and LOSSY.get(paths.suffix.lower()) == JPEG:
            background = "white"
        paths = [paths]
    alpha, window = cut.rgba[..., 3], np.s_[:, :]
    if crop and alpha.any():
        window = ndimage.find_objects((alpha > 0).view(np.uint8))[0]
    pictures = {"": ((cut.rgba if background is None else cut.on(background))[window], cut.profile)}
    if mask:
        pictures[".mask.png"] = alpha[window], None
    return write_sealed(paths, pictures, source_of(cut.image), cut.image.origin.digest)


def as_colour(colour: Any) -> tuple[int, ...]:
    if isinstance(colour, str):
        try:
            return PIL.ImageColor.getrgb(colour)[:3]
        except ValueError:
            raise InputError(f"{colour!r} is no colour; give a name or #rrggbb") from None
    if np.shape(colour) != (3,) or not all(0 <= value <= 255 for value in colour):
        raise InputError(f"a colour is a name, or three values from 0 to 255, not {colour!r}")
    return tuple(map(int, colour))
