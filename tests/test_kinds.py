"""One recipe and one channel for the images of one kind in a batch."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from segment._runtime.executor import Executor
from segment.batch import kinds
from segment.batch.jobs import Choice, Survey
from segment.batch.kinds import choice_for, kinds_of
from tests.pictures import field, photographed, sample

DARK = Survey("grey", (), (256, 256), (0.1, 0, 0, 0.05, 0.05), 4.0, (), ".")
NUCLEI = field((96, 128), 16)


@pytest.fixture
def batch(command, monkeypatch):
    """Runs the command in this process, which spares starting a worker. Gives its error lines."""
    monkeypatch.setattr("segment.cli.cut.make_executor", lambda *_, **__: Executor())

    def run(*arguments):
        status, errors, _ = command(*arguments)
        assert status == 0
        return errors

    return run


def made_by(name):
    record = json.loads(Path("segmented", f"{name}.json").read_text())
    return record["settings"]["recipe"]["name"], *record.get("counted_in", ())


def noise(seed):
    return photographed(0 * NUCLEI, seed=seed)


def write_well(name, *channels):
    Path("in", name).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(f"in/{name}.tif", np.stack(channels), imagej=True, metadata={"axes": "CYX"})


def test_many_images_sort_as_few_do(monkeypatch):
    light = replace(DARK, appearance=(1.3, 0.2, 0, 0.3, 0.4), evidence=-5)
    surveys = [DARK, light] * 10 + [replace(DARK, form="other")]
    expected = [list(range(0, 20, 2)), list(range(1, 20, 2)), [20]]
    assert sorted(map(sorted, kinds_of(surveys))) == expected
    monkeypatch.setattr(kinds, "AT_ONCE", 6)
    assert sorted(map(sorted, kinds_of(surveys))) == expected


def test_the_mean_decides_unless_there_is_a_precedent():
    doubtful, empty = replace(DARK, evidence=-3.5), replace(DARK, evidence=-0.05)
    assert choice_for([DARK, doubtful, doubtful]).counts
    assert choice_for([DARK, *[empty] * 95]).counts
    assert not choice_for([DARK, *[doubtful] * 9]).counts
    assert choice_for([replace(DARK, choice=Choice(True)), *[doubtful] * 9]).counts
    assert not choice_for([replace(doubtful, choice=Choice(False)), DARK, DARK]).counts
    assert choice_for([replace(doubtful, choice=Choice(False), was_alone=True), DARK]).counts


def test_each_kind_in_a_mixed_folder_gets_its_own_recipe(batch, picture_file):
    picture_file("in/full.png", photographed(NUCLEI))
    picture_file("in/empty.png", noise(1))
    picture_file("in/photo.png", sample("coffee", 4)[:96, :128].mean(axis=2).astype(np.uint8))
    summary = "2 by the objects recipe, 1 by the photo recipe"
    assert summary in batch("in")[-1]
    assert [made_by(name) for name in ("full", "empty", "photo")] == [("objects",)] * 2 + [
        ("photo",)
    ]
    assert "3 skipped" in (again := batch("in")[-1]) and summary in again


def test_like_wells_share_a_channel_which_stays_as_the_batch_grows(batch):
    write_well("control/a", noise(1), photographed(NUCLEI))
    write_well("control/b", noise(2), photographed(NUCLEI, seed=2))
    write_well("treated/c", photographed(NUCLEI), photographed(NUCLEI * (NUCLEI < 4)))
    assert "3 by the objects recipe in channel 1" in batch("in")[-1]
    for name in "defg":
        write_well(f"treated/{name}", photographed(NUCLEI), noise(3))
    batch("in/treated/d.tif", "-o", "segmented/treated")
    assert "3 done, 4 skipped" in (summary := batch("in")[-1])
    assert "7 by the objects recipe in channel 1" in summary
    assert "7 by the objects recipe in channel 0" in batch("in", "--force")[-1]


def test_a_guess_for_an_empty_first_well_is_made_again(batch):
    write_well("a", noise(1), noise(2))
    batch("in")
    write_well("b", noise(3), photographed(NUCLEI))
    assert "2 done" in batch("in")[-1]
    assert made_by("a") == made_by("b") == ("objects", 1)


def test_doubtful_counts_are_named(batch, picture_file, monkeypatch):
    picture_file("in/clear.png", photographed(NUCLEI))
    picture_file("in/blurred.png", photographed(NUCLEI, blur=5))
    batch("in", "--recipe", "objects")
    low, high = (
        json.loads(Path(f"segmented/{name}.json").read_text())["confidence"]
        for name in ("blurred", "clear")
    )
    monkeypatch.setattr("segment.state.DOUBTFUL", (low + high) / 2)
    for again in (["--force"], []):
        named, summary = batch("in", "--recipe", "objects", *again)
        assert named.endswith(f"blurred.png: the count is doubtful, with a confidence of {low:.2f}")
        assert "1 doubtful" in summary
