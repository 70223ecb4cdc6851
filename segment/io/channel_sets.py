"""Finds the files that each hold one channel of an image. It needs no numeric library."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from segment.errors import InputError, option
from segment.io.files import stem_of

SEPARATORS = "_-. "

# Takes a folder, and gives the names in it by their case-folded form.
Listing = Callable[[Path], Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class ChannelSet:
    """The `files` of one image in the order of its channels, and the `name` that they share.

    That is the first file's path less its channel's word, and is no file.
    """

    files: tuple[Path, ...]
    name: Path


def check_words(words: Sequence[str] | str) -> tuple[str, ...]:
    """Return the words that tell channels' files apart, given as a list or with commas."""
    found = tuple(map(str.strip, words.split(",") if isinstance(words, str) else map(str, words)))
    is_usable = all(word and not {"/", "\\"} & set(word) for word in found)
    if not is_usable or len({word.casefold() for word in found}) < max(len(found), 2):
        raise InputError(
            f"{option('channel_files')} takes two or more different words from the files' names"
        )
    return found


def names_in(folder: Path) -> Mapping[str, Sequence[str]]:
    """The names in a folder, by their case-folded form."""
    found = defaultdict(list)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            found[name.casefold()].append(name)
    return found


def channel_set(
    path: Path, words: Sequence[str], listing: Listing | None = None
) -> ChannelSet | None:
    """Return the set that a file belongs to, or None if its name holds none of the words.

    The words may stand in any letter case, and may also name the files' folders. A set that
    lacks a file is refused.
    """
    listing, lacking = listing or cache(names_in), []
    for pieces in _patterns(path, words):
        wanted = [path.parent.parent / word.join(pieces) for word in words]
        files = [_existing(each, listing) for each in wanted]
        if None not in files and path in files:
            found = tuple(filter(None, files))
            return ChannelSet(found, _shared_name(found[0], pieces))
        lacking.append([each for each, file in zip(wanted, files, strict=True) if not file])
    if missing := min(filter(None, lacking), key=len, default=None):
        name = os.path.relpath(missing[0], path.parent)
        raise InputError(f"the file of another channel is missing: {name}")
    return None


def required_set(path: Path, words: Sequence[str]) -> ChannelSet:
    """Return the set that a file belongs to, or refuse the file."""
    os.stat(path)
    if found := channel_set(Path(os.path.abspath(path)), words):
        return found
    raise InputError(f"its name holds none of the words {', '.join(words)}")


def _patterns(path: Path, words: Sequence[str]) -> Iterator[list[str]]:
    """Yield "folder/name" in pieces around a word: around each from the last, then around all."""
    text, start = f"{path.parent.name or '.'}/{path.name}", len(path.parent.name or ".") + 1
    end = start + len(stem_of(path))
    # A word's digits must end a number, so that w1 is not found in w10.
    searches = [
        re.compile(
            r"(?<!\d)" * word[0].isdigit() + re.escape(word) + r"(?!\d)" * word[-1].isdigit(),
            re.IGNORECASE,
        )
        for word in words
    ]
    spans = [match.span() for search in searches for match in search.finditer(text, start, end)]
    for first, last in sorted(spans, key=lambda span: (-span[1], span[0])):
        yield [text[:first], text[last:]]
    for search in searches:
        pieces = search.split(text[:end])
        is_its_folder = search.fullmatch(path.parent.name)
        if len(pieces) > 2 or (len(pieces) == 2 and is_its_folder):
            yield [*pieces[:-1], pieces[-1] + text[end:]]


def _existing(wanted: Path, listing: Listing) -> Path | None:
    """The file of this folder and name, in just these letters or else in another case."""
    found = wanted.parent.parent
    for name in (wanted.parent.name, wanted.name) if wanted.parent.name else (wanted.name,):
        names = listing(found).get(name.casefold(), ())
        if name not in names and len(names) != 1 and not (found / name).exists():
            return None
        found /= names[0] if len(names) == 1 else name
    return found


def _shared_name(first: Path, pieces: list[str]) -> Path:
    stem = stem_of(first)
    suffix = first.name[len(stem) :]
    parts = "\0".join(pieces).partition("/")[2]
    *heads, tail = parts[: len(parts) - len(suffix)].split("\0")
    shared = "".join(head.rstrip(SEPARATORS) for head in heads) + tail
    return first.with_name((shared.strip(SEPARATORS) or stem) + suffix)
