"""The learned sense of a whole subject, and its training."""

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import segment
from segment.models.stored import load_weights
from tests.pictures import iou, sample

Y, X = np.indices((300, 400))
WHEEL_RADIUS, WHEEL_ANGLE = np.hypot(Y - 150, X - 100), np.arctan2(Y - 150, X - 100)
SPOKES = np.abs(np.sin(3 * WHEEL_ANGLE)) * WHEEL_RADIUS < 10
WHEEL = (WHEEL_RADIUS < 80) & ((WHEEL_RADIUS > 66) | SPOKES)
HANDLE = np.abs(np.hypot(Y - 150, X - 330) - 36) < 8
MUG = ((np.abs(X - 270) < 55) & (np.abs(Y - 150) < 75)) | HANDLE


@pytest.fixture(scope="module")
def products(dinov2):
    pixels = np.select([WHEEL[..., None], MUG[..., None]], [[60, 60, 70], [40, 90, 190]], 245)
    pixels = ndimage.gaussian_filter(pixels.astype(float), (0.7, 0.7, 0))
    return segment.ncut(np.uint8(pixels), recipe="deep")


def test_the_backdrop_is_removed_between_spokes_and_within_a_handle(products):
    cut = products.cutout()
    openings = ndimage.binary_fill_holes(WHEEL | MUG) & ~(WHEEL | MUG)
    assert iou(cut.mask, WHEEL | MUG) > 0.93 and cut.alpha[openings].mean() < 0.05
    assert cut.alpha[HANDLE].mean() > 0.9


def test_a_box_leaves_one_of_two_things_whole(products):
    assert iou(products.cutout(box=(60, 200, 240, 390)).mask, MUG) > 0.93
    assert iou(products.cutout(box=(60, 10, 240, 190)).mask, WHEEL) > 0.85


def test_a_click_keeps_a_handle_and_overrules_the_guess(products):
    assert products.cutout(inside=[(150, 270)]).mask[HANDLE].mean() > 0.9
    without = products.cutout(outside=[(150, 270)]).mask
    assert without[MUG & ~HANDLE].mean() < 0.05 and without[WHEEL].mean() > 0.9


def test_a_reopened_result_gives_the_same_cut_out(products, tmp_path):
    products.save(tmp_path)
    (record,) = tmp_path.glob("*.json")
    reopened = segment.load(record)
    assert np.array_equal(reopened.cutout().mask, products.cutout().mask)
    assert 0.5 < reopened.confidence == products.cutout().confidence <= 1


def test_a_headshot_keeps_its_hair_and_shoulders(dinov2):
    mask = segment.ncut(sample("astronaut")[:300, 90:350], recipe="deep").cutout().mask
    face, hair, shoulders = (125, 135), (45, 135), [(280, 30), (280, 230)]
    assert all(mask[point] for point in (face, hair, *shoulders))
    assert not mask[:150, :40].any() and not mask[:150, 230:].any()


@pytest.fixture
def things():
    pytest.importorskip("torch", reason='needs the extra "train"')
    from training.subjects.things import Thing

    def thing(kind, rows, columns):
        mask = np.zeros((150, 200), bool)
        mask[slice(*rows), slice(*columns)] = True
        return Thing(mask, np.zeros_like(mask), kind, 0.99, 0.95, 0.95, 0.95)

    return [
        thing("person", (20, 130), (70, 110)),
        thing("handbag", (80, 110), (110, 130)),
        thing("chair", (90, 140), (40, 70)),
    ]


def test_what_a_person_carries_is_part_of_the_whole_and_furniture_is_not(things):
    from training.subjects.wholes import photo_of

    numbers = np.asarray(photo_of(np.zeros((150, 200, 3), np.uint8), things).numbers)
    person, bag, chair = (numbers[thing.mask].max() for thing in things)
    assert person == bag != chair > 0


@pytest.mark.parametrize("model", ["subjects", "clicks"])
def test_it_trains_to_the_shipped_shapes(model, things, tmp_path, monkeypatch, dinov2):
    from concurrent.futures import ThreadPoolExecutor

    from training.__main__ import main
    from training.subjects.things import write_things

    monkeypatch.setattr("training.subjects.run.BATCH", 1)
    monkeypatch.setattr("training.subjects.run.PATCHES", 200)
    monkeypatch.setattr("training.clicks.network.BATCH", 2)
    monkeypatch.setattr("training.clicks.run.ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    (tmp_path / "photos").mkdir()
    PIL.Image.fromarray(sample("coffee")[:150, :200]).save(tmp_path / "photos/a.png")
    write_things(tmp_path / "a.npz", things)
    words = [tmp_path / "photos", "--labels", tmp_path, "-o", tmp_path, "--effort", 0]
    main([*map(str, words), "--model", model])
    found, shipped = load_weights(model, tmp_path), load_weights(model)
    assert {name: each.shape for name, each in found.items() if np.isfinite(each).all()} == {
        name: each.shape for name, each in shipped.items()
    }


def test_a_saucer_of_which_the_network_is_unsure_is_kept_or_dropped_whole(dinov2):
    mask = segment.ncut(sample("coffee"), recipe="deep").cutout().mask
    rows, columns = np.transpose([(150, 130), (220, 100), (280, 140), (190, 450), (260, 440)])
    scale = mask.shape[1] / 600
    assert len(set(mask[(rows * scale).astype(int), (columns * scale).astype(int)])) == 1
    assert ndimage.label(mask)[1] == 1
