"""Runs and the three kinds of label map, against plain arrays."""

import numpy as np
import pytest

import segment
from segment._runtime.array_cache import ArrayCache
from segment.image.runs import Runs
from segment.image.windows import between, tiling
from segment.labels.base import ArrayLabels, patch_between
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.labels.nodes import NodeLabels


def label_map(kind, labels):
    if kind == "chunks":
        cache, chunk = ArrayCache.temporary(), (4, 5, 3)[: labels.ndim]
        for index, window in enumerate(tiling(labels.shape, chunk)):
            put_chunk(cache, index, Runs.of(labels[window]))
        return ChunkedLabels(cache, labels.shape, chunk, chunk, np.unique(labels[labels > 0]))
    runs = ArrayLabels(Runs.of(labels))
    if kind == "array":
        return runs
    graph = segment.superpixel_graph(np.zeros(labels.shape), count=6, channel_axis=None)
    return NodeLabels.of(graph, runs)


def random_window(shape, rng):
    starts = rng.integers(0, shape)
    return between(starts, rng.integers(starts + 1, np.add(shape, 1)))


@pytest.mark.parametrize("kind", ["array", "nodes", "chunks"])
@pytest.mark.parametrize("shape", [(11, 13), (6, 7, 8)])
def test_random_edits_and_windows_agree_with_an_array(kind, shape, rng):
    expected = rng.integers(0, 9, shape).astype(np.int32)
    found = label_map(kind, expected)
    for step in range(30):
        before = found
        if step % 3 or len(found.ids) < 2:
            expected = expected.copy()
            expected[random_window(shape, rng)] = rng.integers(0, 14)
            blocks = [(block, expected[block]) for block in tiling(shape, [5] * len(shape))]
            found = found.repainted(patch_between(before, blocks))
        else:
            gone, into = rng.permutation(found.ids)[:2].tolist()
            expected = np.where(expected == gone, into * (step % 2), expected)
            found = found.merged((gone,), into * (step % 2))
        window = random_window(shape, rng)
        assert np.array_equal(found.read(), expected)
        assert np.array_equal(found.read(window), expected[window])
        assert found.ids.tolist() == np.unique(expected[expected > 0]).tolist()
        assert set(expected[window].ravel()) - {0} <= set(found.ids_near(window))
        assert np.array_equal(found.segments().labels(), expected)
