"""Nothing is lost and nothing goes stale: exports, corrections, data sets and failing disks."""

import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import segment
from segment._runtime.array_cache import ArrayCache, temporary_folder
from segment.labels.chunks import ChunkedLabels
from tests.pictures import field, photographed, quadrants
from tests.test_ownership import contents, posix, run_until

pytestmark = pytest.mark.usefixtures("scratch")


def labels_in(table="segmented/a.regions.csv"):
    with open(table) as file:
        return [int(row["label"]) for row in csv.DictReader(file)]


def repaint(path, change):
    labels = segment.read_labels(path)[0]
    PIL.Image.fromarray(change(labels).astype(np.uint8)).save(path)


@pytest.mark.parametrize("reload", [False, True])
def test_saving_an_edit_brings_the_exports_and_style_up_to_date(reload, picture_file):
    result = segment.ncut(picture_file("a.png"), 4)
    result.save(export=["csv", "masks"], style="outline")
    edited = (segment.load("segmented/a.json") if reload else result).merge(1, 2)
    edited.save(export="rois")
    assert labels_in() == [1, 3, 4] and len(os.listdir("segmented/a.masks")) == 3
    assert np.array_equal(PIL.Image.open("segmented/a.overlay.png"), edited.overlay("outline"))


def test_a_loaded_results_recut_keeps_its_exports(picture_file):
    segment.ncut(picture_file("a.png"), 4).save(export="csv")
    segment.load("segmented/a.json").recut(2).save()
    assert labels_in() == [1, 2]


def test_a_rerun_with_fewer_exports_deletes_none(command, picture_file):
    command(picture_file("a.png"), "--export", "csv")
    assert "up to date" in command("a.png")[2]
    assert command("a.png", "--export", "rois")[0] == 0
    assert labels_in() == [1, 2, 3, 4]


def test_without_the_image_an_edit_is_saved_beside_the_table(picture_file):
    segment.ncut(picture_file("a.png"), 4).save(export="csv")
    os.remove("a.png")
    with pytest.warns(segment.SegmentWarning, match="without the image"):
        assert segment.load("segmented/a.json").merge(1, 2).save()[-1].name == "a-2.json"
    assert labels_in() == [1, 2, 3, 4]


def test_exports_follow_each_correction_of_the_label_file_which_stays(command, picture_file):
    arguments = (picture_file("a.png"), "-k", 4, "--export", "csv")
    command(*arguments)
    for lowest in (2, 3):
        repaint("segmented/a.labels.png", lambda labels, at=lowest: labels * (labels >= at))
        theirs = Path("segmented/a.labels.png").read_bytes()
        assert command(*arguments)[:2] == (0, [])
        assert labels_in() == list(range(lowest, 5))
        assert Path("segmented/a.labels.png").read_bytes() == theirs
        assert "up to date" in command(*arguments)[2]
    with pytest.warns(segment.SegmentWarning, match="kept as"):
        segment.load("segmented/a.json").remove(3).save()
    assert labels_in() == [4]
    assert [path.read_bytes() for path in Path("segmented").glob("*.corrected")] == [theirs]
    assert segment.load("segmented/a.json").undo().undo().undo().n_segments == 4


@pytest.mark.parametrize("clashing", [False, True])
def test_corrections_to_both_label_files_count(clashing, recwarn):
    pixels = np.uint8(quadrants() * 80)
    tifffile.imwrite("a.tif", pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    result = segment.ncut("a.tif", 4)
    result.save()
    repaint("segmented/a.labels.png", lambda labels: np.where(labels <= 1 + clashing, 8, labels))
    os.utime("segmented/a.labels.png", (0, 0))
    repaint("segmented/a.labels.tif", lambda labels: np.where(labels == 2, 9, labels))
    assert np.array_equal(
        segment.load("segmented/a.json").labels, np.r_[0, 8, 9, 3, 4][result.labels]
    )
    assert any("same pixels" in str(each.message) for each in recwarn) == clashing


@pytest.mark.filterwarnings("error::segment.SegmentWarning")
def test_an_undone_edit_is_replaced_on_disk(picture_file):
    record = segment.ncut(picture_file("a.png"), 4).save()[-1]
    edited = segment.load(record).remove(1).remove(2)
    edited.save()
    edited.undo().undo().remove(3).save()
    assert np.unique(segment.load(record).labels).tolist() == [0, 1, 2, 4]


def test_a_split_object_keeps_its_class():
    result = segment.ncut(photographed(field((120, 160), 20)), recipe="objects")
    split = result.classify(3, "cell").split(3)
    assert segment.load(split.save()[-1]).classes == {3: "cell", result.n_segments + 1: "cell"}


@pytest.mark.parametrize("kind", ["coco", "yolo", "labelme"])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_data_set_keeps_pictures_whose_originals_are_gone(kind, name, command, picture_file):
    for gain, each in enumerate((name, "b.png"), 60):
        segment.ncut(picture_file(f"in/{each}", np.uint8(quadrants() * gain)), 4).save()
    arguments = ("export", "segmented", "--as", kind, "-o", "set")
    command(*arguments)
    before = contents("set")
    shutil.rmtree("in")
    assert command(*arguments)[0] == 0 and contents("set") == before
    for path in Path("segmented").glob("a.*"):
        path.unlink()
    assert "originals-gone" in command(*arguments)[1][-1]
    assert command(*arguments)[0] == 0
    ((path, content),) = ((p, c) for p, c in contents("set").items() if p.name == "a.png")
    assert path.parts[1] == "originals-gone" and content in before.values()


def test_an_export_that_lacks_an_image_fails_and_one_that_lacks_all_writes_nothing(
    command, picture_file
):
    for name in "ab":
        segment.ncut(picture_file(f"{name}.png"), 4).save()
    os.remove("a.png")
    status, errors, _ = command("export", "segmented", "--as", "yolo", "-o", "set")
    assert status == 1 and "a.json: its image is missing" in errors[-1]
    assert os.listdir("set/labels") == ["b.txt"]
    os.remove("b.png")
    assert command("export", "segmented", "--as", "yolo", "-o", "none")[0] == 1
    assert not contents("none")
    assert command("export", "segmented", "--as", "coco", "-o", "only.json")[0] == 0


@posix
@pytest.mark.parametrize("name", ["b\nc", "b\n", "b.k4\n"])
def test_a_name_with_a_newline_is_exported_and_scored(name, command, picture_file):
    command(picture_file(f"in/{name}.png"), "--export", "masks")
    assert command("export", "segmented", "--as", "coco", "-o", "set")[0] == 0
    assert os.listdir("set/images") == [f"{name}.png"]
    assert command("score", "segmented", "in")[:2] == (0, [])


@pytest.mark.parametrize("truth", ["a.png", "a_mask.tif", "a-gt.png"])
def test_an_image_is_scored_once_by_its_edited_result(truth, command, picture_file):
    picture_file(f"truth/{truth}", np.uint8(quadrants().clip(1)))
    command(picture_file("a.png"), "-k", 4)
    result = segment.load("segmented/a.json")
    result.merge(result.labels[0, 0], result.labels[0, -1]).save()
    command("a.png", "-k", 2)
    status, errors, out = command("score", "segmented", "truth", "--json")
    assert (status, errors) == (0, ["segment: a.json is used, of 2 results for its image"])
    assert (list(json.loads(out)["images"]), json.loads(out)["covering"]) == (["a.labels.png"], 1)


def test_true_labels_may_lie_beside_their_images(command, picture_file):
    picture_file("in/a_mask.png", np.uint8(quadrants()))
    command(picture_file("in/a.png", np.uint8(quadrants() // 2 * 99)), "-k", 2)
    assert json.loads(command("score", "segmented", "in", "--json")[2])["covering"] == 0.5


@pytest.mark.parametrize("part", ["regions.csv", "labels.png", "masks/3.png", "json"])
def test_a_file_that_cannot_be_moved_leaves_the_old_result_whole(
    part, command, picture_file, monkeypatch
):
    command(picture_file("a.png"), "-k", 4, "--export", "csv,masks")
    before, replace = contents(), os.replace

    def unless_open_elsewhere(source, target):
        if Path(source) == Path(f"segmented/a.{part}").absolute():
            raise PermissionError(errno.EACCES, "Used by another process", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", unless_open_elsewhere)
    status, (line,), _ = command("a.png", "-k", 2)
    assert status == 1 and f"a.{part}: used by another process" in line
    assert contents() == before


def test_an_image_on_another_drive_is_found(picture_file, monkeypatch):
    def relpath(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr(os.path, "relpath", relpath)
    monkeypatch.setenv("HOME", "/")
    assert segment.load(segment.ncut(picture_file("in/a.png")).save()[-1]).image.shape == (64, 64)


@posix
def test_every_file_is_synced_before_the_journal(monkeypatch):
    synced, at_commit, replace, fsync = set(), set(), os.replace, os.fsync

    def noting(source, target):
        if Path(target).name == "journal":
            at_commit.update(synced)
        replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino) or fsync(file))
    monkeypatch.setattr(os, "replace", noting)
    written = segment.ncut(quadrants(), 4).save(export=["masks", "csv"])
    assert {path.stat().st_ino for path in written} <= at_commit


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "arguments",
    [
        ("export", "segmented", "--as", "yolo", "-o", "set"),
        ("cutout", "a.png", "--recipe", "photo", "-o", "set"),
    ],
)
def test_the_next_run_clears_what_a_kill_at_any_step_left(arguments, command, picture_file):
    command(picture_file("a.png", np.uint8(quadrants(16) * 80)))
    status, notes, _ = command(*arguments)
    expected = contents("set")
    assert status == 0 and all("doubtful" in note for note in notes)
    for step in range(1, 99):
        ended = run_until(step, command, *arguments)
        assert command(*arguments)[:2] == (0, notes) and contents("set") == expected
        if ended:
            break
    assert ended and step > 5


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_runs_temporary_folder_is_cleared_and_a_living_ones_is_not():
    with temporary_folder(Path()) as living:
        if not (child := os.fork()):
            with temporary_folder(Path()):
                os._exit(9)
        os.waitpid(child, 0)
        assert len(os.listdir()) == 2
        with temporary_folder(Path()) as own:
            assert sorted(os.listdir()) == sorted([living.name, own.name])


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize(
    "arguments",
    [
        ("a.png", "-k", 2),
        ("a.png", "--tile", 32),
        ("cutout", "a.png", "--recipe", "photo"),
        ("export", "segmented", "--as", "coco", "-o", "set"),
    ],
)
def test_a_full_or_read_only_disk_gets_one_line(
    code, arguments, command, picture_file, monkeypatch
):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    command(picture_file("a.png"))
    before = contents()
    monkeypatch.setattr(os, "fsync" if code == errno.ENOSPC else "mkdir", refuse)
    status, errors, _ = command(*arguments)
    assert status == 1 and os.strerror(code).lower() in errors[-1] and len(errors) == 1
    assert before.items() <= contents().items()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_to_a_full_disk_gets_one_line(picture_file):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "segment", "score", *[picture_file("a.png")] * 2]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "segment: cannot write: no space left on device\n")


def test_edits_of_tiles_read_no_labels_and_replay_none(monkeypatch):
    result = segment.ncut(photographed(field((200, 300), 16)), recipe="objects", tile=100)
    labels, merges, merged = result.labels, [], ChunkedLabels.merged
    with monkeypatch.context() as patch:
        patch.setattr(ArrayCache, "get", None)
        patch.setattr(ChunkedLabels, "merged", lambda *given: merges.append(1) or merged(*given))
        for label in range(1, 41):
            result = result.remove(label)
        assert len(merges) == 40 and result.undo().n_segments == result.n_segments + 1
    assert len(merges) == 40 and np.array_equal(result.labels, labels * (labels > 40))
