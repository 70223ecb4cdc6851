"""python -m training.label PHOTOS -o LABELS

Draws several label maps of each photo with SAM 2.1, as NAME.1.png, NAME.2.png and so on. Nothing
in it is random, so the same photos give the same labels.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from segment.io.formats.png import write_png as picture
from segment.io.read import read_image
from training.examples import as_photo
from training.fitting import progress
from training.folders import image_files
from training.painting import STYLES, label_map
from training.sam import candidates


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training.label", description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args(arguments)
    started, files = time.monotonic(), image_files(options.photos)
    for name, path in progress(files.items(), "labelling"):
        targets = [options.output / f"{name}.{number}.png" for number in range(1, len(STYLES) + 1)]
        if all(target.exists() for target in targets):  # from a run that was stopped
            continue
        found = candidates(as_photo(read_image(path).read()))
        for style, target in zip(STYLES, targets, strict=True):
            if not target.exists():
                labels = label_map(found.masks, found.quality, found.stability, style)
                target.parent.mkdir(parents=True, exist_ok=True)
                picture(draft := target.with_name(f".{target.name}"), labels.astype(np.uint16))
                draft.replace(target)
    print(f"labelled {len(files)} photos in {(time.monotonic() - started) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
