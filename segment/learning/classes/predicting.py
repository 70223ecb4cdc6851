"""Labels the pixels of an image, or of a window in it, with a fitted classifier."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from segment._runtime.arrays import Array
from segment._runtime.blas import serial_blas
from segment._runtime.threads import map_threads
from segment.errors import InputError
from segment.graph.image_graph import ImageGraph
from segment.image.source import Source
from segment.image.windows import Window, shape_of, whole, within
from segment.learning.classes.familiarity import Familiarity
from segment.learning.classes.features import Block, Extractor, FeatureCache, divided
from segment.learning.classes.filters import FilterBank
from segment.learning.classes.network import Network
from segment.learning.classes.smoothing import Likeliest, Smoother
from segment.learning.examples import Fit
from segment.models.dino import load_transformer
from segment.models.hub import DEFAULT_MODEL

DOUBTFUL = 0.6  # the confidence under which an image should be checked
HALO_PATCHES = 4
PIECE_PIXELS = 2**14  # so that their hidden units stay in the cache
PIECES_AT_ONCE = 8


def predict_classes(
    image: Source,
    fit: Fit,
    graph: ImageGraph | None = None,
    cache: FeatureCache | None = None,
    window: Window = (),
    frame: int | None = None,
) -> tuple[Array, float]:
    """Give each pixel one of a fit's classes.

    Parameters
    ----------
    image : Source
        It is read in blocks, with the surroundings that each needs. So a window gets all but
        exactly the chances that it has within the whole image.
    fit : Fit
        From `fit_classes`.
    graph : ImageGraph, optional
        The graph of the window, on which the chances are smoothed.
    cache : FeatureCache, optional
    window : tuple of slice
        By default, the whole image.
    frame : int, optional
        The time point, in a time-lapse.

    Returns
    -------
    classes : int32 array of the window's shape
        Each pixel's class number, and 0 where it is masked out.
    confidence : float
        From 0 to 1. It falls as the pixels' two likeliest classes draw level, most for rare
        classes, and if many pixels are unlike the examples.
    """
    if fit.settings["of_objects"]:
        raise InputError("this model gives classes to counted objects, and not to pixels")
    window = window or whole(image.space)
    numbers = np.array(fit.settings["classes"], np.int32)
    found = np.zeros(shape_of(window), np.uint8)
    is_inside = np.ones(shape_of(window), bool)
    smoother = Smoother(graph.graph, len(numbers), fit.settings["patch_share"]) if graph else None
    network, familiarity = Network.stored_in(fit.weights), Familiarity.stored_in(fit)
    rarities, sureness = fit.weights["rarities"], 0.0
    with serial_blas():
        for block in _blocks(image, fit, window, frame, cache or FeatureCache(0)):
            if block.mask is not None:
                is_inside[within(block.window, window)] = block.mask
            doubt = 0.0
            for piece, chances in _chances(block, network):
                place, likeliest = within(piece, window), Likeliest.of(chances)
                found[place], lead = likeliest.classes[0], np.subtract(*likeliest.chances)
                doubt += float(np.sum(rarities[found[place]] * (1 - lead), where=is_inside[place]))
                if smoother:
                    smoother.add(place, chances, likeliest)
            if area := int(np.count_nonzero(is_inside[within(block.window, window)])):
                sureness += area * math.exp(-doubt / area) * familiarity.of_block(block)
        if smoother:
            found = smoother.classes(divided(whole(found.shape)))
    classes = numbers[found]
    classes *= is_inside
    return classes, min(sureness / max(int(np.count_nonzero(is_inside)), 1), 1.0)


def tile_halo(fit: Fit) -> int:
    """Return how many pixels around a tile sway its filter responses, or lie near for DINOv2.

    DINOv2 sees further, so a tile that is cut out with this margin gets nearly the classes that it
    has in the whole image. The `window` of `predict_classes` gets just those.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    int
    """
    if fit.settings["of_objects"]:
        return math.ceil(2 * fit.settings["ring"])
    halo = FilterBank(fit.settings["largest_scale"], (1.0,)).halo[0]
    return math.ceil(max(halo, HALO_PATCHES * fit.settings["patch_size"]))


def _blocks(
    image: Source, fit: Fit, window: Window, frame: int | None, cache: FeatureCache
) -> Iterator[Block]:
    """Give the features of a window, a block at a time."""
    extractor = Extractor.stored_in(fit.settings)
    gain = extractor.scaling.gain_for(image, frame)
    if extractor.patch_size:
        try:
            load_transformer(DEFAULT_MODEL)
        except InputError as error:
            raise InputError(f"this model learned from DINOv2's features, but {error}") from error
    for part in divided(window):
        yield extractor.block(image, part, frame, gain, cache)


def _rectified(units: Array) -> Array:
    return units.clip(0, np.inf, out=units)  # three times as fast as `maximum` with a number


def _chances(block: Block, network: Network) -> Iterator[tuple[Window, Array]]:
    """Give small pieces of a block, each with its (classes, *shape) chances."""
    # The first layer is linear, so it is applied to the grids' cells before they are interpolated.
    coarse, *patches = block.grids
    widths = np.cumsum([len(block.fine), coarse.values.shape[-1]])
    fine_weights, coarse_weights, patch_weights = np.split(network.hidden, widths)
    # The last units see DINOv2 alone, and vary so slowly that their logits can be interpolated.
    sharp = np.flatnonzero(fine_weights.any(axis=0)).max(initial=0) + 1
    fine_weights, coarse_weights = fine_weights[:, :sharp].copy(), coarse_weights[:, :sharp].copy()
    to_sharp, to_slow = (
        [grid.projected(weights) for grid in patches if weights.size]
        for weights in np.hsplit(patch_weights, [sharp])
    )

    def classify(piece: Window) -> tuple[Window, Array]:
        cells = coarse.under(piece).projected(coarse_weights)
        sums = cells.values
        sums += network.hidden_bias[:sharp]
        for grid in to_sharp:
            sums += grid.on_cells_of(cells)
        hidden = cells.over(piece).reshape(-1, sharp)
        fine = np.moveaxis(block.fine[:, *within(piece, block.window)], 0, -1)
        hidden += (fine @ fine_weights).reshape(hidden.shape)
        logits = network.output[:sharp].T @ _rectified(hidden).T
        logits += network.output_bias[:, None]
        for grid in to_slow:
            units = _rectified(grid.on_cells_of(cells) + network.hidden_bias[sharp:])
            slow = replace(cells, values=units @ network.output[sharp:])
            logits += slow.over(piece).reshape(len(hidden), -1).T
        return piece, softmax(logits, axis=0).reshape(-1, *shape_of(piece))

    pieces = divided(block.window, PIECE_PIXELS)
    for first in range(0, len(pieces), PIECES_AT_ONCE):
        yield from map_threads(classify, pieces[first : first + PIECES_AT_ONCE])
