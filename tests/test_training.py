import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from scipy.io import savemat
from skimage.morphology import disk

import segment
from segment.cutout import matting
from segment.metrics.objects import object_accuracy
from segment.models import contour
from segment.models.contour import network_input
from segment.models.head import differences, head
from segment.models.network import WEIGHTS_FOLDER, load_weights
from segment.objects.maps import object_maps
from tests.pictures import field, photographed, quadrants, same_regions, sample

torch = pytest.importorskip("torch", reason='needs the extra "train"')


def test_numpy_runs_the_contour_network_as_pytorch_does(rng):
    from training.contours import ContourNetwork
    from training.fitting import export

    def run(network, values):
        batch = torch.from_numpy(values).permute(2, 0, 1)[None]
        network.train()(batch)  # moves the normalisation off its starting values
        with torch.no_grad():
            logits, vectors = network.eval()(batch)
        return logits[0].sigmoid().numpy(), vectors[0].permute(1, 2, 0).numpy()

    torch.manual_seed(0)
    lab, network = rng.uniform(0, 80, (48, 64, 3)).astype(np.float32), ContourNetwork()
    for expected, found in zip(
        run(network, network_input(lab)),
        contour.run(network_input(lab), export(network)),
        strict=True,
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def as_batch(values):
    return torch.from_numpy(values).permute(2, 0, 1)[None]


def test_numpy_runs_the_head_as_pytorch_does(rng):
    from training.fitting import export
    from training.head import Head

    tokens, guides = (
        rng.normal(0, 0.5, size).astype("f4") for size in ((5, 6, 3, 4), (10, 12, 28))
    )
    inputs = [as_batch(each) for each in (tokens.reshape(5, 6, 12), differences(tokens), guides)]
    network = Head(12, 75, 28)
    network.train()(*inputs)
    with torch.no_grad():
        outline, objects, sharp = (each[0].permute(1, 2, 0) for each in network.eval()(*inputs))
    weights = {f"head.{name}": value for name, value in export(network).items()}
    weights |= {"head.tokens.weight": np.eye(12), "head.tokens.bias": np.zeros(12)}
    maps = head(tokens, guides, weights)
    np.testing.assert_allclose(maps["outline"], outline.sigmoid(), atol=1e-4)
    np.testing.assert_allclose(maps["objects"], objects, atol=1e-4)
    np.testing.assert_allclose(maps["contour"], sharp.sigmoid(), atol=1e-4)


def test_numpy_runs_the_matting_network_as_pytorch_does(rng):
    from training.fitting import restore
    from training.matting.network import GUIDES, MattingNetwork

    inputs, network = rng.normal(0, 0.5, (32, 48, GUIDES)).astype("f4"), MattingNetwork()
    restore(network, weights := load_weights("matting"))
    with torch.no_grad():
        expected = network.eval()(as_batch(inputs))[0]
    np.testing.assert_allclose(matting.drawn(inputs, weights), expected, atol=0.02)


def test_numpy_weighs_clicks_as_pytorch_does():
    from training.clicks.network import ClickNetwork
    from training.fitting import export

    segmenter = segment.ncut(sample("coffee")[::3, ::3], recipe="photo")._state.solved.segmenter
    click_model, mass = segmenter.click_model, segmenter.coarse_graph.mass.astype("f4")
    evidence = click_model.node_features(
        segmenter.unaided, np.ones(len(mass)), np.array([3]), np.array([9])
    )
    network = ClickNetwork(evidence.shape[1])
    with torch.no_grad():
        expected = network(
            *(torch.tensor(each)[None] for each in (evidence, click_model.pools, mass))
        )
    weights = {f"plain.{name}": value for name, value in export(network).items()}
    np.testing.assert_allclose(click_model.odds(evidence, weights), expected[0], atol=1e-4)


def test_numpy_runs_the_objects_network_as_pytorch_does_and_tuning_starts_from_it(rng):
    from training.fitting import restore
    from training.objects.network import ObjectNetwork

    values, network = rng.normal(0, 0.3, (48, 64, 3)).astype(np.float32), ObjectNetwork()
    restore(network, segment.Objects().weights)
    with torch.no_grad():
        batch = torch.asinh(4 * torch.from_numpy(values)).permute(2, 0, 1)[None] / 2
        expected = network.eval()(batch)[0][0]
    maps = object_maps(values, segment.Objects().weights)
    np.testing.assert_allclose(maps.foreground, expected[0], atol=0.01)
    np.testing.assert_allclose(maps.depth, expected[2].sigmoid(), atol=0.01)


def train(*arguments):
    from training.__main__ import main

    main([str(argument) for argument in arguments])


def labelled_folder(folder, pairs):
    for name, (pixels, labels) in pairs.items():
        for kind, values in (("images", pixels), ("labels", labels.astype(np.uint16))):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(values).save(folder / kind / f"{name}.png")
    return folder


def test_photos_of_any_size_give_seeded_weights_only_where_asked(tmp_path, rng):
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


@pytest.mark.parametrize("model", ["clicks", "matting"])
def test_the_cut_outs_models_train_to_the_shipped_shapes(tmp_path, model):
    pixels = sample("coffee")[::3, ::3]
    labels = segment.ncut(pixels, 8, recipe="photo").labels
    data = labelled_folder(tmp_path / "data", {"a": (pixels, labels)})
    train(data, "-o", tmp_path, "--model", model, "--effort", 0.0005)
    found, shipped = load_weights(model, tmp_path), load_weights(model)
    assert {name: each.shape for name, each in found.items() if np.isfinite(each).all()} == {
        name: each.shape for name, each in shipped.items()
    }


def test_a_folder_laid_out_as_bsds_is_read(tmp_path, rng):
    from training.folders import paired, read_pair

    for kind in ("images", "groundTruth"):
        (tmp_path / kind / "train").mkdir(parents=True)
    PIL.Image.fromarray(np.uint8(80 * quadrants())).save(tmp_path / "images/train/1.jpg")
    people = np.array([[{"Segmentation": quadrants() + 1}, {"Segmentation": quadrants() // 2 + 1}]])
    savemat(tmp_path / "groundTruth/train/1.mat", {"groundTruth": people})
    (pair,) = paired(tmp_path, None).items()
    assert [each.max() for each in read_pair(*pair)[1]] == [4, 2]


def test_fine_tuning_learns_what_a_user_counts(tmp_path, command):
    """Here the objects are labelled with a wide rim that does not show."""

    def pair(seed):
        labels = field((128, 128), 22, seed)
        cores = ndimage.grey_erosion(labels, footprint=disk(4))
        return photographed(cores, seed=seed), labels

    data = labelled_folder(tmp_path / "data", {seed: pair(seed) for seed in range(3)})
    train(data, "-o", "tuned", "--model", "objects", "--effort", 0.07)
    pixels, truth = pair(9)
    PIL.Image.fromarray(pixels).save("new.png")
    assert command("new.png", "--recipe", "objects", "--model", "tuned")[0] == 0
    assert object_accuracy(segment.load("segmented/new.json").labels, truth) > 0.8
    assert object_accuracy(segment.ncut(pixels, recipe="objects").labels, truth) < 0.3


def test_small_masks_are_painted_over_large_ones_and_seams_close():
    from training.painting import Style, label_map

    masks = np.zeros((4, 90, 90), bool)
    masks[0, :, :44] = masks[1, :, 46:] = masks[2, 30:60, 10:30] = masks[3, 10:30, 60:80] = True
    labels = label_map(masks, np.array([0.9, 0.9, 0.9, 0.2]), np.ones(4), Style(0.5, 0.5, 0, 0))
    assert same_regions(labels, 2 * masks[2] + (np.arange(90) >= 45))
