"""python -m training.objects FOLDER... --photos PHOTOS -o OUTPUT

Trains the shipped objects network, or with --survey the smaller one. To teach it your own kind of
object from a few images, use `segment learn` instead.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import size_text
from segment.errors import InputError
from segment.io.read import read_image
from segment.learning.networks.quantize import quantize
from segment.models.stored import QUANTIZED, load_weights, save_weights
from training.examples import as_photo
from training.folders import image_files, paired, read_pair, without
from training.objects.batches import Pair
from training.objects.run import object_examples, train_objects


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.objects", description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="FOLDER", help="holds images/ and labels/")
    add("-o", "--output", type=Path, required=True, help="the folder for the weights")
    add("--photos", type=Path, help="photos that lend textures, and show what is no field")
    add("--hold-out", nargs="+", default=[], metavar="PATTERN", help="as '*/Emb04*'")
    add("--survey", action="store_true", help="train the network that tells the objects' size")
    add("--resume", type=Path, metavar="FOLDER", help="go on from these weights")
    add("--quantize-only", action="store_true", help="only write the 8-bit form of those in -o")
    add("--seed", type=int, default=0)
    add("--effort", type=float, default=1, help="scales the number of steps")
    return parser


def _pairs(folder: Path, held_out: list[str]) -> list[Pair]:
    found = []
    for path, label_files in without(paired(folder, None), held_out).items():
        image, (labels, *_) = read_pair(path, label_files)
        if labels.shape != image.shape:
            raise InputError(
                f"{path} is {size_text(image.shape)}, but its labels are {size_text(labels.shape)}"
            )
        is_mask = labels.max() == 1  # whose separate components are the objects
        found.append((np.nan_to_num(image.pixels), ndimage.label(labels)[0] if is_mask else labels))
    return found


def main(arguments: list[str] | None = None) -> None:
    parser, started = _parser(), time.monotonic()
    options = parser.parse_args(arguments)
    network = "object_scale" if options.survey else "object_maps"
    name = QUANTIZED[network]
    try:
        sets = [_pairs(folder, options.hold_out) for folder in options.folders]
        files = image_files(options.photos).values() if options.photos else []
        photos = [as_photo(read_image(path).read()) for path in files]
        options.output.mkdir(parents=True, exist_ok=True)
        if not options.quantize_only:
            start = options.resume and load_weights(name, options.resume)
            found = train_objects(sets, photos, options.effort, options.seed, start, options.survey)
            save_weights(options.output / f"{name}.npz", found)
        quantize(network, options.output, object_examples(sets, options.seed))
    except InputError as error:
        parser.exit(1, f"{error}\n")
    minutes = (time.monotonic() - started) / 60
    print(f"trained on {sum(map(len, sets))} images in {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
