"""Messages and progress."""

import argparse
import io
import shutil
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def plain(text: str) -> str:
    """Text on one line, with nothing in it that a terminal would act on."""
    return "".join(
        ascii(letter)[1:-1]
        if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") or letter in DIRECTION_OVERRIDES
        else letter
        for letter in text
    )


def short(path: Path) -> str:
    """A path as the user would type it from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def prepare_streams() -> None:
    """Have the letters that an output's encoding lacks printed as escapes."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    print(text, flush=True)


def complain(message: str) -> None:
    start = "\r\x1b[K" if sys.stderr.isatty() else ""  # over the progress bar
    print(f"{start}segment: {plain(message)}", file=sys.stderr, flush=True)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see {self.prog} --help)")
        sys.exit(2)


@contextmanager
def progress(total: int, title: str, unit: str = "image") -> Iterator[Callable[[], object]]:
    """Gives the function to call after each item. Shows nothing unless in a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from tqdm import tqdm

    finished = threading.Event()
    layout = "{desc} [{elapsed}]" if total == 1 else None
    with tqdm(
        total=total,
        desc=title,
        unit=unit,
        bar_format=layout,
        leave=False,
        ncols=shutil.get_terminal_size().columns,
        nrows=24,
    ) as bar:

        def tick() -> None:
            while not finished.wait(0.5):
                bar.refresh()

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield bar.update
        finally:
            finished.set()
            clock.join()
