"""Carries out an assay's steps on the objects of a whole image, of its tiles, or of each frame."""

from dataclasses import replace

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment._runtime.executor import Executor
from segment.assay.census import Census
from segment.assay.growth import Growth
from segment.assay.steps import Assay
from segment.errors import gathered_notes, warn
from segment.image.runs import Runs
from segment.image.source import Source
from segment.io.ground import ground_of
from segment.labels.base import ArrayLabels, LabelMap
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.measure.table import touches_edge

ROUNDING = 1e-6  # so that a size that is copied from the table counts as equal


def carry_out(
    assay: Assay, source: Source, found: LabelMap, cache: ArrayCache | None, executor: Executor
) -> tuple[LabelMap, LabelMap | None]:
    """Return the objects that stay, numbered from 1, and if they grew a map of their nuclei.

    That map is above zero in every nucleus. Tiles and frames are kept in the `cache`.
    """
    if source.kind == "whole":
        labels, nuclei = in_memory(assay, source, found.read())
        numbered = Runs.of(_numbered(labels).read())
        return ArrayLabels(numbered), ArrayLabels(Runs.of(nuclei.read())) if assay.grows else None
    assert cache and isinstance(found, ChunkedLabels)
    if source.is_timed:
        labels, nuclei = _by_frame(assay, source, found, cache, executor)
    else:
        labels, nuclei = _in_chunks(assay, source, found, cache.within("cells"), executor)
    return _numbered(labels), nuclei if assay.grows else None


def _in_chunks(
    assay: Assay, source: Source, found: ChunkedLabels, cache: ArrayCache, executor: Executor
) -> tuple[ChunkedLabels, ChunkedLabels]:
    """Specks go first. What is too large or at the edge still holds its ground as others grow."""
    census, ground = Census.of(found.chunks()), ground_of(source)
    sizes = census.sizes(source, ground)
    is_speck = sizes < (assay.min_size or 0) * (1 - ROUNDING)
    labels = nuclei = _without(found, census.ids[is_speck])
    largest = np.inf if assay.max_size is None else assay.max_size * (1 + ROUNDING)
    dropped = census.ids[sizes > largest]
    if assay.grows and len(nuclei.ids):
        census = Census(*(each[~is_speck] for each in vars(census).values()))
        labels = Growth.fit(assay, source, nuclei, census, ground).cells(nuclei, cache, executor)
        census = Census.of(labels.chunks()) if assay.drop_edge else census
    if assay.drop_edge:
        at_edge = touches_edge(census.low, census.high, source.space)
        dropped = np.union1d(dropped, census.ids[at_edge])
    return _without(labels, dropped), nuclei


def in_memory(assay: Assay, image: Source, found: Array) -> tuple[ChunkedLabels, ChunkedLabels]:
    """Return the objects of one image that stay, under their own numbers, and their nuclei."""
    cache = ArrayCache.temporary()
    ids = put_chunk(cache, 0, Runs.of(found))
    chunked = ChunkedLabels(cache, found.shape, found.shape, found.shape, ids)
    return _in_chunks(assay, image, chunked, cache.within("cells"), Executor())


def _by_frame(
    assay: Assay, source: Source, found: ChunkedLabels, cache: ArrayCache, executor: Executor
) -> tuple[ChunkedLabels, ChunkedLabels]:
    """Each frame is judged alone, so a track may lack the frames in which it is dropped."""
    caches, ids = [cache.within(name) for name in ("cells", "nuclei")], [found.ids[:0]] * 2
    channels = source.with_every_channel() if assay.cell_channel is not None else source
    source = replace(source, every_channel=lambda: channels)  # type: ignore[type-var]
    blocks, notes = found.blocks(), dict[str, None]()
    for index, block in enumerate(executor.counted(blocks, len(blocks), "cells")):
        with gathered_notes(lambda note: notes.setdefault(note)):
            maps = in_memory(assay, source.frame(index), found.read(block)[0])
        for at, each in enumerate(maps):
            ids[at] = np.union1d(ids[at], put_chunk(caches[at], index, Runs.of(each.read()[None])))
    for note in notes:
        warn(f"in some frames, {note}")
    labels, nuclei = (
        ChunkedLabels(own, found.shape, found.chunk, found.block, present)
        for own, present in zip(caches, ids, strict=True)
    )
    return labels, nuclei


def _without(labels: ChunkedLabels, dropped: Array) -> ChunkedLabels:
    return labels.merged(tuple(dropped.tolist()), 0) if len(dropped) else labels


def _numbered(labels: ChunkedLabels) -> ChunkedLabels:
    """Close the gaps in the numbers of labels that were only ever cleared, and keep their order."""
    stored = np.union1d(labels.renames[0], labels.ids).astype(np.int32)
    is_kept = np.isin(stored, labels.ids)
    numbers = (np.cumsum(is_kept) * is_kept).astype(np.int32)
    return replace(labels, ids=numbers[is_kept], renames=np.stack([stored, numbers]))
