"""Generated products and plants, most with openings: rings, wheels, handles, frames and stands."""

from collections.abc import Callable

import numpy as np
import PIL.Image
import PIL.ImageDraw

from training.matting.hair import Array, Rng, between

# A shape is a list of parts. A part is a list of strokes, each a path of complex points within
# about the unit circle, and its width. A path of width 0 is filled.
Stroke = tuple[Array, float]
Shape = list[list[Stroke]]

TURN = np.exp(2j * np.pi * np.linspace(0, 1, 73))
FINENESS = 2  # parts are drawn this many times as large, to smooth their edges


def _oval(rng: Rng, wide: float, high: float) -> Array:
    """A closed path, anywhere from an ellipse to a rectangle."""
    power = rng.choice([1, 1, rng.uniform(0.1, 0.7)])
    x, y = (np.sign(each) * np.abs(each) ** power for each in (TURN.real, TURN.imag))
    return wide * x + 1j * high * y


def _body(rng: Rng, wide: float, high: float) -> Array:
    """The outline of something turned on a lathe, or sewn."""
    down = np.linspace(-1, 1, 24)
    radius = 1 + rng.normal(0, 0.2) * down
    radius += rng.uniform(0, 0.25) * np.sin(rng.uniform(1, 4) * down + rng.uniform(0, 7))
    side = wide * radius.clip(0.15) + 1j * high * down
    return np.r_[side, -side.conj()[::-1]]


def _ring(rng: Rng) -> Shape:
    path = _oval(rng, 0.85, rng.uniform(0.4, 0.85))
    stone = [(path[54] + _oval(rng, *rng.uniform(0.1, 0.35, 2)), 0.0)]
    return [[(path, between(rng, 0.06, 0.45))], stone][: rng.integers(1, 3)]


def _wheel(rng: Rng) -> Shape:
    count, width = round(between(rng, 3, 24)), between(rng, 0.012, 0.12)
    ends = 0.85 * np.exp(2j * np.pi * (np.arange(count) + rng.random()) / count)
    spokes = [(np.array([0, end]), width) for end in ends]
    hub = rng.uniform(0.08, 0.3) * TURN
    return [spokes, [(0.85 * TURN, between(rng, 0.06, 0.3))], [(hub, 0)]]


def _handled(rng: Rng) -> Shape:
    wide, high = rng.uniform(0.35, 0.6, 2)
    places = [[-1j * high], [0.9 * wide], [0.9 * wide, -0.9 * wide]][
        rng.choice(3, p=[0.5, 0.4, 0.1])
    ]
    loop = _oval(rng, rng.uniform(0.4, 0.8) * wide, rng.uniform(0.5, 0.9) * high)
    width = between(rng, 0.03, 0.14)
    return [[(place + loop, width) for place in places], [(_body(rng, wide, high), 0)]]


def _lamp(rng: Rng) -> Shape:
    high = rng.uniform(0.18, 0.4)
    top = rng.choice([0, rng.normal(0, 0.3)]) + 1j * (high - 1)
    stem = np.array([top, rng.choice([0, rng.normal(0, 0.3)]), 0.85j])
    base = 0.85j + _body(rng, rng.uniform(0.15, 0.45), between(rng, 0.04, 0.3))
    shade = top + _body(rng, rng.uniform(0.3, 0.6), high)
    return [[(stem, between(rng, 0.03, 0.16))], [(base, 0)], [(shade, 0)]]


def _frame(rng: Rng) -> Shape:
    """A chair, a stool or a ladder."""
    wide, width, splay = rng.uniform(0.3, 0.8), between(rng, 0.04, 0.16), rng.uniform(0.6, 1)
    legs = [
        np.array([splay * x - 0.9j, x + 0.9j]) for x in np.linspace(-wide, wide, rng.integers(2, 5))
    ]
    rungs = [
        np.array([leg[0] + along * (leg[1] - leg[0]) for leg in (legs[0], legs[-1])])
        for along in np.linspace(0, rng.uniform(0.6, 1), rng.integers(2, 6))
    ]
    seat = rungs[rng.integers(len(rungs))].mean() + _oval(rng, 1.1 * wide, rng.uniform(0.06, 0.3))
    return [[(path, width) for path in (*legs, *rungs)], [(seat, 0)]][: rng.integers(1, 3)]


def _flower(rng: Rng) -> Shape:
    count = rng.integers(4, 16)
    petal = 0.5 + 0.45 * TURN.real + 1j * rng.uniform(0.8, 2) / count * TURN.imag
    turns = np.exp(2j * np.pi * (np.arange(count) + rng.normal(0, 0.1, count)) / count)
    petals = [(petal * turn * rng.uniform(0.85, 1), 0.0) for turn in turns]
    return [petals, [(rng.uniform(0.15, 0.4) * TURN, 0)]]


def _solid(rng: Rng) -> Shape:
    """Overlapping parts with no opening, so that what only looks like one is kept."""
    parts = [rng.choice(np.array([_oval, _body]))(rng, *rng.uniform(0.35, 0.8, 2))]
    for _ in range(rng.integers(4)):
        place = rng.choice([0, 0.8]) * rng.choice(parts[0])
        parts.append(place + _oval(rng, *rng.uniform(0.1, 0.35, 2)))
    return [[(path, 0)] for path in parts]


KINDS: list[Callable[[Rng], Shape]] = [
    *(_ring, _wheel, _handled, _handled, _lamp, _frame, _flower, _solid, _solid)
]


def drawn_parts(rng: Rng, size: tuple[int, int]) -> list[PIL.Image.Image]:
    """The alpha of each part of a random shape, from back to front. `size` is width first."""
    radius = min(size) * rng.uniform(0.2, 0.5) * FINENESS
    room = np.array(size) * FINENESS / 2
    centre = complex(*(room + (room - radius) * rng.uniform(-0.7, 0.7, 2)))
    angle = rng.normal(0, 0.08) if rng.random() < 0.75 else rng.uniform(0, 7)
    squeeze = rng.uniform(0.75, 1.1)
    parts = []
    for strokes in KINDS[rng.integers(len(KINDS))](rng):
        canvas = PIL.Image.new("L", (size[0] * FINENESS, size[1] * FINENESS))
        pen = PIL.ImageDraw.Draw(canvas)
        for path, width in strokes:
            placed = centre + radius * np.exp(1j * angle) * (squeeze * path.real + 1j * path.imag)
            points = np.c_[placed.real, placed.imag].ravel().tolist()
            if width:
                pen.line(points, 255, round(width * radius))
                for joint in placed:
                    pen.circle((joint.real, joint.imag), width * radius / 2, 255)
            else:
                pen.polygon(points, 255)
        parts.append(canvas.reduce(FINENESS))
    return parts
