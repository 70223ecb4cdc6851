"""Results of 0.2.0 whose unit or axes were wrong get the right ones, and keep their edits."""

import json
from pathlib import Path

import numpy as np
import pytest

import segment
from tests.test_units import HALVES, VOLUME, write_dicom, write_video

pytestmark = pytest.mark.usefixtures("scratch")


def as_format_2(**fields):
    """Turn the result into one of 0.2.0 whose labels were corrected, with these fields."""
    record = json.loads(Path("segmented/a.json").read_text()) | {"format": 2} | fields
    record["files"].remove("state.npz")
    Path("segmented/a.state.npz").unlink()
    record["edits"] = [{"kind": "Remove", "labels": [2]}]
    Path("segmented/a.json").write_text(json.dumps(record))


def removed_second(command, *arguments):
    assert command(*arguments)[0] == 0
    result = segment.load("segmented/a.json").remove(2)
    result.save()
    return result.labels


def test_an_invented_millimetre_goes_and_the_edits_stay(command):
    write_dicom("a.dcm")
    arguments = ("a.dcm", "-k", 2, "--export", "csv")
    labels = removed_second(command, *arguments)
    as_format_2(unit="mm")
    assert "area_mm2" not in segment.load("segmented/a.json").regions()
    assert "up to date" not in command(*arguments)[2]
    assert json.loads(Path("segmented/a.json").read_text())["unit"] is None
    assert np.array_equal(segment.load("segmented/a.json").labels, labels)
    assert "up to date" in command(*arguments)[2]


def test_a_spacing_that_the_user_gave_stays(command):
    write_dicom("a.dcm")
    removed_second(command, "a.dcm", "-k", 2, "--spacing", "2,2", "--unit", "mm")
    as_format_2()
    assert segment.load("segmented/a.json").regions()["area_mm2"][0] == 2 * HALVES.size


def test_a_cine_loop_that_was_cut_as_a_volume_opens_as_one(command):
    write_dicom("a.dcm", VOLUME, PixelSpacing=[2, 2], SpacingBetweenSlices=40)
    labels = removed_second(command, "a.dcm", "-k", 2)
    as_format_2()
    write_dicom("a.dcm", VOLUME, PixelSpacing=[2, 2], FrameTime=40)
    result = segment.load("segmented/a.json")
    assert np.array_equal(result.labels, labels) and "volume_mm3" not in result.regions()


def test_edits_to_an_unmirrored_video_stay_beside_a_new_cut(command):
    write_video("a.mp4", [HALVES], matrix=(1, 0, 0, -1))
    removed_second(command, "a.mp4", "-k", 2)
    as_format_2()
    before = Path("segmented/a.labels.png").read_bytes()
    assert command("a.mp4", "-k", 2)[0] == 0
    assert Path("segmented/a.labels.png").read_bytes() == before
    assert segment.load("segmented/a.mp4.json").n_segments == 2
    assert "up to date" in command("a.mp4", "-k", 2)[2]
