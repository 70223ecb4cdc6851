"""Scores the channels in which objects could be counted, where another one stains the cells."""

from dataclasses import replace
from pathlib import Path

from segment.image.channels import channel_numbers, find_channel
from segment.image.mosaic import sample_mosaic
from segment.image.source import Image, Source
from segment.objects.survey import in_context, survey_objects

RULED_OUT = -1.0  # under any score of a survey


def channel_scores(
    source: Source, sample: Image, cell_channel: int | str | None, folder: Path | None
) -> tuple[float, ...]:
    """Return how well each channel of a source's `sample` shows objects, or () if it has no choice.

    The `cell_channel` is ruled out, and with one a colour image is taken as three channels.
    """
    numbers, stain = channel_numbers(sample), None
    if cell_channel is not None:
        stain = find_channel(source.with_every_channel().corner(), cell_channel)
    if len(numbers) == 1 or (sample.colour and stain is None):
        return ()
    others = [at for at, number in enumerate(numbers) if number != stain]
    scores: tuple[float, ...] = (1.0,)
    if len(others) > 1:
        image = sample_mosaic(in_context(sample))
        image = replace(image, pixels=image.pixels[..., others], colour=False)
        scores = survey_objects(image, folder).channel_scores
    by_place = dict(zip(others, scores, strict=True))
    return tuple(by_place.get(at, RULED_OUT) for at in range(len(numbers)))
