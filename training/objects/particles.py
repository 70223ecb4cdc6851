"""Generated fields of compact objects: particles, grains and nuclei."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from training.objects.optics import colours, on_a_table, phase_contrast
from training.objects.textures import SIDE, Array, Rng, clouds, log_uniform, texture
from training.objects.tissue import section

LOOKS = ("flat", "glowing", "lit", "rimmed", "absorbing", "ringed", "pile", "phase", "tabletop")
LOOK_SHARES = (0.11, 0.13, 0.14, 0.13, 0.16, 0.08, 0.12, 0.05, 0.08)


def _gauge(rng: Rng, kind: str, rows: Array, columns: Array, stretch: float) -> Array:
    """For offsets in radii from a shape's centre, a value that is 1 on its outline."""
    turn = rng.uniform(0, np.pi)
    along = (rows * np.cos(turn) + columns * np.sin(turn)) / stretch
    across = (columns * np.cos(turn) - rows * np.sin(turn)) * stretch
    if kind == "rod":
        return (np.abs(along) ** (2 * stretch**2) + np.abs(across) ** 2.5) ** 0.4
    if kind in ("crystal", "stone"):
        sides = rng.choice([3, 4, 4, 6]) if kind == "crystal" else rng.integers(5, 9)
        wobble = 0.04 if kind == "crystal" else 0.25
        angles = (np.arange(sides) + rng.normal(0, wobble, sides)) * 2 * np.pi / sides
        reach = (0.75 if sides == 3 else 0.9) * np.exp(rng.normal(0, wobble / 2, sides))
        faces = (along[..., None] * np.cos(angles) + across[..., None] * np.sin(angles)) / reach
        sharpness = rng.choice([6, 16])
        return np.sum(np.maximum(faces, 0) ** sharpness, axis=-1) ** (1 / sharpness)
    angle, bumps = np.arctan2(across, along), 1.0
    for waves in range(2, 7) if kind == "blob" else ():
        bumps = bumps + rng.normal(0, 0.16 / waves) * np.cos(waves * angle + rng.uniform(0, 7))
    return np.hypot(along, across) / bumps


def _places(rng: Rng, radius: float, spread: float, layout: str, look: str) -> Array:
    """(n, 3) rows, columns and radii."""
    room = (SIDE / radius) ** 2 / np.pi
    cover = {"sparse": rng.uniform(0.02, 0.3), "clumps": rng.uniform(0.1, 0.6)}.get(layout, 1.5)
    gap = rng.uniform(0.55, 0.75) if layout == "pile" else rng.uniform(0.7, 1.08)
    if layout == "lattice":
        step = 2 * radius * rng.choice([1, 1.05, 1.3, 2])
        grid = np.argwhere(np.ones((int(1.6 * SIDE / step) + 2,) * 2)).astype(float)
        if rng.random() < 0.5:
            grid = np.c_[grid[:, 0] * 0.87, grid[:, 1] + grid[:, 0] % 2 / 2]
        turn = rng.uniform(0, 2) * (rng.random() < 0.6)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        grid = (grid - grid.mean(axis=0)) * step @ rotation + SIDE / 2
        return np.c_[grid, radius * np.exp(rng.normal(0, min(spread, 0.05), len(grid)))]
    found = np.empty((0, 3))
    giants = rng.integers(1, 4) if radius < 10 and rng.random() < 0.35 else 0
    giants *= look != "stained" or rng.random() < 0.3
    may_have_dwarfs = radius > 11 and layout in ("sparse", "clumps") and look != "stained"
    dwarfs = rng.uniform(0.1, 0.3) if may_have_dwarfs and rng.random() < 0.45 else 0
    for _ in range(min(int(8 * cover * room) + 8, 1500)):
        size = radius * np.exp(np.clip(rng.normal(0, spread), -0.9, 0.9))
        size = radius * rng.uniform(2.5, 6.5) if len(found) < giants else size
        place = rng.uniform(-radius / 2, SIDE + radius / 2, 2)
        if len(found) and rng.random() < (0.9 if layout != "sparse" else 0.15):
            other, angle = found[rng.integers(len(found))], rng.uniform(0, 2 * np.pi)
            reach = (other[2] + size) * rng.uniform(gap, gap + 0.15)
            place = other[:2] + reach * np.array([np.cos(angle), np.sin(angle)])
        is_near = np.hypot(*(found[:, :2] - place).T) < gap * (found[:, 2] + size)
        if not is_near.any() and np.all(np.abs(place - SIDE / 2) < SIDE / 2 + radius):
            found = np.vstack([found, [*place, size]])
        if len(found) > cover * room + giants:
            break
    for _ in range(rng.integers(5, 40) if dwarfs else 0):
        place, size = rng.uniform(0, SIDE, 2), max(radius * dwarfs * rng.uniform(0.85, 1.2), 2.3)
        if np.all(np.hypot(*(found[:, :2] - place).T) > 1.2 * (found[:, 2] + size)):
            found = np.vstack([found, [*place, size]])
    return found


def _arrange(rng: Rng, look: str, radius: float) -> tuple[Array, Array, Array, Array]:
    """Each pixel's object, that object's thickness and height there, and all objects' thickness."""
    layout = rng.choice(["sparse", "clumps", "packed", "lattice"], p=[0.3, 0.38, 0.26, 0.06])
    kinds = ["round", "blob", "stone", "crystal", "rod"]
    kind = rng.choice(kinds, p=[0.36, 0.26, 0.16, 0.14, 0.08])
    if look == "pile":
        layout, kind = "pile", rng.choice(kinds, p=[0.1, 0.2, 0.6, 0.05, 0.05])
    if look == "stained":
        kind = rng.choice(["round", "blob", "blob", "stone"])
        layout = rng.choice(["sparse", "clumps", "packed"], p=[0.4, 0.5, 0.1])
    longest = rng.uniform(1.3, 1.9) if kind == "rod" else rng.choice([1, 1.1, 1.3, 1.5])
    longest = rng.uniform(1.2, 2.2) if look == "stained" else longest
    stacking = rng.choice([0, 1.5]) if look != "pile" else 1.5
    flatness = rng.choice([2, 2, 3, 5])
    labels, height = np.zeros((SIDE, SIDE), np.int32), np.full((SIDE, SIDE), -np.inf, np.float32)
    own, total = np.zeros((2, SIDE, SIDE), np.float32)
    places = _places(rng, radius, rng.choice([0.03, 0.12, 0.2, 0.35, 0.45]), layout, look)
    for number, (row, column, size) in enumerate(places, 1):
        stretch = rng.uniform(longest**0.8 if kind == "rod" else 1, longest)
        stretch = 1 + (stretch - 1) * rng.random() ** 0.5 if look == "stained" else stretch
        reach = 1.6 * size * stretch + 1
        spans = [
            np.arange(max(0, int(at - reach)), min(SIDE, int(at + reach) + 1))
            for at in (row, column)
        ]
        if not all(map(len, spans)):
            continue
        window = np.s_[spans[0][0] : spans[0][-1] + 1, spans[1][0] : spans[1][-1] + 1]
        offsets = (spans[0][:, None] - row) / size, (spans[1] - column) / size
        gauge = _gauge(rng, kind, *offsets, stretch)
        thickness = np.sqrt(np.maximum(1 - np.minimum(gauge, 1) ** flatness, 0))
        tilt = rng.normal(0, 0.25 * (kind in ("stone", "crystal")), 2)
        top = size * (thickness + tilt[0] * offsets[0] + tilt[1] * offsets[1])
        top += stacking * radius * rng.random()
        shown = (gauge < 1) & (top > height[window])
        labels[window][shown], height[window][shown] = number, top[shown]
        own[window][shown] = thickness[shown]
        total[window] += thickness * size / radius
    return labels, own, np.where(labels > 0, height, -0.3 * radius), total


def particles(rng: Rng, photos: Sequence[Array], look: str | None = None) -> tuple[Array, Array]:
    """Compact objects in one of the `LOOKS`, or as "stained" nuclei."""
    look, radius = look or rng.choice(LOOKS, p=LOOK_SHARES), log_uniform(rng, 6.5, 19)
    labels, own, height, total = _arrange(rng, look, radius)
    inside, count = labels > 0, labels.max() + 1
    tones = np.exp(rng.normal(0, rng.choice([0.02, 0.12, 0.3]), count))[labels]
    grain = 1 + texture(rng, photos, radius * rng.uniform(0.3, 1.2)) * rng.choice(
        [0, 0.05, 0.12, 0.22]
    )
    grain *= 1 + clouds(rng, rng.uniform(1, 3)) * rng.choice([0, 0, 0.06, 0.15])
    ground = texture(rng, photos, rng.uniform(2, 30)) * rng.choice([0, 0.015, 0.04, 0.07])
    slopes = np.gradient(ndimage.gaussian_filter(height, 0.7))
    light = rng.normal(0, rng.uniform(0.1, 0.9), 2)
    facing = (1 + light[0] * slopes[0] + light[1] * slopes[1]) / np.sqrt(
        (1 + light @ light) * (1 + slopes[0] ** 2 + slopes[1] ** 2)
    )
    shade = np.exp(
        np.minimum(height - ndimage.gaussian_filter(height, radius / 2), 0)
        / radius
        * rng.uniform(1, 4)
    )
    seams = ndimage.maximum_filter(labels, 2) != ndimage.minimum_filter(labels, 2)
    if look == "flat":
        values = np.where(inside, tones * grain * (1 - seams * rng.choice([0, 0, 0.5])), ground)
    elif look == "glowing":
        values = (
            inside * tones * grain * (own if rng.random() < 0.5 else total) ** rng.uniform(0.2, 1.2)
        )
        values += ground + ndimage.gaussian_filter(values, radius) * rng.uniform(0, 0.8)
    elif look in ("lit", "pile"):
        ambient = rng.uniform(0.1, 0.7)
        values = tones * grain * (ambient + (1 - ambient) * np.maximum(facing, 0))
        values += (np.maximum(facing, 0) ** 40) * rng.choice([0, 0, 0.6])
        floor = rng.uniform(0, 0.25) if look == "pile" else rng.choice([0.1, 0.3, 1.3])
        values = np.where(inside, values, floor + 2 * ground) * shade
    elif look == "rimmed":
        glow = 1 + rng.uniform(0.3, 1.5) * (1 - own) ** rng.uniform(1, 3)
        values = tones * grain * glow * (0.8 + 0.3 * facing)
        values = np.where(inside, values, rng.uniform(0.1, 0.9) + 2 * ground) * shade
    elif look == "absorbing":
        density = (total if rng.random() < 0.7 else np.sqrt(total)) * tones * grain
        density *= 1 - rng.choice([0, 0, 0, 0.6]) * (own > rng.uniform(0.6, 0.85))  # hollow
        values = np.exp(-density * rng.uniform(0.3, 2.5)) * (1 + ground)
    elif look == "ringed":
        rim = inside * (1 - own) ** rng.uniform(0.7, 2)
        halo = ndimage.gaussian_filter(1.0 * inside, radius / 5) * ~inside
        values = 1 + ground - rim * rng.uniform(0.5, 1) + halo * rng.uniform(0, 0.8)
        values += inside * (tones * grain - 1 + rng.normal(0, 0.15))
    elif look == "phase":
        values = phase_contrast(rng, own * tones * grain, radius) + ground
    elif look == "tabletop":
        return on_a_table(rng, colours(rng, labels) * grain[..., None], own, radius, photos), labels
    else:
        return section(rng, labels, own, radius, photos)
    values = values[..., None].repeat(3, axis=-1)
    if rng.random() < 0.35:
        tints = np.exp(rng.normal(0, 0.4, 3) + rng.normal(0, rng.choice([0.02, 0.3]), (count, 3)))
        tints[0] = np.exp(rng.normal(0, 0.3, 3))
        values = (values + rng.uniform(0, 0.5) * ~inside[..., None]) * tints[labels]
    return values, labels
