"""python -m training.subjects.label PHOTOS -o THINGS

Finds each photo's whole things with DETR and SAM 2.1, and writes their masks as NAME.npz. Nothing
in it is random.
"""

import argparse
from pathlib import Path

from segment.io.read import read_image
from training.examples import as_photo
from training.fitting import progress
from training.folders import image_files
from training.subjects.detector import detections
from training.subjects.things import things_in, write_things


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m training.subjects.label", description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args(arguments)
    for name, path in progress(image_files(options.photos).items(), "labelling"):
        target = options.output / f"{name}.npz"
        if target.exists():  # from a run that was stopped
            continue
        pixels = as_photo(read_image(path).read())
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}")
        write_things(draft, things_in(pixels, detections(pixels)))
        draft.replace(target)


if __name__ == "__main__":
    main()
