"""Reads scribbles as an integer map, from label images, a paint program's strokes or GeoJSON."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.measure import label

from segment._runtime.arrays import Array, axis_slices
from segment.errors import InputError, warn
from segment.image.display import as_rgb, to_bytes
from segment.image.masks import is_soft_mask, visible
from segment.image.runs import Runs
from segment.image.source import Image
from segment.io.files import is_geojson_file
from segment.io.paint import MOST_PAINTS, read_paint
from segment.io.raster import Raster
from segment.io.read import read_layer

CHANGED, LOSSY_CHANGED = 12, 45  # by how many levels a pixel must differ from the ground
VOID = 255
HIGHEST_CLASS = 63  # values up to this are too dark to be meant as shades
VOID_RIM = 5


def read_strokes(source: Any, image: Image, count: int | None = None, least: int = 2) -> Array:
    """Read scribbles as labels in the image's shape, with 0 where unmarked or masked out.

    `count` is how many labels to expect. Painted colours are numbered from 1 in order of hue (red,
    yellow, green, blue), then greys.
    """
    if is_geojson_file(source):
        from segment.io.drawn import drawn_strokes

        strokes = drawn_strokes(Path(source), image).array()
    else:
        strokes = _labels(read_layer(source, image, "the scribbles"), image)
    names = Runs.of(strokes).ids()
    if image.mask is not None:
        strokes = strokes * image.mask
        drawn, names = names, Runs.of(strokes).ids()
        if len(lost := np.setdiff1d(drawn, names)):
            warn(f"the strokes of label {lost[0]} lie outside the mask, so they are not used")
    if len(names) < least:
        raise InputError(
            f"the scribbles have {'only one label' if len(names) else 'no strokes'}; mark at "
            f"least {'one' if least < 2 else 'two, such as the object and its background'}"
        )
    if count not in (None, len(names)):
        raise InputError(f"k is {count}, but the scribbles have {len(names)} labels; leave k out")
    return strokes


def stroke_names(source: Any) -> dict[int, str]:
    """The class of each label of scribbles that `read_strokes` took. Only GeoJSON names any."""
    if not is_geojson_file(source):
        return {}
    from segment.io.drawn import stroke_labels
    from segment.io.geojson import read_geojson

    return stroke_labels(read_geojson(Path(source)))[1]


def _labels(layer: Raster, image: Image) -> Array:
    if layer.alpha is not None and not layer.alpha.all():
        is_own_alpha = image.mask is not None and np.array_equal(visible(layer.alpha), image.mask)
        if not is_own_alpha:
            return _on_a_layer(layer, layer.alpha)
    values = layer.pixels[..., 0] if layer.pixels.shape[-1] == 1 else layer.indices
    if values is not None and not layer.lossy and not _is_copy(layer, image):
        if layer.valid is not None:
            values = np.where(layer.valid, values, 0)
        if not (values.min() >= 0 and values.max() < 2**31 and np.all(values == np.round(values))):
            raise InputError("the scribbles must be whole numbers from 0, with 0 for unmarked")
        if (numbers := _as_numbers(layer, values.astype(np.int32))) is not None:
            return numbers
    return _on_a_ground(layer, image)


def _ground_of(values: Array) -> int:
    """Find the background: the value with the most borders, as strokes may cover more area."""
    sides = [np.array([values.flat[0]])]
    for here, there in map(axis_slices, range(values.ndim)):
        differs = values[here] != values[there]
        sides += [values[here][differs], values[there][differs]]
    names, borders = np.unique(np.concatenate(sides[1:] or sides), return_counts=True)
    tied = names[borders >= 0.98 * borders.max(initial=0)].tolist() or [int(values.flat[0])]
    return int(max(tied, key=lambda name: np.count_nonzero(values == name)))


def _as_numbers(layer: Raster, values: Array) -> Array | None:
    """Read a grey or palette picture as labels, or return None if it holds shades of paint."""
    if values.max() > VOID:
        return values
    if layer.pixels.dtype == np.uint8 and _has_soft_edges(layer, values):
        return None
    names, ground = np.flatnonzero(np.bincount(values.ravel())).tolist(), _ground_of(values)
    if layer.indices is not None and ground not in (0, VOID) and names[0] == 0:
        is_zero_black = not layer.pixels[values == 0].any()
        is_ground_white = bool(layer.pixels[values == ground].min() > 240)
        if is_ground_white or not is_zero_black:
            return None
    classes = [name for name in names if name != VOID]
    if VOID in names and len(classes) > 1 and classes[-1] <= HIGHEST_CLASS:
        if ground == VOID or _is_rim(values == VOID, (values > 0) & (values != VOID)):
            return _without_void(values, classes)
        return values
    is_trimap = len(names) == 3 and names[0] == 0 and names[-1] == VOID and ground == names[1]
    return (
        None
        if layer.indices is None and (is_trimap or (ground == VOID and len(names) > 2))
        else values
    )


def _is_rim(void: Array, others: Array) -> bool:
    """Tell whether the void value runs along the other labels, as an uncertain margin does."""
    return bool(np.mean(ndimage.maximum_filter(others, 2 * VOID_RIM + 1)[void]) > 0.5)


def _without_void(values: Array, classes: list[int]) -> Array:
    """Unmark void pixels, and renumber the class 0 where the scribbles use it as a label."""
    labels = np.where(values == VOID, 0, values)
    is_ground = np.bincount(values.ravel()).argmax() == VOID
    if classes[0] == 0 and (is_ground or len(classes) == 2):
        labels[values == 0] = classes[-1] + 1
        warn(f"the scribbles use 255 for unmarked, so their label 0 becomes {classes[-1] + 1}")
    elif not is_ground:
        warn("the value 255 along the scribbles' labels is read as unmarked")
    return labels


def _has_soft_edges(layer: Raster, values: Array) -> bool:
    """Tell whether many values occur mostly between a darker and a lighter neighbour."""
    shade = layer.pixels.sum(axis=-1, dtype=np.int16)
    between = np.zeros(shade.shape, bool)
    for axis in range(shade.ndim):
        slopes = np.moveaxis(np.sign(np.diff(shade, axis=axis)), axis, 0)
        np.moveaxis(between, axis, 0)[1:-1] |= slopes[1:] * slopes[:-1] > 0
    counts = np.bincount(values[values > 0], minlength=256)
    blends = np.count_nonzero(np.bincount(values[between], minlength=256)[1:] > counts[1:] / 2)
    many = np.count_nonzero(counts)
    return bool(blends > max(2, many / 2) or (many > 16 and is_soft_mask(values)))


def _is_copy(layer: Raster, image: Image) -> bool:
    """Tell whether a grey or palette file is the picture itself, painted on."""
    if layer.pixels.dtype != image.pixels.dtype or layer.pixels.shape[-1] > image.pixels.shape[-1]:
        return False
    same = (layer.pixels == image.pixels).all(axis=-1) & image.pixels.any(axis=-1)
    return bool(np.count_nonzero(same) > same.size / 2)


def _on_a_layer(layer: Raster, alpha: Array) -> Array:
    """Read strokes on a transparent layer, each where it has at least half its peak opacity."""
    blobs = label(alpha > alpha.max() / 16)
    peaks = np.zeros(blobs.max() + 1)
    np.maximum.at(peaks, blobs[blobs > 0], alpha[blobs > 0])
    marked = (blobs > 0) & (alpha >= peaks.astype(np.float32)[blobs] / 2)
    return read_paint(_as_bytes(layer), None, marked, layer.lossy)


def _as_bytes(layer: Raster) -> Array:
    is_bytes = layer.pixels.dtype == np.uint8
    return as_rgb(layer.pixels if is_bytes else to_bytes(layer.pixels))


def _on_a_ground(layer: Raster, image: Image) -> Array:
    """Read strokes on a plain colour or on a copy of the image, whichever they differ from less."""
    picture = _as_bytes(layer)
    keys = (picture // 8).astype(np.int16) @ np.array([1024, 32, 1], np.int16)
    counts = np.bincount(keys.ravel())
    is_clean = np.count_nonzero(counts) <= MOST_PAINTS  # or else ringing has the most borders
    plain = np.median(picture[keys == (_ground_of(keys) if is_clean else counts.argmax())], axis=0)
    photo = as_rgb(to_bytes(image.pixels, image.mask), image.colour)
    changes = [
        np.abs(picture.astype(np.int16) - each).max(axis=-1)
        for each in (photo, plain.astype(np.int16))
    ]
    on_photo = np.mean(changes[0] > LOSSY_CHANGED) < np.mean(changes[1] > LOSSY_CHANGED)
    ground, change = (photo, changes[0]) if on_photo else (plain, changes[1])

    marked = change > CHANGED
    haze = (change > 1) & ~ndimage.maximum_filter(change > LOSSY_CHANGED, 9)
    lossy = layer.lossy or np.count_nonzero(haze & ~marked) > 20 + np.count_nonzero(marked) / 20
    if lossy:
        marked = change > LOSSY_CHANGED
    if lossy and on_photo:  # compression moves an edge's colours about, but makes no new ones
        size = (*[3] * marked.ndim, 1)
        low, high = ndimage.minimum_filter(photo, size), ndimage.maximum_filter(photo, size)
        beyond = np.maximum(low.astype(np.int16) - picture, picture.astype(np.int16) - high)
        marked &= beyond.max(axis=-1) > LOSSY_CHANGED - CHANGED
    if marked.mean() > 0.6 and not is_clean:
        raise InputError(
            "the scribbles are not on a transparent layer, a plain background or a "
            "copy of this image"
        )
    return read_paint(picture, ground, marked, bool(lossy))
