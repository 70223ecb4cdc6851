"""What each format's reader gives: an image's name, and a way to draw its labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from segment._runtime.arrays import Array
from segment.errors import InputError, warn
from segment.image.runs import Runs
from segment.image.shapes import area_of, painted
from segment.image.source import Source

NO_AREA = "lines and points cover no area, so they are left out"
BOXES = "boxes have no outline, so they are imported as rectangles"


@dataclass(frozen=True)
class Region:
    """The `spans` of one annotated thing, its class, and the number that its file gives it, or 0.

    One that `is_crowd` stands for many objects, and lies beneath the others.
    """

    spans: Array
    name: str = ""
    label: int = 0
    is_crowd: bool = False


@dataclass(frozen=True)
class Drawing:
    """An image's labels, and the class of each that has one.

    `are_objects` is true if they are counted objects, false if they are classes, and None if the
    file does not say. If it `is_partial`, what has no label is unmarked, and not background.
    The labels in `crowds` each stand for many objects.
    """

    labels: Runs
    classes: Mapping[int, str] = field(default_factory=dict)
    are_objects: bool | None = None
    is_partial: bool = False
    crowds: tuple[int, ...] = ()

    @classmethod
    def of(cls, regions: Sequence[Region], shape: tuple[int, ...]) -> "Drawing":
        """Paint regions with the smaller on top, so that none hides another.

        They keep their own numbers if all have one and no two classes share it.
        """
        labels = {each.label for each in regions}
        if 0 in labels or len(labels) < len({(each.label, each.name) for each in regions}):
            regions = [replace(each, label=number) for number, each in enumerate(regions, 1)]
        return cls.in_order(
            sorted(regions, key=lambda each: (not each.is_crowd, -area_of(each.spans))), shape
        )

    @classmethod
    def in_order(cls, regions: Sequence[Region], shape: tuple[int, ...]) -> "Drawing":
        """Paint regions under their own numbers, with the later on top. The number 0 clears."""
        runs = painted(shape, [each.spans for each in regions], [each.label for each in regions])
        classes = {each.label: each.name for each in regions if each.label}
        if len(runs.ids()) < len(classes):
            warn("shapes that cover no pixel, or lie wholly under others, are left out")
        return cls(runs, classes, crowds=tuple(each.label for each in regions if each.is_crowd))


@dataclass(frozen=True)
class Annotated:
    """One image's annotations.

    Attributes
    ----------
    file : Path
        That holds them.
    draw : function
        Takes the image, and returns the `Drawing`. That may lie as the image's file stores its
        pixels, before an EXIF turn.
    image : str
        The image's path as the file states it, or "" if it goes by the file's own name.
    folders : tuple of Path
        Where the format's own tools look for that path.
    embedded : function or None
        Gives the image that the file holds, for when there is no other.
    is_optional : bool
        Whether the image is passed over if none of the annotations lies on it.
    """

    file: Path
    draw: Callable[[Source], Drawing]
    image: str = ""
    folders: tuple[Path, ...] = ()
    embedded: Callable[[], Source] | None = None
    is_optional: bool = False


@dataclass
class Search:
    """What the user asked for, and what the readers found besides annotations.

    Attributes
    ----------
    root : Path
        The file or folder that was named.
    images, class_list : Path or None
    class_field, task : str or None
        As the command's options give them.
    classes : dict
        Each class that the files list, in their order, with the number that they give it or None.
    failures : list of (Path, str)
        Each file that could not be read, and why.
    """

    root: Path
    images: Path | None = None
    class_list: Path | None = None
    class_field: str | None = None
    task: str | None = None
    classes: dict[str, int | None] = field(default_factory=dict)
    failures: list[tuple[Path, str]] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.root if self.root.is_dir() else self.root.parent

    @contextmanager
    def reading(self, file: Path) -> Iterator[None]:
        """Note an error in a file, and go on with the next."""
        try:
            yield
        except InputError as error:
            self.failures.append((file, str(error).removeprefix(f"{file}: ")))


@contextmanager
def expecting(what: str, form: str) -> Iterator[None]:
    """Turn the errors of a JSON value that lacks a key, or has the wrong type, into a message."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{what} lacks {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{what} is not as {form} defines it") from error
