"""What `Segmentation.cutout` returns."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageColor

from segment.cutout.hints import marked_pixels
from segment.cutout.layer import layer_of
from segment.errors import InputError
from segment.image.source import Image
from segment.io import write
from segment.io.read import FilePath
from segment.labels.nodes import NodeLabels
from segment.render.display import to_rgb
from segment.selection import Hints
from segment.store import account
from segment.store.loose import write_loose
from segment.store.naming import names_for

Array = np.ndarray

SQUARES = 48  # of the chequerboard, along a preview's longer side


class Cutout:
    """A picture's subject, at the picture's full size."""

    def __init__(self, image: Image, subject: NodeLabels, hints: Hints) -> None:
        self.image, self.subject, self.hints = image, subject, hints

    @cached_property
    def mask(self) -> Array:
        """bool: the hard cut."""
        return self.subject.paint(bool)

    @property
    def alpha(self) -> Array:
        """float32 from 0 to 1, soft around the outline."""
        return self._layer[0]

    @cached_property
    def rgba(self) -> Array:
        """uint8, not premultiplied, in the colour space of `profile`. What is hidden is blank."""
        rgba = np.dstack([self._layer[1], np.rint(255 * self.alpha).astype(np.uint8)])
        rgba *= rgba[..., 3:] > 0
        return rgba

    @property
    def profile(self) -> bytes | None:
        """The source's ICC profile. With none, colours are sRGB."""
        return self.image.native.profile if self.image.native else None

    def on(self, background: Any) -> Array:
        """uint8 RGB, with the subject on a colour: a name, "#rrggbb", or three values to 255."""
        colour = np.array([[as_colour(background)]], np.uint8)
        if self.profile:
            import imagecodecs

            srgb = imagecodecs.cms_profile("srgb")
            colour = imagecodecs.cms_transform(colour, srgb, self.profile, colorspace="rgb")
        return self._over(np.broadcast_to(colour, (*self.image.shape, 3)))

    def save(
        self, path: FilePath = "segmented", *, background: Any = None, mask: bool = False
    ) -> list[Path]:
        """Write NAME.cutout.png into a folder, or the PNG file that `path` names.

        With `mask`, also its alpha as a grey picture. Only our own unchanged files are replaced.
        """
        path, source = Path(path), account.source_of(self.image)
        is_file = path.suffix.lower() == ".png" and not path.is_dir()
        bases = (
            [path]
            if is_file
            else (path / f"{name}.cutout.png" for name in names_for(source, path, ""))
        )
        return self.write(bases, background, mask)

    def write(self, paths: Any, background: Any, mask: bool) -> list[Path]:
        """At the first of `paths` where nothing of the user's is lost."""
        pictures = {
            ".png": (self.rgba if background is None else self.on(background), self.profile)
        }
        if mask:
            pictures[".mask.png"] = self.rgba[..., 3], None
        return write_loose(paths, pictures, account.source_of(self.image), self.image.origin.digest)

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


def as_colour(colour: Any) -> tuple[int, ...]:
    if isinstance(colour, str):
        try:
            return PIL.ImageColor.getrgb(colour)[:3]
        except ValueError:
            raise InputError(f"{colour!r} is no colour; give a name or #rrggbb") from None
    if np.shape(colour) != (3,) or not all(0 <= value <= 255 for value in colour):
        raise InputError(f"a colour is a name, or three values from 0 to 255, not {colour!r}")
    return tuple(map(int, colour))
