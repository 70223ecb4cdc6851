import numpy as np
import PIL.Image
import pytest
from scipy.io import savemat

import segment
from segment.cues.contour import contours, network_input
from segment.cues.deep import head

torch = pytest.importorskip("torch", reason='needs the extra "train"')


def test_numpy_runs_the_networks_as_pytorch_does(rng):
    from training.contours import ContourNetwork
    from training.fitting import export
    from training.head import Head

    def run(network, values):
        batch = torch.from_numpy(values).permute(2, 0, 1)[None]
        network.train()(batch)  # moves the normalisation off its starting values
        with torch.no_grad():
            logits, vectors = network.eval()(batch)
        return logits[0].sigmoid().numpy(), vectors[0].permute(1, 2, 0).numpy()

    torch.manual_seed(0)
    lab, network = rng.uniform(0, 80, (48, 64, 3)).astype(np.float32), ContourNetwork()
    for expected, found in zip(
        run(network, network_input(lab)), contours(lab, export(network)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4)

    tokens, network = rng.normal(size=(5, 6, 3, 4)).astype(np.float32), Head(12)
    outline, objects = run(network, tokens.reshape(5, 6, 12))
    weights = {f"head.{name}": value for name, value in export(network).items()}
    maps = head(
        tokens, weights | {"head.tokens.weight": np.eye(12), "head.tokens.bias": np.zeros(12)}
    )
    np.testing.assert_allclose(maps["outline"][..., 0], outline, atol=1e-4)
    np.testing.assert_allclose(maps["objects"], objects, atol=1e-4)


def test_the_training_command_is_seeded_and_its_weights_load(tmp_path, rng):
    from training.__main__ import main
    from training.examples import drawing

    example = drawing(rng, 321, 330)
    for kind in ("images", "groundTruth"):
        (tmp_path / kind / "train").mkdir(parents=True)
    PIL.Image.fromarray(example.pixels).save(tmp_path / "images/train/1.jpg")
    savemat(
        tmp_path / "groundTruth/train/1.mat",
        {"groundTruth": np.array([[{"Segmentation": example.truths[0]}]])},
    )
    for name in "ab":
        main([str(tmp_path), "-o", str(tmp_path / name), "--effort", "0.001"])
    with np.load(tmp_path / "a/photo.npz") as first, np.load(tmp_path / "b/photo.npz") as second:
        assert all(np.array_equal(first[name], second[name]) for name in first)
    recipe = segment.RECIPES["photo"].with_cues(segment.Photo(tmp_path / "a"))
    assert (
        segment.ncut(example.pixels, 3, recipe=recipe).ncut_value
        != segment.ncut(example.pixels, 3).ncut_value
    )
