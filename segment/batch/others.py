"""Files whose suffix does not say that they are images: which are, and what to say of the rest."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from segment.io.files import has_signature
from segment.io.formats import format_of, header_of
from segment.io.formats.unread import UNREAD, why_unread
from segment.store.record import FILE_PARTS, STATE_PART

# Pillow's formats that have a sure mark, and that it decodes by itself.
PILLOWS = (
    *("PNG", "JPEG", "JPEG2000", "GIF", "BMP", "WEBP", "AVIF", "PPM", "PSD", "QOI", "SGI", "DDS"),
    *("ICO", "ICNS", "PCX", "SUN", "FITS", "FLI", "XBM", "XPM"),
)
SIDE_SUFFIXES = (".ovr", ".msk", ".thm", ".lrv", ".lifext")  # previews and masks of another file
SYSTEM_FILES = ("thumbs.db", "desktop.ini", "dicomdir")
LISTED_SUFFIXES = 12


def is_image_by_content(path: Path) -> bool:
    """Whether a file would be cut if it were named, and is neither ours nor part of another."""
    with suppress(OSError):
        if not path.is_file() or path.suffix.lower() in SIDE_SUFFIXES:
            return False
        kind = format_of(path)
        is_read = _is_picture(path) if kind == "png" else kind not in ("unread", "ome-xml", "dicom")
        return is_read and not has_signature(path)
    return False


def _is_picture(path: Path) -> bool:
    import PIL.Image

    PIL.Image.init()
    if b"ftyphei" in header_of(path)[:12]:  # HEIC, whose plugin is loaded only to read it
        return True
    try:
        PIL.Image.open(path, formats=[name for name in PILLOWS if name in PIL.Image.OPEN]).close()
    except PIL.Image.DecompressionBombError:  # reading it will apply our own limit
        return True
    except Exception:  # Pillow's readers raise all kinds on what is not theirs
        return False
    return True


def is_worth_telling(path: Path) -> bool:
    """Whether a file that is not cut is more than one of our results, or a part of an image."""
    name = path.name
    if name.lower() in SYSTEM_FILES or name.endswith(tuple(f".{part}" for part in FILE_PARTS)):
        return False
    if name.endswith(".json"):
        return not path.with_suffix(f".{STATE_PART}").exists()
    is_data = ".raw" in name and path.with_name(f"{name.rpartition('.raw')[0]}.nhdr").exists()
    return not is_data and not name.lower().endswith(".companion.ome")


def count_of(left: Iterable[Path]) -> str:
    """How many files were left, by suffix; or "" if none were."""
    counts = Counter(path.suffix.lower() for path in set(left))
    ranked = sorted(counts, key=lambda suffix: (-counts[suffix], suffix))
    listed = [f"{counts[each]} {each or 'with no suffix'}" for each in ranked[:LISTED_SUFFIXES]]
    listed += ["…"] * (len(ranked) > LISTED_SUFFIXES)
    files = "file was" if counts.total() == 1 else "files were"
    return f"{counts.total()} other {files} left: {', '.join(listed)}" if counts else ""


def advice_on(left: Iterable[Path]) -> list[str]:
    """For each known format among the files that were left, its name and a way to convert it."""
    suffixes = sorted({path.suffix.lower() for path in left} & set(UNREAD))
    return [f"{suffix}: {why_unread(suffix)}" for suffix in suffixes]
