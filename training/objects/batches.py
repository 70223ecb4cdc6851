"""An endless supply of training batches, from labelled pictures and ever new generated ones."""

import math
import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from scipy import ndimage

from segment._runtime.threads import thread_count
from segment.learning.objects.crops import Atlas, Batch
from segment.learning.objects.fields import Field, median_diameter, slices
from segment.objects.maps import centre_and_reach
from training.objects import generated
from training.objects.textures import Array, Rng
from training.objects.tissue import stained
from training.objects.variation import varied_crops

Pair = tuple[Array, Array]

GENERATED_SHARE = 0.42
RESTAINED = 0.15  # how often a light-on-dark picture is drawn as stained tissue instead
ROUND = 100  # batches between additions to the generated pictures
KEPT_ROUNDS = 20
CROPS_PER_PICTURE = 200  # of all kinds, for each generated picture


def level(pixels: Array) -> Array:
    """(..., channels) values of any kind as the three that the network takes."""
    values = pixels.astype(np.float32)
    values = values if values.shape[-1] == 3 else values.mean(axis=-1, keepdims=True)
    smooth = ndimage.uniform_filter(values, (*[1] * (values.ndim - 3), 2, 2, 1))
    middle, reach = centre_and_reach(
        smooth.reshape(-1, values.shape[-1])[:: 1 + smooth.size // 300_000]
    )
    return np.broadcast_to((values - middle) / reach, (*values.shape[:-1], 3))


def _odds(sets: Sequence[Sequence[Pair]]) -> Array:
    """How often each picture is drawn: more if it has colour, or a rare size, and so kind."""
    found = []
    for pairs in sets:
        kinds = Counter(pixels.shape for pixels, _ in pairs)
        odds = [kinds[each.shape] ** -0.4 * (1 + 1.5 * (each.shape[-1] == 3)) for each, _ in pairs]
        share = sum(labels.ndim - 1 for _, labels in pairs) ** 0.36
        found.append(share * np.array(odds) / sum(odds))
    return np.concatenate(found)


def _fields(pair: Pair, photos: Sequence[Array], rng: Rng) -> list[tuple[Field, float]]:
    """A labelled picture's fields, each with its share of the picture's odds."""
    values, labels = level(pair[0]), pair[1]
    if labels.ndim == 3:
        found = list(slices(values, labels, rng))
        return [(field, 1 / len(found)) for field in found]
    fields = [(Field.of(values, labels), 1.0)]
    if labels.any() and np.median(values[labels > 0]) > 0.1 and len(photos):
        nuclei = np.maximum(values.mean(axis=-1) / np.median(values[labels > 0]), 0) ** 0.8
        tissue = stained(rng, nuclei, labels, photos, median_diameter(labels))
        fields.append((Field.of(level(tissue), labels), RESTAINED))
    return fields


class _Pictures(torch.utils.data.Dataset):
    """The fields of each labelled picture, and after those, of generated ones without end."""

    def __init__(self, pairs: Sequence[Pair], photos: Sequence[Array], seed: int) -> None:
        self.pairs, self.photos, self.seed = pairs, photos, seed

    def __getitem__(self, index: int) -> list[tuple[Field, float]]:
        rng = np.random.default_rng([self.seed, index])
        if index < len(self.pairs):
            return _fields(self.pairs[index], self.photos, rng)
        values, labels = generated.field(rng, self.photos)
        return [(Field.of(level(values), labels), 1.0)]


def batches(
    sets: Sequence[Sequence[Pair]],
    photos: Sequence[Array],
    size: int,
    seed: int,
    photo_share: float,
    device: torch.device,
) -> Iterator[Batch]:
    """Yield batches of `size` crops of labelled `sets`, of generated pictures, and of `photos`.

    While a GPU trains, the spare cores draw the pictures.
    """
    rng, pairs = np.random.default_rng(seed), [pair for pairs in sets for pair in pairs]
    workers = 0 if device.type == "cpu" else thread_count() - 1
    loader = torch.utils.data.DataLoader(
        _Pictures(pairs, photos, seed),
        None,
        sampler=range(sys.maxsize),
        num_workers=workers,
        collate_fn=list,
        prefetch_factor=16 if workers else None,
    )
    pictures = ([(field.to(device), share) for field, share in each] for each in loader)
    labelled, odds = [], []
    for chance, fields in zip(_odds(sets), pictures, strict=False):
        labelled += [field for field, _ in fields]
        odds += [chance * share for _, share in fields]
    others = [
        Field.of(level(each), np.zeros(each.shape[:2], int), is_field=False).to(device)
        for each in (photos if photo_share else ())
    ]
    fresh = math.ceil(ROUND * size / CROPS_PER_PICTURE)
    made: deque[Field] = deque(maxlen=KEPT_ROUNDS * fresh)
    while True:
        made.extend(fields[0][0] for fields in islice(pictures, fresh))
        if workers:  # each atlas has another size, and so cannot reuse the memory of the last
            torch.accelerator.empty_cache()
        atlas = Atlas([*labelled, *made, *others])
        chances = np.r_[
            np.divide(odds, sum(odds)) * (1 - GENERATED_SHARE - photo_share),
            np.full(len(made), GENERATED_SHARE / len(made)),
            np.full(len(others), photo_share) / len(others),
        ]
        for fields in rng.choice(len(chances), (ROUND, size), p=chances / chances.sum()):
            yield varied_crops(atlas, fields, rng)
