"""The deep recipe, on the real model."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import segment
from segment.models.hub import DEFAULT_MODEL, REVISIONS, read_model
from tests.pictures import (
    ROOT,
    agreement,
    assert_connected_regions,
    discs,
    same_regions,
    sample,
)

pytestmark = pytest.mark.usefixtures("dinov2")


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
    settings, weights = read_model(DEFAULT_MODEL)
    other = weights | {"embeddings.cls_token": -weights["embeddings.cls_token"]}
    for name, arrays, layers in (("copy", weights, 12), ("other", other, 2)):
        (tmp_path / name).mkdir()
        save_file(arrays, tmp_path / name / "model.safetensors")
        changed = settings | {"num_hidden_layers": layers}
        (tmp_path / name / "config.json").write_text(json.dumps(changed))
    image = segment.read_image(discs())
    assert isinstance(segment.Deep(model=tmp_path / "copy").suited_to(image), segment.Deep)
    result = segment.ncut(np.minimum(discs(), 1), 3, recipe=with_model(tmp_path / "other"))
    assert isinstance(result.recipe.graph.cues.suited_to(image), segment.Features)
    assert agreement(result.labels, discs()) > 0.95


def test_features_can_be_a_tensor():
    torch = pytest.importorskip("torch", reason='needs the extra "train"')
    features = torch.tensor(np.eye(2)[None, :, None, :], dtype=torch.bfloat16, requires_grad=True)
    labels = segment.ncut(np.zeros((40, 80)), 2, features=features).labels
    assert agreement(labels, np.indices((40, 80))[1] >= 40) > 0.85


@pytest.mark.parametrize("words", [["--recipe", "deep"], ["cutout"]])
def test_offline_a_missing_model_gives_one_line(words, tmp_path):
    with socket.socket() as closed:  # bound, but not listening
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        offline = {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        run = subprocess.run(
            [sys.executable, "-m", "segment", *words, ROOT / "images" / "coins.png"],
            cwd=tmp_path,
            env=os.environ | offline | {"NO_PROXY": "*"},
            capture_output=True,
            text=True,
        )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert f"hf download {DEFAULT_MODEL} --revision {REVISIONS[DEFAULT_MODEL]}" in run.stderr
