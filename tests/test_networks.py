"""The ONNX graphs against PyTorch and transformers, and how the runtime behaves in a program."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import segment
from segment.image.lab import to_lab
from segment.models import attention, dino, runtime
from segment.models.contour import network_input
from segment.models.hub import DEFAULT_MODEL
from segment.models.runtime import run
from segment.models.stored import (
    GRAPHS_FOLDER,
    QUANTIZED,
    WEIGHTS_FOLDER,
    load_float_model,
    load_model,
    load_weights,
    with_weights,
)
from segment.models.u_net import padded, predict_maps
from tests.pictures import DISC, RED_ON_BLUE, ROOT, same_regions, sample

GRAPHS = sorted(path.stem for path in GRAPHS_FOLDER.iterdir())


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason='needs the extra "train"')


@pytest.mark.parametrize("name", [name for name in GRAPHS if "int8" not in name])
def test_a_shipped_graph_computes_what_its_definition_does(name, torch):
    from training.export import DEFINITIONS, stored_weights

    assert sorted(DEFINITIONS) == GRAPHS
    torch.manual_seed(0)
    definition = DEFINITIONS[name]
    network = definition.network().eval()
    for key, statistic in network.named_buffers():
        if "running" in key:
            statistic.uniform_(0.5, 1.5)
    # Twice the sides that were traced.
    inputs = [torch.randn([max(side, -2 * side) for side in shape]) for shape in definition.shapes]
    with torch.no_grad():
        expected = getattr(network, definition.method)(*inputs)
    found = run(with_weights(name, stored_weights(network)), *(each.numpy() for each in inputs))
    for ours, theirs in zip(found, expected if len(found) > 1 else [expected], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=1e-4)


def features_by_transformers(model, picture):
    import torch

    with torch.no_grad():
        batch = torch.from_numpy(picture).permute(2, 0, 1)[None]
        states = model.eval()(batch, output_hidden_states=True).hidden_states
        patches = picture.size // (3 * 14**2)
        step = len(states) // 3
        layers = [model.layernorm(each[0, -patches:]) for each in states[step::step]]
        return torch.nn.functional.normalize(torch.stack(layers, 1), dim=-1).numpy()


@pytest.mark.parametrize("kind", ["plain", "registers", "swiglu", "bfloat16 shards", "classifier"])
def test_any_dinov2_gives_the_features_that_transformers_does(kind, torch, tmp_path, rng):
    import transformers

    torch.manual_seed(0)
    family = "Dinov2WithRegisters" if kind == "registers" else "Dinov2"
    settings = getattr(transformers, f"{family}Config")(
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        patch_size=14,
        use_swiglu_ffn=kind == "swiglu",
    )
    task = "ForImageClassification" if kind == "classifier" else "Model"
    model = getattr(transformers, family + task)(settings)
    for weight in model.parameters():
        weight.data.normal_(0, 0.2)
    if kind == "bfloat16 shards":
        model.bfloat16().save_pretrained(tmp_path, max_shard_size="60KB")
    else:
        model.save_pretrained(tmp_path)
    picture = rng.standard_normal((14 * 9, 14 * 40, 3), np.float32)
    expected = features_by_transformers(model.float().base_model, picture)
    exact, rounded = (
        dino.load_transformer(str(tmp_path), quantized).forward(picture).reshape(expected.shape)
        for quantized in (False, True)
    )
    np.testing.assert_allclose(exact, expected, atol=1e-4)
    assert (rounded * expected).sum(axis=-1).mean() > 0.999


def test_the_real_dinov2_in_8_bits_is_close_to_transformers(torch, dinov2):
    from transformers import AutoModel

    picture = (sample("coffee", 2)[:196, :280] / np.float32(255) - dino.MEAN) / dino.DEVIATION
    expected = features_by_transformers(AutoModel.from_pretrained(DEFAULT_MODEL), picture)
    found = dinov2.forward(picture).reshape(expected.shape)
    assert (found * expected).sum(axis=-1).mean(axis=0).min() > 0.99


@pytest.mark.parametrize("shape", [(30, 40), (13, 50), (50, 47)])
def test_sparse_attention_asks_each_token_once_and_its_keys_stand_for_all(shape):
    tokens, seen_from_afar = 2 + shape[0] * shape[1], set()
    for layer in range(12):
        groups = attention.sparse_groups(2, *shape, layer)
        assert sorted(np.concatenate([group.queries for group in groups])) == list(range(tokens))
        for group in groups:
            assert {0, 1, *group.queries} <= set(group.keys[group.counts == 1])
            assert group.counts.sum() == pytest.approx(tokens, rel=0.02)
            assert len(group.keys) < 520
            seen_from_afar.update(group.keys[group.counts > 1])
    assert len(seen_from_afar) == tokens - 2


def test_sparse_attention_gives_nearly_the_exact_features(dinov2):
    picture = (sample("coffee", 1)[:364, :476] / np.float32(255) - dino.MEAN) / dino.DEVIATION
    cosines = (dinov2.forward(picture, is_sparse=True) * dinov2.forward(picture)).sum(axis=-1)
    assert 0.96 < cosines[..., -1].mean() < 0.9999


def test_a_folder_that_is_no_dinov2_model_is_named(tmp_path):
    with pytest.raises(segment.InputError, match=r"needs a whole config\.json and model\.safe"):
        dino.load_transformer(str(tmp_path))
    (tmp_path / "config.json").write_text('{"model_type": "vit"}')
    with pytest.raises(segment.InputError, match="is a vit model, not DINOv2"):
        dino.load_transformer(str(tmp_path))


def test_with_cuda_dinov2_asks_for_it_and_runs_in_float32(dinov2, monkeypatch, rng):
    """CUDA is imitated here: the sessions say that they have it, and run on the processor."""
    library, asked = runtime.onnxruntime(), set()

    class Session(library.InferenceSession):
        def __init__(self, graph, options, providers):
            asked.update(providers)
            super().__init__(graph, options, [runtime.CPU])

        def get_providers(self):
            return [runtime.CUDA]

    imitation = SimpleNamespace(
        get_available_providers=lambda: [runtime.CUDA, runtime.CPU],
        preload_dlls=lambda: None,
        SessionOptions=library.SessionOptions,
        InferenceSession=Session,
    )
    monkeypatch.setattr(runtime, "onnxruntime", lambda: imitation)
    transformer = dino.load_transformer.__wrapped__(DEFAULT_MODEL)
    picture = rng.standard_normal((42, 56, 3), np.float32)
    found = transformer.forward(picture)
    assert asked == {runtime.CUDA}
    assert transformer.layers[0].project.weights["project.weight"].dtype == np.float32
    assert (found * dinov2.forward(picture)).sum(axis=-1).mean() > 0.98


def test_the_shipped_networks_are_small_and_each_has_its_8_bit_form():
    assert sum(path.stat().st_size for path in WEIGHTS_FOLDER.iterdir()) < 13_000_000
    assert {load_model(name).graph for name in QUANTIZED} == set(WEIGHTS_FOLDER.glob("*.onnx"))
    for path in WEIGHTS_FOLDER.glob("*.npz"):
        assert all(np.isfinite(array).all() for array in load_weights(path.stem).values())


def test_contours_in_8_bits_are_close_to_those_in_float32():
    picture = padded(network_input(to_lab(sample("chelsea") * np.uint16(16), colour=True))[None])
    rounded, exact = (run(load("contour"), picture) for load in (load_model, load_float_model))
    for ours, theirs in zip(rounded, exact, strict=True):
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


def test_tiles_of_a_u_net_join_without_seams(rng):
    planes = rng.normal(0, 0.3, (1, 950, 300, 3)).astype("f4")
    # The deeper network sees a little past the tiles' overlap.
    shallow = with_weights("object_maps_shallow", load_weights("survey"))
    for model, tolerance in ((shallow, 1e-4), (load_float_model("object_maps"), 0.1)):
        whole = run(model, padded(planes))[0][0, :, :950, :300]
        tiled = predict_maps(model, planes, len(whole))[:, 0]
        np.testing.assert_allclose(tiled, whole, atol=tolerance)


def test_other_weights_never_run_through_the_8_bit_form_beside_them(tmp_path):
    shutil.copytree(WEIGHTS_FOLDER, tmp_path, dirs_exist_ok=True)
    assert load_model("contour", tmp_path).graph.parent == tmp_path
    np.savez(tmp_path / "contour.npz", **{k: -v for k, v in load_weights("contour").items()})
    assert load_model("contour", tmp_path).weights["context.bias"][0] == (
        -load_weights("contour")["context.bias"][0]
    )


@pytest.mark.parametrize("damage", ["cut short", "of another network"])
def test_damaged_weights_give_a_message(damage, tmp_path):
    shutil.copy(WEIGHTS_FOLDER / "photo.npz", tmp_path)
    content = (WEIGHTS_FOLDER / "matting.npz").read_bytes()
    (tmp_path / "contour.npz").write_bytes(content[:999] if damage == "cut short" else content)
    with pytest.raises(segment.InputError, match="weights"):
        segment.ncut(
            RED_ON_BLUE, recipe=segment.RECIPES["photo"].with_cues(segment.Photo(tmp_path))
        )


def test_a_folder_of_version_0_1_with_narrower_layers_and_no_sharp_contour_runs(tmp_path, dinov2):
    contour = dict(load_weights("contour"))
    contour["shrink.0.weight"] = contour["shrink.0.weight"][..., :28]
    contour["shrink.0.bias"] = contour["shrink.0.bias"][:28]
    contour["encode.0.weight"] = contour["encode.0.weight"][:, :, :28]
    np.savez(tmp_path / "contour.npz", **contour)
    newer = ("head.compare", "head.lift", "head.guide", "head.decode", "head.contour", "contour")
    deep = load_weights("deep")
    kept = [name for name in deep if not name.startswith(newer) and ".deep " not in name]
    np.savez(tmp_path / "deep.npz", **{name: deep[name] for name in kept})
    recipe = segment.RECIPES["deep"].with_cues(segment.Deep(tmp_path))
    assert same_regions(segment.ncut(RED_ON_BLUE, 2, recipe=recipe).labels, DISC)


CUT_OUT = f"""
import hashlib, sys, segment
cutout = segment.ncut({str(ROOT / "images/chelsea.png")!r}, recipe="deep").cutout()
nuclei = segment.ncut({str(ROOT / "images/nuclei.png")!r})
print(hashlib.sha256(cutout.rgba.tobytes() + nuclei.labels.tobytes()).hexdigest())
print(*{{"torch", "transformers", "onnx"}} & set(sys.modules))
"""


def test_networks_give_the_same_on_any_number_of_cores_and_need_no_pytorch(dinov2):
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", CUT_OUT], env=os.environ | {"NUMBA_NUM_THREADS": cores}
        ).split()
        for cores in "13"
    )
    assert one == three and len(one) == 1


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_run_opens_no_connection_and_writes_no_device_id(tmp_path, dinov2):
    from huggingface_hub.constants import HF_HUB_CACHE

    from segment._runtime.kernels import _cache_path

    (home := tmp_path / "home").mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(ROOT),
        "HOME": str(home),
        "TMPDIR": str(home),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "NUMBA_CACHE_DIR": str(_cache_path("").parent),
    }
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket", "-o", tmp_path / "trace"]
    code = CUT_OUT + "import os; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    printed = subprocess.check_output([*trace, sys.executable, "-c", code], env=environment)
    assert printed.split()[-1] == b"1"
    assert "exited with 0" in Path(tmp_path / "trace").read_text()
    assert "AF_INET" not in Path(tmp_path / "trace").read_text()
    assert not list(home.rglob("*"))
