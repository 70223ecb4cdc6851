"""A bank of Gaussian derivative filters, for images and volumes.

Fine scales are measured at every pixel, and coarse ones on a pyramid. Each response is taken to
its signed square root, so that faint and strong edges both count.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel
from segment.image.blur import TRUNCATE, blurred
from segment.image.windows import between, tiling
from segment.image.zoom import zoomed

FINE_SCALES = (0.7, 1.3, 2.2)  # σ, in pixels of the finest axis
FIRST_COARSE_SCALE = 4
STRIP_PIXELS = 2**15  # that are differentiated at once, so that their terms stay in the cache
TEXTURED = 4  # the leading channels, whose derivatives are taken; the others are only smoothed
POOLED_OCTAVES = 3.7  # how far above its own scale a fine texture's energy is still averaged

# A response is a channel's brightness, or does not change as the image turns, or does.
BRIGHTNESS, INVARIANT, ORIENTED = range(3)
FILTER = np.dtype([("kind", int), ("sigma", float)])  # of the detail that it responds to


@dataclass(frozen=True)
class FilterBank:
    """The filters up to a `largest` σ, for pixels whose relative spacing is `steps`."""

    largest: int
    steps: tuple[float, ...]

    @property
    def coarse_scales(self) -> list[int]:
        return [2**power for power in range(2, self.largest.bit_length())]

    def strides(self, sigma: float = FIRST_COARSE_SCALE) -> Array:
        """The size along each axis of the cells on which a scale is measured."""
        return 2 ** np.log2(np.maximum(sigma / 2 / np.array(self.steps), 1)).astype(int)

    @property
    def halo(self) -> Array:
        """How far along each axis a pixel sways the responses, in whole cells of the coarsest.

        What lies beyond has under a thousandth of the weight in the widest blur.
        """
        stride = self.strides(self.largest)
        reach = TRUNCATE * self.largest / np.array(self.steps)
        return (np.ceil(reach / stride).astype(int) + 2) * stride  # for derivatives and zooming

    def responses(self, planes: Array) -> tuple[Array, Array, Array]:
        """Filter (channels, *shape) planes.

        Returns the fine responses as planes, the coarse ones with channels last on cells of
        `strides()`, and the `FILTER` of each, fine then coarse.
        """
        channels, shape = len(planes), planes.shape[1:]
        kinds = _kinds(channels, len(shape))
        fine = np.empty((channels + len(FINE_SCALES) * len(kinds), *shape), np.float32)
        fine[:channels], coarse = planes, list[Array]()
        filters = [(BRIGHTNESS, 0.0)] * channels
        energies: dict[float, Array] = {}
        last, stride = 0.0, self.strides(0)
        cells = (-(-np.array(shape) // self.strides())).tolist()
        for sigma in (*FINE_SCALES, *self.coarse_scales):
            factors, stride = self.strides(sigma) // stride, self.strides(sigma)
            blur, sigmas = (0, *self._blur(last, sigma)), sigma / (stride * self.steps)
            sharper = _shrunk(planes, factors)
            planes = blurred(sharper, blur)
            first = len(filters)
            filters += [(kind, sigma) for kind in kinds]
            if sigma in FINE_SCALES:
                energy = _measure(planes, sharper, sigmas, fine[first : len(filters)])
                energies[sigma] = _shrunk(energy, self.strides())
            else:
                measured = [np.empty((len(kinds), *planes.shape[1:]), np.float32)]
                _measure(planes, sharper, sigmas, measured[0])
                energies = {
                    own: blurred(_shrunk(each, factors) if coarse else each, blur)
                    for own, each in energies.items()
                    if sigma < own * 2**POOLED_OCTAVES
                }
                for own, each in energies.items():
                    measured.append(_texture(each))
                    filters += [(INVARIANT, own)] * len(measured[-1])
                zooms = [1, *(stride // self.strides()).tolist()]
                coarse += [zoomed(each, zooms, [len(each), *cells]) for each in measured]
            last = sigma
        return fine, _channels_last(coarse), np.array(filters, FILTER)

    def _blur(self, last: float, sigma: float) -> Array:
        """The blur along each axis, in cells, that takes one scale to the next."""
        return math.sqrt(sigma**2 - last**2) / (self.strides(sigma) * self.steps)


def _strips(shape: tuple[int, ...], pixels: int) -> list[slice]:
    """Divide the first axis into strips of about so many pixels."""
    step = max(pixels // math.prod(shape[1:]), 1)
    return [strip for (strip,) in tiling(shape[:1], [step])]


def _channels_last(parts: list[Array]) -> Array:
    """Join some (count, *shape) planes as one array with channels last."""
    shape = parts[0].shape[1:]
    joined = np.empty((*shape, sum(map(len, parts))), np.float32)
    for strip in _strips(shape, STRIP_PIXELS // 8):
        joined[strip] = np.moveaxis(np.concatenate([part[:, strip] for part in parts]), 0, -1)
    return joined


def _shrunk(planes: Array, factors: Array) -> Array:
    """Average pairs of cells along each axis whose factor is 2."""
    for axis in np.flatnonzero(factors > 1) + 1:
        if planes.shape[axis] % 2:
            planes = np.append(planes, planes.take([-1], axis), axis)
        before = (slice(None),) * axis
        planes = planes[*before, ::2] + planes[*before, 1::2]
        planes /= 2
    return planes


@kernel
def _take_roots(values: Array, roots: Array, first_row: int, first: int) -> None:
    """Write the signed square roots of (count, pixels) values into a part of `roots`."""
    for row in range(len(values)):
        own = roots[first_row + row, first:]
        for pixel in range(values.shape[1]):
            root = np.sqrt(abs(values[row, pixel]))
            own[pixel] = root if values[row, pixel] >= 0 else -root


def _kinds(channels: int, axes: int) -> list[int]:
    """The kind of each response at one scale: derivatives, brightness, and lost detail."""
    textured = min(channels, TEXTURED)
    derivatives = [INVARIANT] * (textured * (1 + axes) + 1) + [ORIENTED] * 3
    return derivatives + [BRIGHTNESS] * channels + [INVARIANT] * textured


def _measure(planes: Array, sharper: Array, sigmas: Array, responses: Array) -> Array:
    """Fill in the `responses` of planes that were blurred from `sharper` ones.

    Returns the energies that `_texture` takes.
    """
    textured, shape = len(planes[:TEXTURED]), planes.shape[1:]
    padded = np.pad(planes[:TEXTURED], [(0, 0)] + [(1, 1)] * len(shape), "edge")
    energies = np.empty((6 + textured, *shape), np.float32)
    responses[-textured - len(planes) : -textured] = planes
    for strip in _strips(shape, STRIP_PIXELS):
        derivatives, energy = _derivatives(padded[:, strip.start : strip.stop + 2], sigmas)
        np.concatenate(energy, out=energies[:, strip])
        detail = sharper[:TEXTURED, strip] - planes[:TEXTURED, strip]
        first = strip.start * math.prod(shape[1:])
        for row, values in ((0, derivatives), (len(responses) - textured, detail)):
            flat = (each.reshape(len(each), -1) for each in (values, responses))
            _take_roots(*flat, row, first)
    return energies


def _norm(parts: list[Array]) -> Array:
    return np.sqrt(reduce(np.add, map(np.square, parts)))


def _derivatives(padded: Array, sigmas: Array) -> tuple[Array, list[Array]]:
    """Return the derivatives and the energies of smoothed planes, within a border of one cell."""
    axes = range(padded.ndim - 1)
    planes = padded[:, *(slice(1, -1) for _ in axes)]
    units, sigma = np.eye(len(axes), dtype=int), sigmas.tolist()

    def pair(offset: Array) -> tuple[Array, Array]:
        ahead, behind = (between(1 + way, 1 + way + planes.shape[1:]) for way in (offset, -offset))
        return padded[:, *ahead], padded[:, *behind]

    slopes = [np.subtract(*pair(units[axis])) * (sigma[axis] / 2) for axis in axes]
    hessian = {}
    for one in axes:
        hessian[one, one] = (np.add(*pair(units[one])) - 2 * planes) * sigma[one] ** 2
        for other in axes[:one]:
            twist = np.add(*pair(units[one] + units[other]))
            twist -= np.add(*pair(units[one] - units[other]))
            hessian[one, other] = hessian[other, one] = twist * (sigma[one] * sigma[other] / 4)
    slope = _norm(slopes)
    curvatures = _eigenvalues(hessian, len(axes))

    # The rest is of the first channel alone, and directions are those within a slice.
    unit = [each[:1] / (slope[:1] + 1e-6) for each in slopes]
    across = sum(hessian[one, other][:1] * unit[one] * unit[other] for one, other in hessian)
    across -= sum(each[:1] for each in curvatures) / len(axes)
    y, x = axes[-2:]
    stretch = hessian[x, x][:1] - hessian[y, y][:1]
    derivatives = [slope, *curvatures, across, slopes[y][:1], slopes[x][:1], stretch]
    energies = [
        stretch / 2,
        hessian[x, y][:1],
        slope[:1] * (unit[x] ** 2 - unit[y] ** 2),
        slope[:1] * 2 * unit[x] * unit[y],
        np.maximum(curvatures[0][:1], 0),
        np.maximum(-curvatures[-1][:1], 0),
        slope,
    ]
    return np.concatenate(derivatives), energies


def _texture(energies: Array) -> Array:
    """From averaged energies, return how aligned lines and edges are, and how strong."""
    aligned = _norm([energies[0:4:2], energies[1:4:2]])
    return np.sqrt(np.concatenate([aligned, energies[4:]]))


def _eigenvalues(matrix: dict[tuple[int, int], Array], size: int) -> list[Array]:
    """Return the eigenvalues of symmetric 2×2 or 3×3 matrices in closed form, largest first."""
    mean = sum(matrix[axis, axis] for axis in range(size)) / size
    if size == 2:
        radius = _norm([matrix[0, 0] - mean, matrix[0, 1]])
        return [mean + radius, mean - radius]
    a, b, c = (matrix[axis, axis] - mean for axis in range(3))
    d, e, f = matrix[0, 1], matrix[1, 2], matrix[0, 2]
    radius = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6)
    determinant = a * (b * c - e * e) - d * (d * c - e * f) + f * (d * e - b * f)
    angle = np.arccos(np.clip(determinant / (2 * radius * radius * radius + 1e-30), -1, 1)) / 3
    return [mean + 2 * radius * np.cos(angle - 2 * math.pi * turn / 3) for turn in range(3)]
