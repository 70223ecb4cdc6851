import json
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import segment
from segment import pipeline, tags
from tests.pictures import RECIPES, ROOT, bands, quadrants, same_regions, sample

SMALL = sample("coffee", 4)
FORMATS = ROOT / "tests" / "formats"

pytestmark = pytest.mark.filterwarnings("error::segment.SegmentWarning")


@pytest.fixture
def no_solving(monkeypatch):
    return lambda: monkeypatch.setattr(pipeline, "solve", None)


def strokes_of(*marks):
    strokes = np.zeros(SMALL.shape[:2], int)
    for row, name in marks:
        strokes[row : row + 2, 50:90] = name
    return strokes


@pytest.mark.parametrize("recipe", [*RECIPES, segment.RECIPES["photo"].alike()], ids=str)
@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("scribbled", [False, True])
def test_a_result_reopens_with_mask_strokes_and_edits(
    recipe, from_file, scribbled, picture_file, tmp_path
):
    mask = np.indices(SMALL.shape[:2]).sum(axis=0) > 30
    options = (
        {"scribbles": strokes_of((10, 1), (40, 300), (90, 2))} if scribbled else {"n_segments": 5}
    )
    image = picture_file("a.png", SMALL) if from_file else SMALL
    result = segment.ncut(image, recipe=recipe, mask=mask, **options)
    edited = result.split(1).merge(2, 1).correct(strokes_of((60, 7)))
    opened = segment.load(edited.save(tmp_path / "out")[-1])
    assert np.array_equal(opened.labels, edited.labels)
    assert np.array_equal(opened.image.mask, mask)
    assert np.array_equal(opened.overlay(), edited.overlay())
    assert (opened.recipe, opened.n_segments) == (edited.recipe, edited.n_segments)
    assert np.array_equal(opened.undo().undo().undo().labels, result.labels)
    assert np.array_equal(opened.split(2).labels, edited.split(2).labels)


def test_a_merging_recipe_recuts_with_no_new_solve(picture_file, tmp_path, no_solving):
    result = segment.ncut(picture_file("a.png", SMALL), 3)
    written = result.save(tmp_path)
    no_solving()
    opened = segment.load(written[0])
    for options in (
        {},
        {"n_segments": 40},
        {"level": 0.2},
        {"scribbles": strokes_of((9, 1), (40, 2))},
    ):
        assert np.array_equal(opened.recut(**options).labels, result.recut(**options).labels)
    assert np.array_equal(opened.boundaries(), result.boundaries())
    assert opened.ncut_value == result.ncut_value
    with np.load(tmp_path / "a.state.npz", allow_pickle=False) as arrays:
        assert all(array.dtype.kind in "biuf" for array in arrays.values())


def test_a_straight_cut_opens_merges_and_saves_with_no_new_solve(tmp_path, no_solving):
    record = segment.ncut(quadrants(), 4, recipe="shi-malik").save(tmp_path)[-1]
    no_solving()
    assert segment.load(record).merge(1, 2).save()[-1] == record
    assert segment.load(record).n_segments == 3


def test_a_joint_cut_reopens(tmp_path):
    result = segment.ncut_joint([bands() * 100, quadrants() * 70], 4)[0]
    opened = segment.load(result.save(tmp_path)[-1])
    assert np.array_equal(opened.overlay(), result.overlay())
    assert opened.n_segments == 4
    with pytest.raises(segment.InputError, match="ncut_joint"):
        opened.recut(2)


def test_features_and_reading_options_are_kept(tmp_path):
    np.save(tmp_path / "a.npy", np.moveaxis(SMALL, -1, 0))
    result = segment.ncut(
        tmp_path / "a.npy", 3, channel_axis=0, features=SMALL[::9, ::9], spacing=(2, 1)
    )
    opened = segment.load(result.save(tmp_path)[-1])
    assert np.array_equal(opened.recut(600).labels, result.recut(600).labels)


def test_a_moved_folder_opens_and_names_no_absolute_path(picture_file, tmp_path):
    shutil.copytree(ROOT / "segment/models/weights", tmp_path / "before/weights")
    recipe = segment.RECIPES["photo"].with_cues(segment.Photo(tmp_path / "before/weights"))
    result = segment.ncut(picture_file("before/a.png", SMALL), 3, recipe=recipe)
    written = result.save(tmp_path / "before/out")
    with np.load(written[-2]) as arrays:
        stored = [written[-1].read_bytes(), *(array.tobytes() for array in arrays.values())]
    assert not any(tmp_path.name.encode() in content for content in stored)
    (tmp_path / "before").rename(tmp_path / "after")
    opened = segment.load(tmp_path / "after/out/a.json")
    assert opened.recipe.graph.cues.folder == tmp_path / "after/weights"
    assert np.array_equal(opened.overlay(), result.overlay())


def test_a_source_in_the_home_folder_does_not_name_its_user(picture_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    record = segment.ncut(picture_file("alice/a.png"), 4).save(tmp_path / "out")[-1]
    assert json.loads(record.read_text())["source_from_here"] == "~/a.png"
    assert segment.load(record).image.shape == (64, 64)


@pytest.mark.parametrize("fault", ["has changed", "no such file"])
def test_labels_open_without_their_source(fault, picture_file, tmp_path):
    result = segment.ncut(path := picture_file("a.png", SMALL), 4)
    record = result.save(tmp_path / "out")[-1]
    path.rename(tmp_path / "moved.png")
    if fault == "has changed":
        picture_file("a.png", SMALL[::-1])
    with pytest.warns(segment.SegmentWarning, match=f"a.png.*{fault}"):
        opened = segment.load(record)
    assert np.array_equal(opened.labels, result.labels)
    assert opened.recut(9).merge(1, 2).overlay().shape == SMALL.shape
    with pytest.raises(segment.InputError, match=fault):
        opened.recut(700)
    assert np.array_equal(segment.load(record, tmp_path / "moved.png").overlay(), result.overlay())


def test_new_metadata_is_no_change_of_the_source(picture_file, tmp_path):
    record = segment.ncut(picture_file("a.png"), 4).save(tmp_path)[-1]
    picture_file("a.png", dpi=(300, 300))
    assert segment.load(record).image.shape == (64, 64)


def test_a_label_file_corrected_elsewhere_is_an_edit(picture_file, tmp_path):
    result = segment.ncut(picture_file("a.png", SMALL), 4)
    written = result.save(tmp_path)
    labels = result.labels.astype(np.uint8)
    labels[10:50, 20:60] = 9
    PIL.Image.fromarray(labels).save(written[0])
    opened = segment.load(written[-1])
    assert np.array_equal(opened.labels, labels)
    assert opened.split(9).n_segments == opened.n_segments + 1
    assert np.array_equal(opened.undo().labels, result.labels)


@pytest.mark.parametrize("part", ["json", "state.npz"])
def test_labels_and_edits_outlive_one_damaged_file(part, tmp_path):
    result = segment.ncut(quadrants(), 4).merge(1, 2)
    result.save(tmp_path, "a")
    path = tmp_path / f"a.{part}"
    path.write_bytes(path.read_bytes()[:300])
    with pytest.warns(segment.SegmentWarning) as said:
        assert np.array_equal(segment.load(tmp_path / "a.json").labels, result.labels)
    assert "damaged" in str(said[0].message)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        ('{"shapes": []}', "not a result"),
        ('{"software": "ncut-segment", "format": 99}', "later release"),
    ],
)
def test_what_is_no_result_is_named(content, cause, tmp_path):
    if content:
        (tmp_path / "a.json").write_text(content)
    with pytest.raises(segment.InputError, match=cause):
        segment.load(tmp_path / "a.json")


@pytest.mark.parametrize("number", sorted(path.name for path in FORMATS.iterdir()))
def test_every_format_still_opens(number, tmp_path):
    folder = shutil.copytree(FORMATS / number, tmp_path / "moved") / "segmented"
    opened = segment.load(folder / "quadrants.json")
    assert np.array_equal(opened.labels, segment.read_labels(folder / "quadrants.labels.png")[0])
    assert same_regions(opened.labels, quadrants(16))
    assert same_regions(opened.merge(1, 2).split(1).labels, quadrants(16))
    assert (opened.recipe.name, opened.recut(2).n_segments) == ("photo", 2)


def stored(number, tmp_path):
    """A copy of a format's samples, with the times that a checkout does not keep."""
    folder = shutil.copytree(FORMATS / str(number), tmp_path / "moved") / "segmented"
    for record in folder.glob("*.json"):
        record.touch()
    return folder


@pytest.mark.parametrize(
    ("number", "name"),
    [
        (path.parts[-3], path.name)
        for path in sorted(FORMATS.glob("*/segmented/*.json"))
        if path.name.count(".") == 1 and path.stem != "pending"
    ],
)
def test_every_sample_opens_with_its_labels_and_saves_in_place(number, name, tmp_path, no_solving):
    record = stored(number, tmp_path) / name
    if (number, name) != ("1", "quadrants.json"):  # whose boundaries need a hierarchy
        no_solving()
    expected = segment.read_labels(min(record.parent.glob(f"{record.stem}.labels.*")))[0]
    opened, files = segment.load(record), sorted(record.parent.glob(f"{record.stem}.*"))
    assert np.array_equal(opened.labels, expected)
    assert opened.remove(expected.max()).save()[-1] == record
    again = segment.load(record)
    assert np.array_equal(again.undo().labels, expected) and again.undo().classes == opened.classes
    assert all(path.exists() for path in files)


def test_format_1_keeps_volumes_masks_scribbles_and_joint_cuts(tmp_path):
    folder = stored(1, tmp_path)
    volume = segment.load(folder / "stack.json")
    assert (volume.image.spacing, volume.image.unit) == ((2, 1, 1), "um")
    assert same_regions(volume.merge(1, 2).split(1).labels, [quadrants(16)] * 2)
    masked = segment.load(folder / "masked.json").recut(2)
    assert not masked.labels[0].any() and masked.labels[1:].all()
    assert np.array_equal(segment.load(folder / "scribbled.json").labels, 5 + quadrants(16))
    assert same_regions(
        segment.load(folder / "joint.json").merge(1, 2).split(1).labels, quadrants(16)
    )


@pytest.mark.parametrize("number", [2, 3])
def test_stored_repaints_joint_cuts_and_pending_edits(number, tmp_path):
    folder = stored(number, tmp_path)
    repainted = segment.load(folder / "repainted.json")
    assert (repainted.labels[6:10, 6:10] == 9).all()
    assert same_regions(repainted.undo().labels, quadrants(16))
    assert repainted.undo().undo().n_segments == 3
    assert same_regions(segment.load(folder / "joint.json").undo().labels, quadrants(16))
    pending = segment.load(folder / "pending.json")
    assert (pending.n_segments, pending.classes) == (3, {1: "sky"})


def test_format_2_did_not_keep_what_undoing_in_frames_needs(tmp_path):
    with pytest.raises(segment.InputError, match="cannot be undone"):
        segment.load(stored(2, tmp_path) / "frames-repainted.json").undo()


@pytest.mark.parametrize("name", ["tiles", "frames"])
def test_format_3_undoes_saved_edits_of_tiles_and_frames(name, tmp_path, no_solving):
    no_solving()
    opened = segment.load(stored(3, tmp_path) / f"{name}.json")
    assert (opened.n_segments, opened.undo().undo().n_segments) == (5, 6)


@pytest.mark.parametrize("number", [2, 3])
def test_a_stored_cutout_and_data_set_are_still_ours(number, command, tmp_path):
    folder = stored(number, tmp_path)
    cut = segment.load(folder / "quadrants.json").cutout(inside=[(12, 12)])
    assert cut.save(folder) == [folder / "quadrants.cutout.png"]
    (folder.parent / "quadrants.png").unlink()
    assert (
        command("export", folder / "quadrants.json", "--as", "coco", "-o", "moved/dataset")[0] == 0
    )
    left = [path.name for path in Path("moved/dataset").rglob("[!.]*.*")]
    assert sorted(left) == ["annotations.json", "quadrants.png"]


def test_a_recipe_that_an_earlier_release_wrote_is_read():
    plain = json.loads((FORMATS / "2/segmented/objects.json").read_text())["settings"]["recipe"]
    assert segment.Recipe.from_dict(plain | {"is_default": True}).name == "objects"


def test_stored_tags_stand_for_the_same_fields_as_ever():
    """Renaming a field means changing this test, and not the table."""
    for tag, (kind, keys) in tags.TAGS.items():
        assert [each.name for each in fields(kind)] == keys.split(), tag


def test_format_2_keeps_mask_strokes_and_edits(tmp_path, no_solving):
    folder = shutil.copytree(FORMATS / "2", tmp_path / "moved") / "segmented"
    no_solving()
    opened = segment.load(folder / "edited.json")
    assert np.array_equal(opened.labels, segment.read_labels(folder / "edited.labels.png")[0])
    first = opened.undo().undo().undo().labels
    assert np.array_equal(first[1:], np.array([5, 6, 7, 8])[quadrants(16)][1:])
    assert not first[0].any()
    assert segment.load(folder / "volume.json").image.spacing == (2, 1, 1)


@pytest.mark.parametrize("name", ["objects", "tiles", "frames"])
def test_format_2_keeps_objects_and_their_classes(name, tmp_path, no_solving):
    folder = shutil.copytree(FORMATS / "2", tmp_path / "moved") / "segmented"
    no_solving()
    opened = segment.load(folder / f"{name}.json")
    assert opened.classes == {1: "cell", 3: "cell"}
    assert np.unique(opened.labels).tolist() == [0, 1, 3, 4, 5, 6]
    assert np.allclose(opened.regions()["area"], np.pi * 10**2, rtol=0.1)
    assert opened.labels.shape == (3, 64, 96)[name != "frames" :]


def test_format_2_keeps_the_explorers_slider_and_clicks(tmp_path):
    folder = shutil.copytree(FORMATS / "2", tmp_path / "moved") / "segmented"
    opened = segment.load(folder / "explored.json")
    assert (opened.n_segments, opened.undo().undo().n_segments) == (2, 4)
    assert opened.cutout().mask[[2, 12], [2, 12]].tolist() == [True, False]


@pytest.mark.parametrize("edited", [False, True])
def test_the_command_replaces_format_1_unless_it_was_changed(edited, command, tmp_path):
    shutil.copytree(FORMATS / "1", tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
    table = Path("segmented/quadrants.regions.csv")
    if edited:
        table.write_text(table.read_text() + "checked\n")
    assert command("quadrants.png", "-k", 2)[0] == 0
    assert table.exists() == edited
    assert segment.load("segmented/quadrants.json").n_segments == (4 if edited else 2)
