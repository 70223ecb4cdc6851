"""Tuning the objects network on a user's examples."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.morphology import disk

import segment
from segment.learning.examples import UNMARKED, Example
from segment.learning.objects.marked import accuracy, marked, without_last_quarter
from segment.learning.objects.tuning import tune_objects, write_tuned
from segment.metrics import object_accuracy
from segment.models.stored import load_model, load_weights
from tests.pictures import field, photographed

torch = pytest.importorskip("torch", reason='needs the extra "train"')
torch.set_num_threads(1)  # its threads spin, and so crawl, while other tests share the cores


def with_unseen_rims(seed, width=22, side=128):
    """Objects whose rims do not show, in the second channel, beside clearer ones in the first."""
    labels = field((side, side), width, seed)
    cores = ndimage.grey_erosion(labels, footprint=disk(round(width / 5.5)))
    channels = [photographed(field((side, side), 14, seed + 50)), photographed(cores, seed=seed)]
    return segment.read_image(np.dstack(channels), channel_axis=-1), labels


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    examples = [Example(*with_unseen_rims(seed)) for seed in range(3)]
    # Were the unmarked half taken for background, half of the objects would be unlearned.
    examples = [
        Example(each.image, np.where(np.arange(128) < 64, each.labels, UNMARKED))
        for each in examples
    ]
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("segment.learning.objects.descent.SIDE", 48)
        fit = tune_objects(examples, progress=lambda *step: steps.append(step), effort=0.08)
    write_tuned(fit, folder := tmp_path_factory.mktemp("tuned"))
    return fit, folder, steps


def test_partly_labelled_examples_teach_the_outline_the_size_and_the_channel(tuned):
    fit, folder, _ = tuned
    image, truth = with_unseen_rims(9)
    assert fit.settings["channel"] == 1
    assert fit.settings["diameter"] == pytest.approx(22, rel=0.2)
    assert object_accuracy(segment.ncut(image, model=folder).labels, truth) > 0.8
    assert object_accuracy(segment.ncut(image, recipe="objects").labels, truth) < 0.3
    assert not load_model("object_maps", folder).weights  # so it runs in 8 bits


def test_tuning_reports_its_progress_and_its_gain_on_what_it_held_out(tuned):
    fit, _, steps = tuned
    assert [done for _, done, _ in steps] == list(range(1, steps[0][2] + 1))
    assert fit.score.before < 0.3 < 0.5 < fit.score.after


def test_the_learned_size_gives_way_at_another_magnification(tuned):
    image, truth = with_unseen_rims(9, width=88, side=400)
    found = segment.ncut(image, model=tuned[1]).n_segments
    assert found == pytest.approx(truth.max(), abs=2)


def test_too_few_objects_are_refused():
    labels = field((96, 96), 22)
    example = Example(segment.read_image(photographed(labels)), labels * (labels < 3))
    with pytest.raises(segment.InputError, match="they hold 2 objects"):
        tune_objects([example])


def test_the_held_out_quarter_shares_no_pixel_and_no_object_with_the_rest():
    labels = field((100, 300), 20)
    part = marked(Example(segment.read_image(photographed(labels)), labels))
    first, held = without_last_quarter(part)
    assert np.array_equal(first.labels == UNMARKED, held.labels != UNMARKED)
    assert first.count + held.count == part.count
    assert held.count == pytest.approx(part.count / 4, abs=1)


def test_objects_found_where_nothing_is_marked_count_neither_way():
    truth = np.array([[1, 1, 0, 2, 2, 0, 0, UNMARKED, UNMARKED]])
    found = np.array([[5, 5, 0, 0, 0, 3, 4, 4, 4]])
    assert accuracy([(found, truth), (found * 0, truth * 0)]) == pytest.approx(1 / 3)


def test_a_crop_holds_what_lies_at_its_places():
    from segment.learning.objects.crops import Atlas, turning
    from segment.learning.objects.fields import Field

    rows, columns = np.indices((80, 100)) + 0.5
    labels = (np.hypot(rows - 30, columns - 60) < 10).astype(int)
    other = Field.of(np.zeros((9, 7, 3)), np.zeros((9, 7), int))
    atlas = Atlas([other, Field.of(np.dstack([rows, columns, rows]), labels)])
    turns = turning(np.array([np.pi / 2]))
    batch = atlas.crops(np.array([1]), np.array([[30, 60]]), np.array([2.0]), turns, [True], 48)
    down, across = (np.indices((48, 48)) - 23.5) / 2
    np.testing.assert_allclose(batch.maps[0, :2], [30 + across, 60 - down], atol=0.05)
    assert np.mean((batch.labels[0].numpy() > 0) != (np.hypot(down, across) < 10)) < 0.03
    is_inside = np.hypot(down, across) < 8  # where offsets point to the middle, in radii
    offsets = batch.maps[0, 5:7].numpy()[:, is_inside]
    np.testing.assert_allclose(offsets, -np.array([down, across])[:, is_inside] / 10, atol=0.03)
    np.testing.assert_allclose(batch.maps[0, 7][is_inside].exp(), 40, rtol=0.02)


def test_live_normalisation_starts_as_the_network_that_it_was_given():
    from segment.learning.networks.layers import restore, thaw
    from segment.learning.objects.network import ObjectNetwork

    same, thawed = ObjectNetwork(), ObjectNetwork()
    for network in (same, thawed):
        restore(network, load_weights("objects"))
    values = torch.randn(8, 3, 64, 64)
    thaw(thawed, lambda: thawed(values))
    with torch.no_grad():
        for is_training in (False, True):
            found = thawed.train(is_training)(values)[0]
            np.testing.assert_allclose(found, same(values)[0], atol=0.2, rtol=0.02)


@pytest.mark.parametrize("is_native", [False, True])
def test_bfloat16_is_used_only_where_the_processor_has_it(monkeypatch, is_native):
    from segment.learning.networks.optimiser import low_precision

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_native})
    with low_precision(torch.device("cpu")):
        assert ((torch.eye(2) @ torch.eye(2)).dtype == torch.bfloat16) == is_native
