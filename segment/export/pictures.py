"""A file for each region."""

import numpy as np

from segment.export.labelled import Labelled
from segment.image.source import stand_in
from segment.io import write
from segment.render.display import to_rgb
from segment.store.transaction import StagedPath


def _file_name(name: int, labelled: Labelled) -> str:
    return str(name).zfill(len(str(labelled.segments.names[-1])))


def write_masks(stage: StagedPath, labelled: Labelled) -> None:
    for number, name in enumerate(labelled.segments.names, 1):
        mask = (labelled.segments.index == number).view(np.uint8) * np.uint8(255)
        write.array(stage, f"masks/{_file_name(name, labelled)}", mask, stand_in(labelled.source))


def write_cutouts(stage: StagedPath, labelled: Labelled) -> None:
    """At the image's size, so that they stack as layers. Hidden pixels are blanked."""
    image, segments = labelled.source.read(), labelled.segments
    rgb = to_rgb(image.pixels, image.colour, image.mask)
    for number, (name, box) in enumerate(zip(segments.names, segments.boxes, strict=True), 1):
        layer, inside = np.zeros((*image.shape, 4), np.uint8), segments.index[box] == number
        layer[box][inside] = np.insert(rgb[box][inside], 3, 255, axis=1)
        write.picture(stage(f"cutouts/{_file_name(name, labelled)}.png"), layer)
