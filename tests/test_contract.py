"""One contract for every kind of result, in every kind of geometry."""

import csv
import json
import os
import shutil
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pycocotools.mask
import pytest
import rasterio
import rasterio.features
import rasterio.warp
import roifile
import tifffile

import segment
from segment.editing import edited
from segment.export import EXPORTS
from segment.image import windows
from segment.image.runs import Runs
from segment.learning.examples import Fit
from segment.learning.inputs import Channels, Scale
from segment.learning.model import ModelState
from segment.selection import Repaint
from segment.teaching.relabelling import relabelled
from tests.pictures import same_regions

KINDS = ["whole", "reopened", "joint", "tiled", "timed"]
KINDS += ["whole learned", "tiled learned", "timed learned"]
GEOMETRIES = ["plain", "calibrated", "map", "scanner"]
GRID = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
AFFINE = np.array([[0, -2, 0, 30], [2, 0, 0, -12], [0, 0, 3, 7], [0, 0, 0, 1.0]])
FRAMES, DEPTH = 3, 4

PICTURE = np.full((48, 72), 20, np.uint8)
PICTURE[6:22, 8:40], PICTURE[28:44, 10:30], PICTURE[10:40, 48:66] = 240, 170, 95

pytestmark = pytest.mark.filterwarnings("error::segment.SegmentWarning")


def write_image(geometry, is_timed):
    """The input's path, and the options to read it with."""
    if geometry == "scanner":
        values = np.broadcast_to(PICTURE, (*[FRAMES] * is_timed, DEPTH, *PICTURE.shape))
        nibabel.save(nibabel.Nifti1Image(values.T, AFFINE), "a.nii")
        return "a.nii", {}
    if geometry == "calibrated":
        metadata = {"axes": "T" * is_timed + "YX", "unit": "um", "finterval": 2.5}
        values = np.stack([PICTURE] * FRAMES) if is_timed else PICTURE
        tifffile.imwrite("a.tif", values, imagej=True, resolution=(2, 2), metadata=metadata)
        return "a.tif", {}
    suffix = "tif" if geometry == "map" else "png"
    paths = [f"a/{frame}.{suffix}" for frame in range(FRAMES)] if is_timed else [f"a.{suffix}"]
    for path in paths:
        Path(path).parent.mkdir(exist_ok=True)
        if geometry == "plain":
            PIL.Image.fromarray(PICTURE).save(path)
            continue
        with rasterio.open(path, "w", "GTiff", 72, 48, 1, "EPSG:32633", GRID, "uint8") as file:
            file.write(PICTURE, 1)
    return ("a", {"frames": True}) if is_timed else (paths[0], {})


def model_of(axes):
    """A model whose classes are the picture's shades, for `by_shade` to give."""
    classes = {20: "ground", 95: "95", 170: "170", 240: "240"}
    return segment.Model(
        ModelState(Channels(1, False), Scale((1,) * axes, None), classes, Fit({}, {}))
    )


def by_shade(source, fit, graph, cache, window):
    """Stands in for the classifier, which is not exact to the pixel."""
    return 1 + np.searchsorted(np.unique(PICTURE), source.read(window).pixels[..., 0]), 0.75


@pytest.fixture(params=KINDS)
def variant(request):
    return request.param


@pytest.fixture
def kind(variant):
    return variant.split()[0]


@pytest.fixture(params=GEOMETRIES)
def geometry(request):
    return request.param


@pytest.fixture
def result(variant, kind, geometry, scratch, monkeypatch):
    monkeypatch.setitem(windows.BLOCKS, 2, (32, 32))  # so that regions cross seams
    monkeypatch.setitem(windows.BLOCKS, 3, (2, 32, 32))
    monkeypatch.setattr("segment.image.mosaic.CELL", 32)
    monkeypatch.setattr("segment.teaching.regions.predict_classes", by_shade)
    path, options = write_image(geometry, kind == "timed")
    if kind == "joint":
        return segment.ncut_joint([path, path], 4, recipe="intensity")[0]
    recipe = "shi-malik" if kind == "reopened" and geometry != "scanner" else "intensity"
    if variant.endswith("learned"):
        options["model"] = model_of(2 + (geometry == "scanner"))
    else:
        options["n_segments"] = 4
    found = segment.ncut(path, recipe=recipe, tile=32 if kind == "tiled" else None, **options)
    return segment.load(found.save("first")[-1]) if kind == "reopened" else found


def label_at(result, row, column):
    return int(result.labels[..., row, column].flat[0])


def every_edit(result, kind):
    """The result after each edit in turn."""
    bright, middle, dim = (label_at(result, *at) for at in ((10, 20), (35, 20), (20, 55)))
    steps = [result.classify([bright, dim, *[middle] * (middle in result.classes)], "thing")]
    steps.append(steps[-1].merge(bright, middle))
    if kind != "tiled":
        steps.append(steps[-1].split(bright, **({"frame": 1} if kind == "timed" else {})))
        strokes = np.zeros(result.labels.shape, int)
        strokes[..., 45:47, 50:60] = 77
        steps.append(steps[-1].correct(strokes))
    steps.append(steps[-1].remove(dim))
    return steps


def test_edits_save_load_and_undo(result, kind, monkeypatch):
    assert type(result) is segment.Segmentation
    assert same_regions(result.labels, np.broadcast_to(PICTURE, result.labels.shape))
    steps = [result, *every_edit(result, kind)]
    assert [each.n_segments for each in steps] == [
        4,
        4,
        3,
        *([2] if kind == "tiled" else [4, 5, 4]),
    ]
    assert list(steps[-1].classes.values()) == [
        *["ground"] * bool(result.classes),
        *["thing"] * (1 if kind == "tiled" else 2),
    ]

    record = steps[-1].save("out")[-1]
    monkeypatch.setattr("segment.pipeline.solve", None)
    for current in (steps[-1], segment.load(record)):
        assert type(current) is segment.Segmentation
        for expected in steps[::-1]:
            assert np.array_equal(current.labels, expected.labels)
            assert current.classes == expected.classes
            assert current.confidence == expected.confidence
            current = current if expected is result else current.undo()
        with pytest.raises(segment.InputError, match="no edit"):
            current.undo()
    assert current.save()[-1] == record.absolute()
    assert np.array_equal(segment.load(record).labels, result.labels)
    assert np.array_equal(segment.load(record).overlay(), result.overlay())


def test_labels_keep_their_place(result, kind, geometry):
    paths = [path for path in result.save("out") if ".labels." in path.name]
    for path in paths:
        assert np.array_equal(segment.read_labels(path)[0], result.labels)
    if geometry == "scanner":
        labels = nibabel.load("out/a.labels.nii.gz")
        assert np.allclose(labels.affine, AFFINE)
        assert np.array_equal(labels.get_fdata().T, result.labels)
    elif geometry == "map":
        with rasterio.open("out/a.labels.tif") as file:
            assert (file.crs, file.transform) == ("EPSG:32633", GRID)
            assert np.array_equal(np.squeeze(file.read()), result.labels)
    elif geometry == "calibrated":
        labels = segment.read_image(paths[-1])
        assert (labels.spacing, labels.unit) == ((0.5, 0.5), "um")
        assert labels.interval == (2.5 if kind == "timed" else None)


def test_a_corrected_label_file_is_an_edit_that_can_be_undone(result):
    path = [path for path in result.save("out", export="csv") if ".labels." in path.name][-1]
    other = result.classify([1, 2], "").merge(1, 2)
    corrected = other.save("other")[0].with_name(path.name)
    (shutil.rmtree if path.is_dir() else os.remove)(path)
    corrected.rename(path)
    opened = segment.load("out/a.json")
    assert np.array_equal(opened.labels, other.labels)
    assert opened.save()[-1] == Path("out/a.json").absolute()
    with open("out/a.regions.csv") as file:
        assert {int(row["label"]) for row in csv.DictReader(file)} == {1, 3, 4}
    assert np.array_equal(segment.load("out/a.json").undo().labels, result.labels)


def test_every_export_holds_the_labels(result, kind, geometry):
    result = every_edit(result, kind)[-1]
    labels, is_timed, is_volume = result.labels, kind == "timed", geometry == "scanner"
    refused = {"boundaries"} if kind != "whole" and (kind != "reopened" or not is_volume) else set()
    refused |= {"cutouts", "coco", "geojson"} if is_volume else set()
    for name in refused:
        with pytest.raises(segment.InputError, match=f"no {name} export"):
            result.save("out", export=name)
    assert not Path("out").exists()
    result.save("out", export=sorted(set(EXPORTS) - refused))
    frames, ids = labels if is_timed else labels[None], np.unique(labels)[1:].tolist()

    with open("out/a.regions.csv") as file:
        rows = list(csv.DictReader(file))
    assert [(int(row.get("frame", 0)), int(row["label"]), int(row["area"])) for row in rows] == [
        (index, label, np.count_nonzero(frame == label))
        for index, frame in enumerate(frames)
        for label in np.unique(frame)[1:]
    ]
    assert [row["class"] for row in rows] == result.regions()["class"].tolist()
    assert ("area_um2" in rows[0]) == (geometry == "calibrated")

    masks = sorted(Path("out/a.masks").iterdir())
    assert [int(path.stem) for path in masks] == ids
    for path in masks:
        assert np.array_equal(segment.read_labels(path)[0] > 0, labels == int(path.stem))

    drawn = np.zeros((len(frames), DEPTH if is_volume else 1, *PICTURE.shape), int)
    with zipfile.ZipFile("out/a.rois.zip") as archive:
        rois = [roifile.ImagejRoi.frombytes(archive.read(name)) for name in archive.namelist()]
    for roi in rois:
        frame = (roi.t_position or roi.position) - 1 if is_timed else 0
        depth = (roi.z_position or roi.position) - 1 if is_volume else 0
        inside = np.zeros(PICTURE.shape, bool)
        for ring in roi.coordinates(multi=True):
            shape = {"type": "Polygon", "coordinates": [[*ring.tolist(), ring[0].tolist()]]}
            inside ^= rasterio.features.rasterize([shape], PICTURE.shape) > 0
        drawn[frame, depth][inside] = int(roi.name.split("-")[0])
    assert np.array_equal(drawn.reshape(labels.shape), labels)
    if is_volume:
        return

    for path in Path("out/a.cutouts").iterdir():
        layer = tifffile.imread(path) if path.suffix == ".tif" else np.array(PIL.Image.open(path))
        assert np.array_equal(layer[..., 3] > 0, labels == int(path.stem))
        assert np.array_equal(layer[..., 0], PICTURE * (labels == int(path.stem)))

    drawn, coco = np.zeros_like(frames), json.loads(Path("out/a.coco.json").read_text())
    for each in coco["annotations"]:
        encoded = pycocotools.mask.frPyObjects(each["segmentation"], *PICTURE.shape)
        drawn[each["image_id"] - 1][pycocotools.mask.decode(encoded) > 0] = each["label"]
        assert each["bbox"] == pycocotools.mask.toBbox(encoded).tolist()
    assert np.array_equal(drawn, frames)

    drawn = np.zeros_like(frames)
    for each in json.loads(Path("out/a.regions.geojson").read_text())["features"]:
        shape, grid = each["geometry"], rasterio.Affine.identity()
        if geometry == "map":
            shape, grid = rasterio.warp.transform_geom("EPSG:4326", "EPSG:32633", shape), GRID
        inside = rasterio.features.rasterize([shape], PICTURE.shape, transform=grid) > 0
        drawn[each["properties"].get("frame", 0)][inside] = each["properties"]["label"]
    assert np.array_equal(drawn, frames)


@pytest.mark.parametrize("geometry", ["plain"])
def test_each_member_works_or_is_refused_with_advice(result, kind):
    strokes = np.zeros(PICTURE.shape, int)
    strokes[2, 2], strokes[10, 20] = 1, 2
    uses = {
        "graph": lambda: result.graph.n_nodes and result.spectrum.values.size and result.nodes.size,
        "image": lambda: result.image.shape,
        "boundaries": lambda: result.boundaries().max(),
        "cutout": lambda: result.cutout().mask.any(),
        "frame": lambda: result.frame(1).n_segments == 4,
        "recut": lambda: result.recut(2).n_segments == 2,
        "level": lambda: result.recut(level=1).n_segments == 1,
        "scribbles": lambda: result.recut(scribbles=strokes).n_segments == 2,
        "split": lambda: result.split(1, **({"frame": 0} if kind == "timed" else {})).n_segments,
        "explore": lambda: result.explore().result.n_segments,
        "facts": lambda: (
            (result.classes or result.ncut_value >= 0) and result.record() and result._repr_png_()
        ),
    }
    refused = {
        "whole": {"frame"},
        "reopened": {"frame", "boundaries", "level"},
        "joint": {"frame", "boundaries", "level", "scribbles"},
        "tiled": {"frame", "graph", "boundaries", "cutout", "scribbles", "split", "explore"},
        "timed": {"graph", "image", "boundaries", "cutout"},
    }[kind]
    for name, use in uses.items():
        if name in refused:
            with pytest.raises(segment.InputError, match=r"^an? [^;]+; (?!.*--)"):
                use()
        else:
            assert use(), name


@pytest.mark.parametrize("geometry", ["plain"])
def test_a_data_set_takes_each_kind(result, kind, command):
    result.save("out")
    assert command("export", "out", "--as", "yolo", "-o", "set")[:2] == (0, [])
    texts = [path.read_text() for path in Path("set/labels").rglob("*.txt")]
    assert [text.count("\n") for text in texts] == [4] * (FRAMES if kind == "timed" else 1)
    assert len(list(Path("set/images").rglob("*.png"))) == len(texts)


@pytest.mark.parametrize("geometry", ["plain", "map", "scanner"])
def test_class_masks_keep_their_numbers_and_place(result, variant, geometry, command):
    if variant.endswith("learned"):
        expected = np.broadcast_to(PICTURE, result.labels.shape)
    else:
        result = result.classify(2, "thing")
        expected = result.labels if variant == "joint" else result.labels == 2
    result.save("out")
    assert np.array_equal(result.class_map(), expected)
    assert command("export", "out", "--as", "masks", "-o", "set")[:2] == (0, [])
    (path,) = Path("set").glob("a.*")
    assert np.array_equal(segment.read_labels(path)[0], expected)
    if geometry == "scanner":
        assert np.allclose(nibabel.load(path).affine, AFFINE)
    elif geometry == "map":
        with rasterio.open(path) as file:
            assert (file.crs, file.transform) == ("EPSG:32633", GRID)


@pytest.mark.parametrize("geometry", ["plain"])
def test_a_model_replaces_all_but_a_persons_work(result):
    dim = label_at(result, 20, 55)
    work = result.classify(dim, "mine").remove(label_at(result, 35, 20))
    found = segment.Segmentation(relabelled(work._state, model_of(2)._state))
    expected = np.select([PICTURE == 95, PICTURE == 170], [1, 0], PICTURE.astype(int))
    for each in (found, segment.load(found.save("out")[-1])):
        assert np.array_equal(each.class_map(), np.broadcast_to(expected, result.labels.shape))
        assert each.classes[label_at(each, 20, 55)] == "mine"


@pytest.mark.parametrize("geometry", ["plain", "scanner"])
def test_the_highest_label_is_like_any_other(result, kind, geometry, command):
    path = next(path for path in result.save("out") if ".labels." in path.name)
    top = 2**31 - 1
    if kind == "tiled":
        labels = np.where(result.labels == 2, top, result.labels)
        state = result._state
        patch = Runs.of(np.where(labels == top, top, -1))
        result = segment.Segmentation(edited(state, Repaint(patch)))
    else:
        result = result.correct((result.labels == 2) * top)
        result = result.split(1, **({"frame": 0} if kind == "timed" else {}))
    exports = ["csv", "masks", "rois", *["coco", "geojson"] * (geometry == "plain")]
    written = result.classify(top, "last").save("out", export=exports)
    opened = segment.load(written[-1])
    assert np.array_equal(opened.labels, result.labels) and opened.classes == result.classes | {
        top: "last"
    }
    assert np.array_equal(segment.read_labels(written[0])[0], result.labels)
    assert opened.labels.max() == top == opened.regions()["label"].max()
    assert opened.overlay("mean").ndim == 3 and opened.remove(top).labels.max() < 9
    assert command("score", written[0], written[0])[:2] == (0, [])
    assert path.exists() == (path == written[0])


def test_a_refusal_is_worded_for_its_caller(command):
    path, _ = write_image("calibrated", is_timed=True)
    assert command(path, "--joint", "-k", "2")[1][0].endswith("choose a frame with --time")
    with pytest.raises(segment.InputError, match=r"time=.*\.frame\(index\)"):
        segment.ncut_joint([path, path])


def test_frames_on_different_grids_are_refused(scratch):
    write_image("map", is_timed=True)
    with rasterio.open("a/2.tif", "r+") as file:
        file.transform = rasterio.Affine(30, 0, 700_000, 0, -30, 4_000_000)
    with pytest.raises(segment.InputError, match="different grids"):
        segment.ncut("a", frames=True)
