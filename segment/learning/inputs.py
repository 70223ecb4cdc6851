"""The channels and scale that a model learned from, and how other images are fitted to them."""

from dataclasses import dataclass, replace

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError, option, warn
from segment.image.source import Image, Source, check_size
from segment.image.units import metres_in
from segment.image.zoom import zoomed, zoomed_labels

SAME_SCALE, MOST_ZOOM = 1.25, 8  # as ratios of pixel sizes


@dataclass(frozen=True)
class Channels:
    """The channels of a model's examples.

    Attributes
    ----------
    count : int
    colour : bool
    names : tuple of str
        If the files name them.
    chosen : tuple of int
        Their numbers among the `total` of the examples' files, if only some were read.
    files : tuple of str
        The words that joined them, if each had a file of its own.
    """

    count: int
    colour: bool
    names: tuple[str, ...] = ()
    chosen: tuple[int, ...] = ()
    total: int = 0
    files: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: Source) -> "Channels":
        corner = source.corner()
        total = source.with_every_channel().corner().pixels.shape[-1]
        files = tuple(source.origin.options.get("channel_files", ()))
        count, names = corner.pixels.shape[-1], source.channel_names
        return cls(count, corner.colour, names, corner.channels, total, files)

    @property
    def is_picture(self) -> bool:
        """Whether they are grey or colour, which a counter of objects takes alike."""
        return (self.colour or self.count == 1) and not self.chosen

    def choice_in(self, source: Source) -> tuple[int, ...] | None:
        """Return which of an image's channels are these, unless it is to be taken as it is."""
        corner, names = source.corner(), source.channel_names
        count = corner.pixels.shape[-1]
        if self.names and all(name and names.count(name) == 1 for name in self.names):
            places = tuple(map(names.index, self.names))
            return None if places == tuple(range(count)) else places
        if self.chosen and count == self.total:
            return self.chosen
        return (0,) if self.count == 1 and is_grey_in_colour(source) else None

    def __str__(self) -> str:
        if self.colour:
            return "colour"
        names = f" ({', '.join(self.names)})" * any(self.names)
        return f"{self.count} channel{'s' * (self.count > 1)}{names}"


@dataclass(frozen=True)
class Scale:
    """The distance between the pixels of a model's examples along each axis, in `unit` if any."""

    spacing: tuple[float, ...]
    unit: str | None

    def zooms_for(self, source: Source) -> tuple[float, ...] | None:
        """Return the zooms that bring an image to this scale, if it is known to have another."""
        own, wanted = (unit and metres_in(unit) for unit in (source.unit, self.unit))
        if not own or not wanted or len(source.spacing) != len(self.spacing):
            return None
        zooms = np.divide(source.spacing, self.spacing) * own / wanted
        ratio = max(zooms.max(), 1 / zooms.min())
        if ratio > MOST_ZOOM:
            raise InputError(
                f"its pixels are {source.spacing[-1]:.3g} {source.unit} wide, too far from the "
                f"{self.spacing[-1]:.3g} {self.unit} that the model learned; if the file is wrong, "
                f"give {option('spacing')}"
            )
        return tuple(zooms.tolist()) if ratio > SAME_SCALE else None


def is_grey_in_colour(source: Source) -> bool:
    """Tell whether a grey picture was saved as red, green and blue."""
    if not isinstance(source, Image) or not source.colour:
        return False
    return bool((source.pixels == source.pixels[..., :1]).all())


def check_channels(source: Source, wanted: Channels, whose: str) -> None:
    """Refuse an image that has other channels than those `wanted`, which are `whose`."""
    own = Channels.of(source)
    if own.count != wanted.count:
        advice = f"; choose {wanted.count} with {option('channels')}" * (own.count > wanted.count)
        if wanted.files and own.count < wanted.count:
            advice = f"; join its files with {option('channel_files')} {','.join(wanted.files)}"
        raise InputError(f"the image has {own}, but {whose} has {wanted}{advice}")
    if own.count > 1 and any(own.names) and any(wanted.names) and own.names != wanted.names:
        warn(f"the image's {own} are taken for those of {whose}: {', '.join(wanted.names)}")


def resampled(image: Image, zooms: tuple[float, ...]) -> Image:
    """Return an image on a grid that is `zooms` times as fine."""
    check_size(np.ceil(np.multiply(image.shape, zooms)).astype(int).tolist())
    if image.mask is None:
        pixels, mask = zoomed(image.pixels, zooms), None
    else:
        cover = zoomed(image.mask[..., None], zooms)
        sums = zoomed(np.where(image.mask[..., None], image.pixels, 0), zooms)
        pixels, mask = sums / np.maximum(cover, 1e-6), cover[..., 0] > 0
    if image.pixels.dtype.kind != "f":
        pixels = np.rint(pixels).astype(image.pixels.dtype)
    spacing = tuple(np.divide(image.spacing, zooms).tolist())
    return replace(image, pixels=pixels, mask=mask, spacing=spacing, native=None)


def resampled_labels(labels: Array, zooms: tuple[float, ...], like: Image) -> Array:
    """Return labels from 0 on the grid of an image, which is `zooms` times as fine as theirs."""
    wanted = np.ones(like.shape, bool) if like.mask is None else like.mask
    return zoomed_labels(labels.astype(np.int32), zooms, wanted).clip(min=0)
