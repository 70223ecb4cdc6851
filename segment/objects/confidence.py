"""How far a count can be trusted, from how undecided the network's maps are."""

import math

import numpy as np

from segment._runtime.arrays import Array, sigmoid
from segment.image.windows import Window
from segment.objects.maps import ObjectMaps

# The log odds of accuracy, as a line in the logs of the two shares of doubt. It was fitted on
# held-out images of the training sets, and on generated ones.
INTERCEPT, FOREGROUND_SLOPE, BORDER_SLOPE = -3.7, -0.92, -0.97
DOUBTFUL = 0.6  # the confidence under which a count should be checked by eye
LEAST_DOUBT = 0.005  # of either share, as even the clearest outline has some
FAINTEST = -3.0  # log odds under which a cell is plain background, however many there are


def doubts(maps: ObjectMaps, width: float, core: Window = ()) -> Array:
    """Return the foreground, the doubt about it and the doubt about borders, in objects' areas.

    They are sums over the window `core`, so those of an image's tiles add up.
    """
    is_near = maps.foreground[core] > FAINTEST
    inside, border = sigmoid(maps.foreground[core][is_near]), maps.border[core][is_near]
    sums = [inside.sum(), inside @ (1 - inside), (inside * border) @ (1 - border)]
    return np.array(sums, float) / width**is_near.ndim


def confidence_of(doubts: Array) -> float:
    """Return the accuracy to expect of a count, from 0 to 1, given its maps' `doubts`."""
    area, *sums = doubts
    foreground, border = (math.log(each / (area + 0.5) + LEAST_DOUBT) for each in sums)
    return float(
        sigmoid(np.array(INTERCEPT + FOREGROUND_SLOPE * foreground + BORDER_SLOPE * border))
    )
