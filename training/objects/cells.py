"""Generated cells that are not compact or not apart: sheets, rods, and long and branched cells."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from training.objects.optics import bright_field, colours, on_a_table, phase_contrast, relief
from training.objects.textures import (
    GRID,
    SIDE,
    Array,
    Rng,
    clouds,
    each_object,
    fibres,
    log_uniform,
    spots,
    texture,
    warp,
)
from training.objects.tissue import section

LONG = 6.5  # the length in widths from which a rod is a filament or a worm


def _grey(values: Array) -> Array:
    return values[..., None].repeat(3, axis=-1)


def _seams(labels: Array) -> Array:
    return ndimage.maximum_filter(labels, 2) != ndimage.minimum_filter(labels, 2)


def sheet(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """Cells or grains that share their walls: an epithelium, plant tissue, or etched metal."""
    width = log_uniform(rng, 15, 38)
    reach = int(1.3 * SIDE / width) + 1
    centres = np.argwhere(np.ones((2 * reach,) * 2)) - float(reach)
    centres[:, 1] += centres[:, 0] % 2 * rng.choice([0, 0.5])
    centres += rng.normal(0, rng.uniform(0.08, 0.35), centres.shape)
    centres = centres[rng.random(len(centres)) > rng.choice([0, 0.25])]
    turn, stretch = rng.uniform(0, np.pi), rng.choice([1, 1, 1.15, 1.5])
    turning = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    places = GRID - SIDE / 2 + warp(rng, 3 * width, width * rng.uniform(0, 0.3))
    places += warp(rng, width / 2.5, width * rng.choice([0, 0.02, 0.04, 0.08]))
    apart, nearest = cKDTree(centres).query(places @ turning * [stretch, 1 / stretch] / width)
    labels = nearest + 1
    if rng.random() < 0.4:  # islands of cells
        is_kept = ndimage.mean(clouds(rng, 3 * width), labels, np.unique(labels))
        is_kept = is_kept > np.quantile(is_kept, rng.uniform(0.1, 0.6))
        labels *= np.isin(labels, np.unique(labels)[is_kept]) & (apart < rng.uniform(0.6, 1))
    inside = labels > 0
    from_wall = ndimage.distance_transform_edt(~_seams(labels))
    walls = np.exp(-((from_wall / rng.uniform(0.6, 0.6 + width / 14)) ** 2))
    walls *= np.exp(clouds(rng, width * rng.uniform(0.2, 1.5)) * rng.uniform(0, 0.5))
    grain = 1 + texture(rng, photos, width * rng.uniform(0.1, 0.5)) * rng.uniform(0, 0.3)
    nucleus = ndimage.gaussian_filter(1.0 * (apart < rng.uniform(0.2, 0.36)), 1)
    body = inside * grain * each_object(rng, labels, rng.choice([0.05, 0.2, 0.4]))
    look = rng.choice(["membrane", "cytoplasm", "walls", "grains"], p=[0.45, 0.2, 0.22, 0.13])
    if look == "membrane":
        values = walls + body * rng.uniform(0, 0.4) * (1 - nucleus * rng.random())
        values += inside * spots(rng, 2, 2.2) * rng.choice([0, 0.6])
    elif look == "cytoplasm":
        values = body * (1 - nucleus * rng.uniform(0, 0.7))
        values *= 1 + walls.clip(0, 1) * rng.choice([-0.7, -0.4, 0.6, 1.2])
    elif look == "walls":
        values = np.exp(-walls * rng.uniform(0.4, 2) - body * rng.uniform(0, 0.35))
    else:
        values = np.where(inside, body, 0.1) * np.exp(-walls * rng.uniform(0.3, 1.5))
    tints = np.exp(rng.normal(0, rng.choice([0, 0, 0.3]), (2, 3)))
    return _grey(values) * (tints[0] + (tints[1] - tints[0]) * walls.clip(0, 1)[..., None]), labels


def _arc(start: Array, turn: float, bend: float, steps: Array) -> Array:
    """Points along a bent line through `start`, which turns by `bend` for each pixel."""
    angles = turn + bend * steps / 2
    return start + steps[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def _around(points: Array, margin: float) -> tuple[tuple[slice, ...], Array]:
    """The window around some points, and its pixels' distance from each of them."""
    low = np.maximum(points.min(axis=0) - margin, 0).astype(int)
    window = tuple(map(slice, low, np.maximum(points.max(axis=0) + margin + 1, 0).astype(int)))
    places, points = GRID[window], points.astype(np.float32)
    return window, np.hypot(places[..., :1] - points[:, 0], places[..., 1:] - points[:, 1])


def _pack_rods(
    rng: Rng, width: float, aspect: float, bend: float, packed_share: float = 0.72
) -> tuple[Array, Array, Array]:
    """Each pixel's nearest rod, its distance from that rod's axis, and its place along it."""
    labels, along = np.zeros((SIDE, SIDE), np.int32), np.zeros((SIDE, SIDE))
    apart = np.full((SIDE, SIDE), 3 * width, np.float32)
    is_packed, gap = rng.random() < packed_share, width * rng.uniform(0.72, 1.1)
    gap = max(gap, width) if aspect > LONG else gap  # or else nothing would show where one ends
    turns = clouds(rng, width * rng.uniform(6, 20)) * rng.uniform(0.4, 1.2) + rng.uniform(0, 7)
    disorder = rng.choice([0.02, 0.05, 0.2]) if is_packed else 3
    colony = clouds(rng, rng.uniform(30, 100))
    colony = colony > np.quantile(colony, rng.uniform(0.05, 0.75))
    tries = (
        (SIDE / width) ** 2
        / aspect
        * (5 * colony.mean() if is_packed else log_uniform(rng, 0.05, 0.8))
    )
    spread = rng.choice([0.02, 0.25, 0.35]) if bend else 0.02
    huddling = 0.98 if is_packed else rng.choice([0, 0.4])
    for number in range(1, int(tries) + 4):
        picks = rng.integers(SIDE, size=(2, 600))
        room = apart[*picks]
        is_beside = (room < 1.05 * gap) & (colony[*picks] | (not is_packed))
        wants_neighbour = rng.random() < huddling
        merit = 1 + is_beside * wants_neighbour + (is_packed & colony[*picks]) / 2
        start = picks[:, np.argmax((room >= gap) * merit)]
        if is_packed and not colony[*start] and rng.random() < 0.996:
            continue
        length = width * (aspect - 1) * np.exp(rng.normal(0, spread))
        length *= 3.5 if bend and rng.random() < 0.03 else 1
        steps = np.arange(-int(length) - 1, int(length) + 2, dtype=float)
        turn = turns[*start] + rng.normal(0, disorder)
        points = _arc(start, turn, rng.normal(0, bend) / max(length, 3 * width), steps)
        is_free = apart[*points.round().clip(0, SIDE - 1).astype(int).T] >= 0.92 * gap
        runs = np.cumsum(~is_free)
        free = np.flatnonzero(is_free & (runs == runs[len(steps) // 2]))
        if len(free) <= length * (0.55 if bend else 0.98):
            continue
        points = points[free[:: rng.choice([-1, 1])][: int(length) + 1]]
        window, distances = _around(points, 1.6 * gap)
        own = distances.min(axis=-1)
        is_nearer = own < apart[window]
        labels[window][is_nearer], apart[window][is_nearer] = number, own[is_nearer]
        along[window][is_nearer] = distances.argmin(axis=-1)[is_nearer] / len(points)
    return labels, apart, along


def rods(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """Bacteria alone or in colonies, worms, grains of rice, and capsules of two colours."""
    looks = ["phase", "glowing", "absorbing", "clear", "plain", "capsules", "grains"]
    look = rng.choice(looks, p=[0.38, 0.1, 0.05, 0.06, 0.13, 0.24, 0.04])
    if look in ("capsules", "grains"):
        width, aspect = log_uniform(rng, 10, 20), rng.uniform(2.2, 3.6)
        labels, apart, along = _pack_rods(rng, width, aspect, 0, 0.3)
    elif rng.random() < (0.2 if look == "phase" else 0.55):
        width, aspect = log_uniform(rng, 5, 11), log_uniform(rng, LONG, 22)
        labels, apart, along = _pack_rods(rng, width, aspect, log_uniform(rng, 0.1, 2), 0.25)
    else:
        width, aspect = log_uniform(rng, 7, 14), log_uniform(rng, 2.3, LONG)
        labels, apart, along = _pack_rods(rng, width, aspect, rng.uniform(0.1, 0.7))
    radius = width / 2 * each_object(rng, labels, 0.04)
    if look == "grains":
        radius *= 1 - (2 * along - 1) ** 2 * rng.uniform(0, 0.4)
    thickness = np.sqrt(1 - np.minimum(apart / radius, 1) ** 2)
    labels *= thickness > 0
    if look in ("capsules", "grains"):
        paint = colours(rng, labels)
        if look == "capsules":
            is_cap = along[..., None] < rng.uniform(0.42, 0.58)
            paint = np.where(is_cap, paint, colours(rng, labels) if rng.random() < 0.6 else 0.95)
        return on_a_table(rng, paint, thickness, width / 2, photos), labels
    if look == "plain":
        tones = (labels > 0) * each_object(rng, labels, rng.choice([0, 0.15]))
        tones *= 1 - 0.5 * _seams(labels)
        return _grey(
            ndimage.gaussian_filter(tones * rng.choice([-1, 1]), rng.uniform(0.5, 1))
        ), labels
    body = thickness ** rng.uniform(0.4, 1.6) * each_object(rng, labels, rng.uniform(0, 0.15))
    body *= 1 + clouds(rng, width * rng.uniform(0.4, 1)) * rng.uniform(0, 0.12)
    body = ndimage.gaussian_filter(body, width * rng.uniform(0.02, 0.15))
    body *= 1 + clouds(rng, 1.3) * rng.uniform(0, 0.04)
    if look == "phase":
        values = phase_contrast(rng, body, width / 2)
    elif look == "glowing":
        values = body * each_object(rng, labels, rng.uniform(0, 0.4))
        values += ndimage.gaussian_filter(values, width) * rng.uniform(0, 1.5)
    elif look == "absorbing":
        return np.exp(
            -body[..., None] * rng.uniform(0.3, 1.5, rng.choice([1, 3])) * np.ones(3)
        ), labels
    else:
        values = (relief if rng.random() < 0.4 else bright_field)(rng, body)
    ground = texture(rng, photos, rng.uniform(2, 30)) * values.std() * rng.uniform(0, 0.12)
    return _grey(values + ground), labels


def spindles(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """Long nuclei that lie side by side, as in muscle, stroma and columnar epithelium."""
    width = log_uniform(rng, 7, 15)
    labels, apart, along = _pack_rods(rng, width, rng.uniform(2, 4.5), rng.uniform(0.1, 0.6))
    radius = width / 2 * each_object(rng, labels, 0.15) * (1 - 0.4 * (2 * along - 1) ** 2)
    thickness = np.sqrt(1 - np.minimum(apart / radius, 1) ** 2)
    is_kept = rng.random(labels.max() + 1) < rng.uniform(0.15, 0.9)
    labels *= (thickness > 0) & is_kept[labels]
    return section(rng, labels, thickness * (labels > 0), 0.8 * width, photos)


def long_cells(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """Spindles and stars that taper and bend, each with a nucleus that is no object of its own."""
    radius, reach = log_uniform(rng, 5, 11), rng.uniform(2, 6)
    labels, (thickness, nuclei) = np.zeros((SIDE, SIDE), np.int32), np.zeros((2, SIDE, SIDE))
    flow, disorder = rng.uniform(0, np.pi), rng.choice([0.2, 3])
    for number in range(1, int((SIDE / radius) ** 2 / reach * rng.uniform(0.05, 0.3)) + 4):
        centre, size = rng.uniform(0, SIDE, 2), radius * np.exp(rng.normal(0, 0.2))
        turn, arms = flow + rng.normal(0, disorder), rng.choice([2, 2, 2, 3, 4])
        share, points, radii = np.linspace(0, 1, 24), [], []
        for arm in range(arms):
            length = size * reach * rng.uniform(0.5, 1.3)
            heading = turn + arm * 2 * np.pi / arms + rng.normal(0, 0.25)
            points.append(_arc(centre, heading, rng.normal(0, 0.9) / length, share * length))
            taper = size * (1 - share) ** rng.uniform(0.6, 2.5)
            radii.append(taper + 1.5 + share**4 * size * rng.choice([0, 0, 0.4]))
        window, distances = _around(np.vstack(points), size + 3)
        own = (np.hstack(radii) - distances).max(axis=-1) / size
        if (labels[window][own > 0] > 0).mean() > 0.12:
            continue
        is_shown = own > thickness[window]
        labels[window][is_shown], thickness[window][is_shown] = number, own[is_shown]
        nuclei[window] += distances[..., 0] < 0.6 * size
    nuclei = ndimage.gaussian_filter(nuclei, 0.8)
    body = thickness ** rng.uniform(0.15, 0.6) * each_object(rng, labels, 0.25)
    body *= 1 + texture(rng, photos, radius / 2) * rng.uniform(0.03, 0.2)
    body *= 1 + fibres(rng, 1.5) * rng.choice([0, 0.15]) + nuclei * rng.uniform(-0.6, 0.25)
    look = rng.choice(["glowing", "phase", "relief", "absorbing"], p=[0.5, 0.2, 0.15, 0.15])
    if look == "glowing":
        values = body + ndimage.gaussian_filter(1.0 * _seams(labels), 0.8) * rng.choice([0, 0, 0.8])
    elif look == "phase":
        values = phase_contrast(rng, body, radius / 2)
    elif look == "relief":
        values = relief(rng, body)
    else:
        values = np.exp(-body * rng.uniform(0.3, 1.2))
    return _grey(values), labels
