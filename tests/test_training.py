import numpy as np
import PIL.Image
import pytest
from scipy.io import savemat

import segment
from segment.models.stored import WEIGHTS_FOLDER, load_model, load_weights
from tests.pictures import field, photographed, quadrants, same_regions, sample

torch = pytest.importorskip("torch", reason='needs the extra "train"')
torch.set_num_threads(1)  # its threads spin, and so crawl, while other tests share the cores


def train(*arguments):
    from training.__main__ import main

    main([str(argument) for argument in arguments])


def labelled_folder(folder, pairs):
    for name, (pixels, labels) in pairs.items():
        for kind, values in (("images", pixels), ("labels", labels.astype(np.uint16))):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(values).save(folder / kind / f"{name}.png")
    return folder


def assert_shaped_as_shipped(model, folder):
    found, shipped = load_weights(model, folder), load_weights(model)
    assert {name: each.shape for name, each in found.items() if np.isfinite(each).all()} == {
        name: each.shape for name, each in shipped.items()
    }


def test_photos_of_any_size_give_seeded_weights_only_where_asked(tmp_path, rng, dinov2):
    from training.examples import drawing

    drawings = {rows: drawing(rng, rows, columns) for rows, columns in ((20, 30), (60, 400))}
    pairs = {name: (each.pixels, each.truths[0]) for name, each in drawings.items()}
    data = labelled_folder(tmp_path / "data", pairs)
    shipped = {path: path.read_bytes() for path in WEIGHTS_FOLDER.iterdir()}
    with pytest.raises(SystemExit):
        train(data)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(data, "-o", tmp_path / name, "--effort", 0.0003, "--seed", seed)
    with np.load(tmp_path / "a/photo.npz") as first, np.load(tmp_path / "b/photo.npz") as second:
        assert all(np.array_equal(first[name], second[name]) for name in first)
    pixels = drawings[60].pixels
    recipe = segment.RECIPES["photo"].with_cues(segment.Photo(tmp_path / "a"))
    assert segment.ncut(pixels, 3, recipe=recipe).ncut_value != segment.ncut(pixels, 3).ncut_value

    train(data, "-o", tmp_path / "a", "--effort", 0.0003, "--model", "deep")
    recipe = segment.RECIPES["deep"].with_cues(segment.Deep(tmp_path / "a"))
    assert segment.ncut(pixels, 3, recipe=recipe).n_segments == 3
    (tmp_path / "c/contour.npz").replace(tmp_path / "a/contour.npz")
    with pytest.raises(segment.InputError, match="trained on another contour"):
        segment.ncut(pixels, 3, recipe=recipe)
    assert shipped == {path: path.read_bytes() for path in WEIGHTS_FOLDER.iterdir()}


def test_matting_trains_to_the_shipped_shapes(tmp_path):
    pixels = sample("coffee")[::3, ::3]
    labels = segment.ncut(pixels, 8, recipe="photo").labels
    data = labelled_folder(tmp_path / "data", {"a": (pixels, labels)})
    train(data, "-o", tmp_path, "--model", "matting", "--effort", 0.0005)
    assert_shaped_as_shipped("matting", tmp_path)


def test_a_folder_laid_out_as_bsds_is_read(tmp_path, rng):
    from training.folders import paired, read_pair

    for kind in ("images", "groundTruth"):
        (tmp_path / kind / "train").mkdir(parents=True)
    PIL.Image.fromarray(np.uint8(80 * quadrants())).save(tmp_path / "images/train/1.jpg")
    people = np.array([[{"Segmentation": quadrants() + 1}, {"Segmentation": quadrants() // 2 + 1}]])
    savemat(tmp_path / "groundTruth/train/1.mat", {"groundTruth": people})
    (pair,) = paired(tmp_path, None).items()
    assert [each.max() for each in read_pair(*pair)[1]] == [4, 2]


def test_the_objects_networks_train_to_the_shipped_shapes(tmp_path, monkeypatch):
    from training.objects import __main__, batches, run

    for module, name in ((run, "BATCH"), (run, "CALIBRATION_CROPS"), (batches, "ROUND")):
        monkeypatch.setattr(module, name, 16 if "CROPS" in name else 4)
    labels = field((96, 96), 20)
    data = labelled_folder(tmp_path / "data", {"a": (photographed(labels), labels)})
    for name, more in (("objects", ["--resume", str(WEIGHTS_FOLDER)]), ("survey", ["--survey"])):
        __main__.main([str(data), "-o", str(tmp_path), "--effort", "0", *more])
        assert_shaped_as_shipped(name, tmp_path)
    assert not load_model("object_maps", tmp_path).weights  # so it runs in 8 bits


def test_small_masks_are_painted_over_large_ones_and_seams_close():
    from training.painting import Style, label_map

    masks = np.zeros((4, 90, 90), bool)
    masks[0, :, :44] = masks[1, :, 46:] = masks[2, 30:60, 10:30] = masks[3, 10:30, 60:80] = True
    labels = label_map(masks, np.array([0.9, 0.9, 0.9, 0.2]), np.ones(4), Style(0.5, 0.5, 0, 0))
    assert same_regions(labels, 2 * masks[2] + (np.arange(90) >= 45))
