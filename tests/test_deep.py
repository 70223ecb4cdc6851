"""The deep recipe, on the real model."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import segment
from segment.cues.deep import TRAINED_MODEL
from segment.models.dino import load_model
from segment.models.network import WEIGHTS_FOLDER
from tests.pictures import (
    DISC,
    RED_ON_BLUE,
    ROOT,
    agreement,
    assert_connected_regions,
    discs,
    same_regions,
    sample,
)

torch = pytest.importorskip("torch", reason='needs the extra "deep"')
transformers = pytest.importorskip("transformers", reason='needs the extra "deep"')


def with_model(model):
    return segment.RECIPES["deep"].with_cues(segment.Deep(model=model))


@pytest.mark.parametrize("name", ["chelsea", "coins", "coffee"])
@pytest.mark.parametrize("shrink", [1, 3])
def test_pictures_of_any_size_get_their_main_regions(name, shrink):
    result = segment.ncut(sample(name, shrink), recipe="deep")
    assert_connected_regions(result.labels, result.n_segments)
    assert 2 <= result.n_segments <= 30


def test_borders_are_sharper_than_patches_and_strokes_work():
    truth = discs(300, 50)
    result = segment.ncut((truth > 0) * 150, 3, recipe="deep")
    assert same_regions(result.labels, truth)
    strokes = np.zeros_like(truth)
    strokes[150, [5, 80, 220]] = [1, 2, 1]
    assert same_regions(result.recut(scribbles=strokes).labels, truth == 1)


def test_a_joint_cut_matches_things_across_images():
    cat, cup = sample("chelsea", 2), sample("coffee", 2)
    results = segment.ncut_joint([cat, cup, cat[:, ::-1]], 2, recipe="deep")
    first, other, mirrored = (np.bincount(result.labels.ravel()).argmax() for result in results)
    assert first == mirrored != other


def test_a_copy_in_a_folder_is_trained_and_another_model_is_not(tmp_path):
    load_model(TRAINED_MODEL).save_pretrained(tmp_path / "copy")
    image = segment.read_image(discs())
    assert isinstance(segment.Deep(model=tmp_path / "copy").suited_to(image), segment.Deep)
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "other")
    result = segment.ncut(np.minimum(discs(), 1), 3, recipe=with_model(tmp_path / "other"))
    assert isinstance(result.recipe.graph.cues.suited_to(image), segment.Features)
    assert agreement(result.labels, discs()) > 0.95


def test_features_can_be_a_tensor():
    features = torch.tensor(np.eye(2)[None, :, None, :], dtype=torch.bfloat16, requires_grad=True)
    labels = segment.ncut(np.zeros((40, 80)), 2, features=features).labels
    assert agreement(labels, np.indices((40, 80))[1] >= 40) > 0.85


def test_a_missing_model_gives_one_line(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-m", "segment", ROOT / "images" / "coins.png", "--recipe", "deep"],
        cwd=tmp_path,
        env=os.environ | offline,
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert f"hf download {TRAINED_MODEL}" in run.stderr


def test_a_head_that_was_trained_without_the_contours_still_runs(tmp_path):
    newer = ("head.compare", "head.lift", "head.guide", "head.decode", "head.contour")
    with np.load(WEIGHTS_FOLDER / "deep.npz") as shipped:
        kept = [name for name in shipped if not name.startswith(newer) and ".deep " not in name]
        np.savez(tmp_path / "deep.npz", **{name: shipped[name] for name in kept})
    shutil.copy(WEIGHTS_FOLDER / "contour.npz", tmp_path)
    recipe = segment.RECIPES["deep"].with_cues(segment.Deep(tmp_path))
    assert same_regions(segment.ncut(RED_ON_BLUE, 2, recipe=recipe).labels, DISC)
