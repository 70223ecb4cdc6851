"""Marked objects are followed through a clip, and found again after they were out of sight."""

import warnings

import numpy as np
import PIL.Image
import pytest

import segment
from tests.pictures import iou, sample

Y, X = np.indices((96, 192))
GROUND = sample("chelsea")[::2, ::2][20:116, 10:202] // 2 + np.uint8([0, 50, 20])
STRIPES = np.where((Y // 5 % 2 == 0)[..., None], np.uint8([40, 70, 220]), np.uint8([70, 120, 250]))
PILLAR = np.abs(X - 96) < 24


def disc(column, row=48, radius=17):
    return np.hypot(Y - row, X - column) < radius


def filmed(masks, *others):
    """Striped objects on a photo, and over them each of `others`, which are masks and colours."""
    frames = np.where(np.array(masks)[..., None], STRIPES, GROUND)
    for mask, colour in others:
        frames[np.broadcast_to(mask, frames.shape[:-1])] = colour
    noise = np.random.default_rng(0).normal(0, 2, frames.shape)
    return (frames + noise).clip(0, 255).astype(np.uint8)


def dabs(shape, *marks):
    strokes = np.zeros(shape, np.uint8)
    for frame, row, column, label in marks:
        strokes[frame, row - 2 : row + 2, column - 2 : column + 2] = label
    return strokes


@pytest.mark.parametrize("recipe", ["photo", "intensity"])
@pytest.mark.parametrize(
    "columns, has_pillar",
    [
        ([30, 50, 94, 96, 98, 145, 165], True),
        ([150, 170, 300, 300, 300, 25, 45], False),
        ([25, 160, 60, 170, 20, 110, 30], False),
    ],
    ids=["behind a pillar", "out and in at the other side", "fast"],
)
def test_an_object_is_found_again_and_its_absence_is_reported(columns, has_pillar, recipe):
    pillar = PILLAR & has_pillar
    truth = np.array([disc(column) & ~pillar for column in columns])
    frames = filmed(truth, (pillar, (120, 110, 100)))
    with warnings.catch_warnings(record=True, action="always") as told:
        result = segment.ncut(frames, frames=True, scribbles=truth[0] + 1, recipe=recipe)
    hidden = [index for index, mask in enumerate(truth) if not mask.any()]
    assert result.absent == ({2: hidden} if hidden else {})
    assert [str(each.message) for each in told] == ["label 2 is absent from frames 2-4"] * bool(
        hidden
    )
    assert (
        min(
            iou(own == 2, mask)
            for own, mask in zip(result.labels, truth, strict=True)
            if mask.any()
        )
        > 0.85
    )


def test_the_command_reports_an_absence_and_a_twin_is_not_taken_in_its_stead(command):
    truth = np.array([disc(column) for column in (60, 30, -50, -50, 30)])
    first, *rest = map(PIL.Image.fromarray, filmed(truth | disc(160)))
    first.save("a.png", save_all=True, append_images=rest)
    PIL.Image.fromarray(np.uint8(truth[0] + 1)).save("marks.png")
    status, errors, _ = command("a.png", "--scribbles", "marks.png")
    assert (status, errors) == (0, ["segment: a.png: label 2 is absent from frames 2-3"])
    result = segment.load("segmented/a.json")
    assert result.absent == {2: [2, 3]} and iou(result.labels == 2, truth) > 0.85


@pytest.mark.parametrize("marked, corrected", [(0, 3), (5, 2), (2, 5)])
def test_a_correction_carries_both_ways(marked, corrected):
    columns = 40 + 12 * np.arange(6)
    body = np.array([disc(column, 60) for column in columns])
    hat = np.array([disc(column, 32, 13) for column in columns]) & ~body
    strokes = dabs(body.shape, (corrected, 30, columns[corrected], 2))
    strokes[marked] = np.where(body[marked], 2, ~disc(columns[marked], 45, 36))
    strokes[marked, 40:42, columns[marked] - 6 : columns[marked] + 6] = 0
    frames = filmed(body, (hat, (240, 220, 60)))
    labels = segment.ncut(frames, frames=True, scribbles=strokes).labels
    assert min(map(iou, labels == 2, body | hat)) > 0.85
    strokes[corrected] = 0
    labels = segment.ncut(frames, frames=True, scribbles=strokes).labels
    assert min(map(iou, labels == 2, body)) > 0.85


def test_several_objects_in_a_volume_and_a_frame_that_is_masked_out():
    z, y, x = np.indices((12, 32, 48))
    truth = np.array(
        [
            1
            + (np.hypot(np.hypot(z - 6, y - 9), x - 8 - 9 * frame) < 6)
            + 2 * (np.hypot(np.hypot(z - 6, y - 23), x - 40 + 9 * frame) < 6)
            for frame in range(4)
        ]
    )
    mask = np.ones(truth.shape, bool)
    mask[2] = False
    with pytest.warns(segment.SegmentWarning, match="absent from frame 2"):
        result = segment.ncut(
            np.uint8([0, 20, 120, 240])[truth],
            frames=True,
            channel_axis=None,
            scribbles=truth[0],
            mask=mask,
        )
    assert iou(result.labels == 2, (truth == 2) & mask) > 0.9
    assert iou(result.labels == 3, (truth == 3) & mask) > 0.9
