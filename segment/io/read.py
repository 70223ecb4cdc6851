"""Images, masks and label maps, from paths, Pillow images or arrays."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from segment._runtime.arrays import read_only, size_text
from segment.errors import InputError
from segment.image.masks import as_labels
from segment.image.source import ChannelAxis, Image, LazyImage, Origin, Source
from segment.image.windows import whole
from segment.io.channel_sets import required_set
from segment.io.every_channel import with_every_channel
from segment.io.files import FilePath, file_digest, has_signature, is_geojson_file
from segment.io.formats import is_zarr
from segment.io.grids import check_grids
from segment.io.opening import decoded, open_source, reading
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack, as_stack
from segment.io.windowed import is_windowed, masked, windowed


def is_file_or_picture(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | PIL.Image.Image)


def _name_of(source: FilePath | PIL.Image.Image) -> FilePath:
    if isinstance(source, PIL.Image.Image):
        return getattr(source, "filename", "") or "the Pillow image"
    return source


def _naming(source: Any) -> AbstractContextManager[None]:
    return reading(_name_of(source)) if is_file_or_picture(source) else nullcontext()


def read_raster(source: Any, options: ReadOptions, name: str = "the image") -> Raster:
    with _naming(source):
        return decoded(source, options, name)


def read_image(
    source: Any,
    *,
    mask: Any = None,
    channel_axis: ChannelAxis = ...,
    channels: Any = None,
    colour: bool | None = None,
    spacing: Any = None,
    unit: str | None = None,
    time: int | None = None,
    series: int | None = None,
    frames: bool = False,
    tile: int | None = None,
    channel_files: Sequence[str] | None = None,
) -> Image | LazyImage:
    """Read and check an image as `ncut` would. Each option overrides what a file says of itself.

    Parameters
    ----------
    source : path, Pillow image, array or tensor
    mask : path, Pillow image or array, optional
        Zero, black or transparent where pixels are to be left out. Or a GeoJSON file, whose
        polygons are kept.
    channel_axis : int or None, optional
        The axis of the channels. None means that there are none.
    channels : int or sequence of int, optional
        The channels to cut, from 0. The table of regions measures the others too.
    colour : bool, optional
        Whether three channels are red, green and blue.
    spacing : sequence of float, optional
        The distance between pixels along each axis.
    unit : str, optional
        Such as "um": that of `spacing`, or else the one to convert the file's own spacing to.
    time, series : int, optional
        The time point, and the image of a file that holds several, from 0.
    frames : bool
        Take the first axis, or the files of a folder, as the frames of a time-lapse.
    tile : int, optional
        Cut it in tiles of this side, or with 0 of a suitable one. By default, only if it is large.
    channel_files : sequence of str, optional
        Words such as "dapi" and "gfp". The files whose names differ from `source` only in those
        words are joined, as channels in that order and of those names.

    Returns
    -------
    Image or LazyImage
        With `pixels`, `shape`, `spacing`, `unit` and `mask`. A time-lapse, or an image to be cut
        in tiles, is lazy: `read(window, frame)` reads a part of it.

    Examples
    --------
    >>> read_image(np.zeros((3, 8, 8)), channel_axis=0, spacing=(2, 1)).shape
    (8, 8)
    """
    options = ReadOptions(
        channel_axis, time, series, channels, colour, bool(frames), tile, channel_files
    )
    image: Image | LazyImage
    if isinstance(source, Image | LazyImage):
        image = _chosen_again(source, options)
    else:
        with _naming(source):
            source = _first_of_its_set(source, options)
            found = open_source(source, options)
            if is_windowed(stack := as_stack(found), options) and (
                found is stack or tile is not None
            ):
                image = windowed(source, stack, options, partial(_origin, source, options))
            else:
                raster = found.whole() if isinstance(found, Stack) else found
                image = raster.image(_origin(source, options, raster))
        if options.channels:
            image = with_every_channel(image, source, options.given(), read_image)
    if spacing is not None:
        image = replace(image.spaced(spacing), unit=None if unit is None else str(unit))
    elif unit is not None:
        image = image.in_unit(str(unit))
    if mask is not None and isinstance(image, LazyImage):
        image = masked(image, mask)
    elif mask is not None and isinstance(image, Image):
        image = image.masked(_mask_for(mask, image))
    return image


def _mask_for(mask: Any, image: Image) -> np.ndarray:
    if not is_geojson_file(mask):
        return read_layer(mask, image, "the mask").as_mask()
    from segment.io.drawn import DrawnMask

    return DrawnMask.of(Path(mask), image).read_layer(whole(image.shape), 0).as_mask()


def _first_of_its_set(source: Any, options: ReadOptions) -> Any:
    """The file of an image's first channel, which stands for it whichever was named."""
    if not options.channel_files or not isinstance(source, str | os.PathLike):
        return source
    is_frames = options.frames and os.path.isdir(source) and not is_zarr(Path(source))
    return source if is_frames else required_set(Path(source), options.channel_files).files[0]


def _chosen_again(image: Image | LazyImage, options: ReadOptions) -> Image | LazyImage:
    """Apply options to an image that was read before. Only its channels can still be chosen."""
    late = set(options.given()) - {"channel_axis"}
    if late := late if isinstance(image, LazyImage) else late - {"channels", "colour"}:
        raise InputError(
            f"this image is read already; give {' and '.join(sorted(late))} to read_image"
        )
    if isinstance(image, LazyImage) or (options.channels is None and options.colour is None):
        return image
    raster = Raster(image.pixels, image.colour, channel_names=image.channel_names).chosen(options)
    numbers = tuple(image.channels[at] if image.channels else at for at in raster.channels)
    pixels = read_only(np.ascontiguousarray(raster.pixels))
    if options.channels and not image.every_channel:
        every = image if options.colour is None else replace(image, colour=False)
        image = replace(image, every_channel=every.read)
    image = replace(image, pixels=pixels, colour=raster.colour, channels=numbers or image.channels)
    return replace(
        image, origin=Origin(image.origin.path), native=None, channel_names=raster.channel_names
    )


def _origin(source: Any, options: ReadOptions, raster: Raster) -> Origin:
    if not is_file_or_picture(source):
        return Origin()
    if isinstance(source, PIL.Image.Image):  # it may have been drawn on since it was opened
        name = getattr(source, "filename", "")
        return Origin(os.path.abspath(name) if name else "")
    path = os.path.abspath(source)
    companions = {
        Path(os.path.relpath(other, os.path.dirname(path))).as_posix(): file_digest(other)
        for other in raster.companions
    }
    return Origin(path, file_digest(path), options.given(), companions)


def read_layer(source: Any, image: Image, name: str) -> Raster:
    """Read a mask or strokes for `image`. An array means what its file would."""
    options = ReadOptions(time=image.origin.options.get("time"), layer=True, like=image.shape)
    layer = read_raster(source, options, name)
    if layer.pixels.shape[:-1] != image.shape:
        raise InputError(
            f"{name} {'are' if name.endswith('s') else 'is'} {size_text(layer.pixels.shape[:-1])}, "
            f"but the image is {size_text(image.shape)}"
        )
    check_grids(layer.geometry, image.geometry, image.shape, f"{name} and the image")
    return layer


def has_time_axis(layer: Any, source: Source) -> bool:
    """Whether strokes for a time-lapse have a frame for each of its own, and not just one."""
    if is_geojson_file(layer):
        return True  # each feature names its frame, or else lies in the first
    if not is_file_or_picture(layer):
        return bool(np.shape(layer)[: len(source.shape)] == source.shape)
    with _naming(layer):
        stack = as_stack(open_source(layer, ReadOptions(layer=True, like=source.space)))
    return bool(stack.frames or stack.shape == source.shape)


def read_labels(path: FilePath) -> list[np.ndarray]:
    """Read the label maps in a file.

    Parameters
    ----------
    path : path
        A label image, grey or coloured, in any format that `read_image` takes; or a BSDS `.mat`.

    Returns
    -------
    list of arrays
        One map from an image, or each annotator's from a `.mat` file.
    """
    if Path(path).suffix.lower() == ".mat":
        from scipy.io import loadmat

        with reading(path), open(path, "rb") as file:
            content = loadmat(file)
            if "groundTruth" not in content:
                raise InputError("holds no BSDS groundTruth")
            return [person["Segmentation"][0, 0] for person in content["groundTruth"].ravel()]
    raster = read_raster(path, ReadOptions(layer=True))
    if raster.lossy:
        raise InputError(f"{os.fspath(path)}: lossy compression changes labels; use PNG or TIFF")
    if raster.indices is not None:
        return [raster.indices]
    if raster.pixels.shape[-1] == 1 and has_signature(Path(path)):
        return [raster.pixels[..., 0]]
    return [as_labels(raster.pixels, raster.alpha)]
