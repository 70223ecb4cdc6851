"""Reads a set of label images as classes, with one numbering for all; or as objects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from skimage.measure import label

from segment._runtime.arrays import Array
from segment.errors import InputError, option, warn
from segment.image.masks import as_labels, is_soft_mask, visible
from segment.image.runs import Runs
from segment.image.source import Image
from segment.io.files import is_geojson_file
from segment.io.raster import Raster, ReadOptions
from segment.io.read import read_layer, read_raster
from segment.io.strokes import HIGHEST_CLASS, VOID, read_strokes
from segment.labels.base import looked_up
from segment.learning.class_lists import Colour, ListedClass
from segment.learning.examples import UNMARKED
from segment.learning.numbers import BACKGROUND, numbered

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
MOST_COLOURS, MOST_CLASSES = 64, 255
SAME_PAINT = 48  # by how much a channel of one paint may differ between pictures
CANVAS = 0.9  # the share of the pixels from which white is a blank canvas, and no class
BACKGROUNDS = {"background", "bg"}
VOIDS = {
    "void",
    "ignore",
    "unlabeled",
    "unlabelled",
    "unmarked",
    "nodata",
    "no data",
    "clear label",
}


@dataclass(frozen=True)
class Value:
    """What some pixels of a label image hold: a number, a colour, or as in a palette both.

    It `is_paint` if the colour was read off strokes on a copy of the image, and so is not exact.
    """

    number: int | None
    colour: Colour | None
    is_paint: bool = False


@dataclass(frozen=True, eq=False)
class LabelImage:
    """A code for each pixel, or `UNMARKED` where there is no data, and each code's value."""

    codes: Array
    values: Mapping[int, Value]
    is_mask: bool = False

    @classmethod
    def read(cls, source: Any, image: Image | None = None) -> "LabelImage":
        """Read a file or an array, which must fit the `image` if that is given."""
        if is_geojson_file(source):
            raise InputError(
                "its labels are GeoJSON; run segment import, and learn from its results"
            )
        if image is None:
            layer = read_raster(source, ReadOptions(layer=True), "the labels")
        else:
            layer = read_layer(source, image, "the labels")
        pixels, is_known = layer.pixels, layer.valid
        if pixels.dtype.kind in "if":
            is_number = np.asarray((pixels >= 0).all(axis=-1))  # which NaN is not
            is_known = is_number if is_known is None else is_known & is_number
        if is_known is not None:
            pixels = np.where(is_known[..., None], pixels, 0).astype(pixels.dtype)
        found = _decoded(replace(layer, pixels=pixels), source, image)
        if is_known is not None:
            found = replace(found, codes=np.where(is_known, found.codes, UNMARKED))
        return found

    def areas(self) -> Iterable[tuple[Value, int]]:
        runs = Runs.of(self.codes)
        codes, index = np.unique(runs.values, return_inverse=True)
        pairs = zip(codes.tolist(), np.bincount(index, runs.lengths).tolist(), strict=True)
        return [(self.values[code], area) for code, area in pairs if code != UNMARKED]


def read_objects(source: Any, image: Image) -> Array:
    """Return each pixel's object: a connected part of one value. See `Example` for the rest."""
    found = LabelImage.read(source, image)
    blank = [code for code, value in found.values.items() if value.colour == BLACK]
    objects = label(np.where(np.isin(found.codes, [UNMARKED, *blank]), 0, found.codes))
    return np.where(found.codes == UNMARKED, UNMARKED, objects).astype(np.int32)


@dataclass(frozen=True)
class ClassNumbering:
    """The classes in a set of label images.

    Attributes
    ----------
    names : mapping
        Of each class that occurs, by its number. 0 is among them only if it is a class.
    numbers : mapping
        For each value, its class's number, or `UNMARKED`.
    """

    names: Mapping[int, str]
    numbers: Mapping[Value, int]

    @classmethod
    def of(
        cls,
        sources: Iterable[Any],
        listed: Sequence[ListedClass] = (),
        background: bool = False,
        images: Sequence[Image] = (),
    ) -> "ClassNumbering":
        """Number the classes in some files, arrays or `LabelImage`s.

        0, black and transparent are unmarked, unless they are `background`: by request, in the
        list of classes, or in masks.
        """
        areas: dict[Value, int] = {}
        are_masks = True
        for source, image in zip_longest(sources, images):
            found = source if isinstance(source, LabelImage) else LabelImage.read(source, image)
            are_masks &= found.is_mask
            for value, area in found.areas():
                areas[value] = areas.get(value, 0) + area
        if len(areas) > MOST_CLASSES + 1:
            raise InputError(
                f"the labels have {len(areas):,} values, and a model at most {MOST_CLASSES} "
                f"classes; if each value is one object, give {option('task')} objects"
            )
        numbers, names = (_by_colour if _are_colours(areas, listed) else _by_number)(areas, listed)
        voids = {number for number, name in names.items() if _as_word(name) in VOIDS}
        present = set(numbers.values()) - {UNMARKED}
        classes = present - {0, VOID}
        are_masks &= present != {0}
        if VOID in present - set(names) and classes and max(classes) <= HIGHEST_CLASS:
            warn(f"the value {VOID} among the labels' low numbers is read as unmarked")
            voids.add(VOID)
            background |= len(classes) == 1
        if (
            _as_word(names.get(0, "")) in BACKGROUNDS
            or background
            or (are_masks and 0 not in names)
        ):
            names[0] = BACKGROUND
            voids.discard(0)
        elif 0 not in names:
            voids.add(0)
        return cls(
            {number: names.get(number, str(number)) for number in sorted(present - voids)},
            {value: UNMARKED if at in voids else at for value, at in numbers.items()},
        )

    def read(self, source: Any, image: Image | None = None) -> Array:
        """Return each pixel's class number in one of the set, with 0 where it is unmarked."""
        return looked_up(self.places(source, image), dict(enumerate(self.names, 1)))

    def places(self, source: Any, image: Image | None = None) -> Array:
        """Return the place from 1 of each pixel's class in `names`, with 0 where it is unmarked."""
        found = source if isinstance(source, LabelImage) else LabelImage.read(source, image)
        places = {number: place for place, number in enumerate(self.names, 1)}
        numbers = {code: self.numbers.get(value, UNMARKED) for code, value in found.values.items()}
        return looked_up(found.codes, {code: places.get(at, 0) for code, at in numbers.items()})


def _decoded(layer: Raster, source: Any, image: Image | None) -> LabelImage:
    pixels, alpha = layer.pixels, layer.alpha
    is_layer = alpha is not None and not visible(alpha).all()
    is_grey = pixels.shape[-1] == 1 or bool((pixels == pixels[..., :1]).all())
    if layer.indices is not None and not (is_grey and not is_layer):
        return _with_colours(layer.indices.astype(np.int32), layer, has_numbers=True)
    if is_grey and not is_layer:
        return _of_numbers(pixels[..., 0], layer.lossy)
    if pixels.shape[-1] not in (1, 3):
        raise InputError(f"the labels have {pixels.shape[-1]} channels, and not one or colours")
    is_paint = layer.lossy or (codes := as_labels(pixels, alpha)).max() > MOST_COLOURS
    if is_paint and image is not None and (is_layer or _is_painted_on(image, pixels)):
        return _with_colours(read_strokes(source, image, least=1), layer, is_paint=True)
    if layer.lossy:
        raise InputError("lossy compression changes labels; use PNG or TIFF")
    return _with_colours(codes.astype(np.int32), layer)


def _is_painted_on(image: Image, pixels: Array) -> bool:
    if not image.is_picture or image.pixels.dtype != pixels.dtype:
        return False
    is_same = np.abs(pixels.astype(np.int32) - image.pixels).max(axis=-1) < SAME_PAINT / 2
    return bool(np.mean(is_same & pixels.any(axis=-1)) > 0.5)


def _of_numbers(grey: Array, is_lossy: bool) -> LabelImage:
    top = grey.max()
    is_soft = grey.dtype.kind in "uf" and is_soft_mask(grey)
    is_two_toned = is_lossy and np.mean((grey > 0.2 * top) & (grey < 0.8 * top)) < 0.02
    if is_lossy and not (is_soft or is_two_toned):
        raise InputError("lossy compression changes labels; use PNG or TIFF")
    if is_soft or is_lossy:
        grey = (grey > top / 2) * (1 if top <= 1 else VOID)
    elif (grey.dtype.kind == "f" and np.any(grey != np.round(grey))) or int(top) >= 2**31:
        raise InputError("the labels must be whole numbers from 0 to 2^31 − 1")
    codes = grey.astype(np.int32)
    numbers = np.unique(Runs.of(codes).values).tolist()
    is_mask = is_soft or grey.dtype == bool or set(numbers) <= {0, VOID} or top == 2**16 - 1
    values = {number: Value(number, (number,) * 3) for number in numbers}
    return LabelImage(codes, values, bool(is_mask) and len(numbers) <= 2)


def _with_colours(
    codes: Array, layer: Raster, has_numbers: bool = False, is_paint: bool = False
) -> LabelImage:
    """Give each code the colour in the middle of its longest run of pixels."""
    runs, values = Runs.of(codes), {}
    order = np.argsort(-runs.lengths, kind="stable")
    found, firsts = np.unique(runs.values[order], return_index=True)
    middles = (runs.starts + runs.lengths // 2)[order[firsts]]
    is_shown = None if layer.alpha is None else visible(layer.alpha)
    for code, middle in zip(found.tolist(), middles, strict=True):
        place = np.unravel_index(middle, codes.shape)
        colour = tuple(np.broadcast_to(layer.pixels[place], 3).astype(int).tolist())
        is_blank = (is_shown is not None and not is_shown[place]) or not (has_numbers or code)
        if colour == BLACK and not is_blank and not has_numbers:
            colour = (0, 0, 1)  # black paint on a transparent layer is a class
        number = code if has_numbers else None
        values[code] = Value(number, BLACK if is_blank else colour, is_paint and not is_blank)
    return LabelImage(codes, values)


def _are_colours(areas: Mapping[Value, int], listed: Sequence[ListedClass]) -> bool:
    """Whether colours tell the classes, as there are no numbers or each file has its own."""
    if any(value.number is None for value in areas):
        return True
    pairs = {(value.number, value.colour) for value in areas}
    colours = {colour for _, colour in pairs}
    if len({number for number, _ in pairs}) < len(pairs):
        return True
    if any(number not in (0, VOID) and colour == BLACK for number, colour in pairs):
        return len(colours) == len(pairs)
    return len(colours) > 1 and colours - {BLACK} <= {each.colour for each in listed}


def _by_colour(
    areas: Mapping[Value, int], listed: Sequence[ListedClass]
) -> tuple[dict[Value, int], dict[int, str]]:
    """Number colours as the list does, and the others in their own order. Black is 0."""
    known = {each.colour: each for each in listed if each.colour}
    if listed and not known:
        warn("the list of classes gives no colours, so the labels' colours go unnamed")
    same: dict[Value, Colour] = {}
    for value in sorted(areas, key=lambda each: (each.is_paint, -areas[each])):
        colour = value.colour or BLACK
        near = (each for each in (*known, *same.values()) if value.is_paint and each != BLACK)
        near = (each for each in near if np.abs(np.subtract(each, colour)).max() <= SAME_PAINT)
        same[value] = next(near, colour)
    colours = set(same.values())
    white = sum(area for value, area in areas.items() if value.colour == WHITE)
    if white > CANVAS * sum(areas.values()) and len(colours) > 2 and WHITE not in known:
        warn("the labels' white is read as unmarked")
        same = {value: BLACK if each == WHITE else each for value, each in same.items()}
        colours = set(same.values())

    names = {colour: each.name for colour, each in known.items()}
    names |= {each: _as_text(each) for each in sorted(colours - set(known) - {BLACK})}
    wishes = {names[colour]: each.number for colour, each in known.items()}
    if BLACK in known and wishes[names[BLACK]] is None:
        wishes[names[BLACK]] = 0
    numbers = numbered(dict.fromkeys(names.values()) | wishes)
    blank = UNMARKED if 0 in numbers.values() else 0
    found = {value: numbers[names[at]] if at in names else blank for value, at in same.items()}
    return found, {number: name for name, number in numbers.items()}


def _by_number(
    areas: Mapping[Value, int], listed: Sequence[ListedClass]
) -> tuple[dict[Value, int], dict[int, str]]:
    """Keep the labels' own numbers, and pair the list's names with them."""
    numbers = {value: value.number or 0 for value in areas}
    if all(each.number is not None for each in listed):
        names = {each.number or 0: each.name for each in listed}
    else:
        names = _in_order([each.name for each in listed], sorted(set(numbers.values())))
    lowest: dict[str, int] = {}
    for number, name in sorted(names.items()):
        lowest.setdefault(name, number)
    return {value: lowest[names[at]] if at in names else at for value, at in numbers.items()}, names


def _in_order(names: list[str], present: list[int]) -> dict[int, str]:
    """Pair bare names with the numbers that occur, counting from 0 or from 1."""
    names = names[names[0] == "__ignore__" :]  # which LabelMe numbers −1
    own = [number for number in present if number != VOID or len(names) >= VOID]
    highest = max(own, default=0)
    if len(present) > 1 and present[-1] > len(names) and not 0 < highest <= len(names):
        for numbers in (present, present[1:]):  # as shades of grey
            if len(numbers) == len(names):
                return dict(zip(numbers, names, strict=True))
    if highest > len(names):
        raise InputError(
            f"the labels have the number {highest}, but their list has {len(names)} classes; "
            'start each line with its number, as in "3 road"'
        )
    if names and _as_word(names[0]) in BACKGROUNDS | VOIDS:
        return dict(enumerate(names))
    if own == list(range(len(names))):
        warn(f"the classes are counted from 0, which is “{names[0]}”; if not, number their list")
        return dict(enumerate(names))
    return dict(enumerate(names, 1))


def _as_word(name: str) -> str:
    return name.strip("_").casefold()


def _as_text(colour: Colour) -> str:
    return "#" + "".join(f"{value:02x}" for value in colour)
