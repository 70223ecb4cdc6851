"""A network on DINOv2's features that finds a whole subject. `training/subjects` fits it."""

import PIL.Image

from segment._runtime.arrays import Array
from segment.image.values import TOP_LEVEL
from segment.image.view import View, resize
from segment.models.runtime import run
from segment.models.stored import load_weights, with_weights

COLOUR_FINENESS = 8  # pixels along a patch, in the picture that the network sees


def subject_chance(view: View, tokens: Array) -> Array:
    """Predict the chance that each place is part of the subject, at four times the patch grid.

    `tokens` are the view's (rows, columns, 3, channels) features. The map has one channel.
    """
    shape = tuple(side * COLOUR_FINENESS for side in tokens.shape[:2])
    colours = resize(view.filled(view.levels), shape, PIL.Image.Resampling.BILINEAR) / TOP_LEVEL
    colours = colours.repeat(3 // colours.shape[-1], axis=-1)
    network = with_weights("subject", load_weights("subjects"))
    return run(network, tokens[None], colours[None])[0][0, 0, ..., None]
