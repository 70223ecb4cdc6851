"""The learner of classes, on generated images whose true classes are known."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage, sparse
from sklearn.metrics import jaccard_score

import segment
from segment.errors import gathered_notes
from segment.graph.graph import Graph
from segment.image.blur import blurred
from segment.image.windows import tiling, whole
from segment.learning.classes import (
    FeatureCache,
    features,
    filters,
    fit_classes,
    fitting,
    patches,
    pixels,
    predict_classes,
    predict_object_classes,
    predicting,
)
from segment.learning.classes.grids import Grid
from segment.learning.classes.held_out import choose_folds, mean_iou
from segment.learning.classes.smoothing import Likeliest, Smoother
from segment.learning.examples import Example, Fit
from tests.pictures import sample

pytestmark = pytest.mark.filterwarnings("ignore:learning from colour and texture alone")


@pytest.fixture
def offline(monkeypatch):
    def refuse(name):
        raise segment.InputError("cannot download the model")

    for module in (fitting, patches, predicting):
        monkeypatch.setattr(module, "load_transformer", refuse)


def blobs(seed, shape=(96, 96), classes=3):
    fields = np.random.default_rng(seed).normal(size=(classes, *shape))
    return np.argmax([ndimage.gaussian_filter(each, min(shape) / 10) for each in fields], axis=0)


def picture(truth, levels, noise=0.02, seed=0, **options):
    values = np.array(levels, float).reshape(len(levels), -1)[truth]
    values += np.random.default_rng(seed).normal(0, noise, values.shape)
    return segment.read_image(values, channel_axis=-1, **options)


def dotted(labels, step=9):
    marks = np.zeros_like(labels)
    every = (slice(2, None, step),) * labels.ndim
    marks[every] = labels[every]
    return marks


@pytest.mark.parametrize(
    ("shape", "channels"), [((96, 96), 1), ((96, 96), 3), ((64, 64), 40), ((24, 40, 40), 2)]
)
def test_dots_in_one_image_label_another_with_their_own_numbers(shape, channels, offline, rng):
    levels, numbers = rng.permuted([[0.2, 0.5, 0.8]] * channels, axis=1).T, np.array([7, 300, 2])
    taught, other = blobs(1, shape), blobs(2, shape)
    with gathered_notes() as notes:
        fit = fit_classes([Example(picture(taught, levels), dotted(numbers[taught], 5))])
    assert any("without DINOv2" in note for note in notes) == (len(shape) == 2)
    stored = Fit(fit.weights, json.loads(json.dumps(fit.settings)))
    found, confidence = predict_classes(picture(other, levels, seed=1), stored)
    assert np.mean(found == numbers[other]) > 0.93
    assert predicting.DOUBTFUL < confidence <= 1
    assert fit.score.after > 0.8


def test_textures_of_one_mean_are_told_apart_where_colour_alone_is_not(offline):
    def grainy(seed):
        truth = blobs(seed, (128, 128), 2)
        noise = np.random.default_rng(seed).normal(size=truth.shape)
        return segment.read_image(0.5 + noise * np.where(truth, 0.12, 0.03)), truth + 1

    fit = fit_classes([Example(*grainy(seed)) for seed in range(3)])
    image, truth = grainy(9)
    assert np.mean(predict_classes(image, fit)[0] == truth) > 0.95
    assert fit.score.before < 0.45 and fit.score.after > 0.9
    assert fit.score.held_out == "each of 3 examples in turn"


def test_the_held_out_score_is_not_fooled_by_labels_that_mean_nothing(offline):
    images = [picture(blobs(seed), [0.2, 0.5, 0.8]) for seed in range(3)]
    examples = [Example(image, blobs(10 + n, classes=2) + 1) for n, image in enumerate(images)]
    assert fit_classes(examples).score.after < 0.45


def test_a_slight_step_in_a_calibrated_scan_is_kept_beside_a_large_one(offline):
    levels = [0.1, 0.8, 0.84]
    fit = fit_classes([Example(picture(blobs(n), levels, 0.01), blobs(n) + 1) for n in (1, 2)])
    found = predict_classes(picture(blobs(3), levels, 0.01, 3), fit)[0]
    assert np.mean(found == blobs(3) + 1) > 0.96


def test_one_class_may_lie_on_both_sides_of_another(offline):
    levels, numbers = [0.2, 0.5, 0.8], np.array([1, 2, 1])
    fit = fit_classes([Example(picture(blobs(1), levels), dotted(numbers[blobs(1)], 7))])
    found = predict_classes(picture(blobs(2), levels), fit)[0]
    assert np.mean(found == numbers[blobs(2)]) > 0.9


def test_unmarked_and_masked_pixels_teach_nothing(offline):
    truth = blobs(1)
    image = picture(truth, [0.2, 0.5, 0.8])
    mask = np.indices(truth.shape)[1] < 70
    # Most of the first class is unmarked, and the masked marks are wrong.
    marks = np.where(truth == 0, dotted(truth + 1), truth + 1)
    marks[~mask] = 9
    fit = fit_classes([Example(image.masked(mask), marks)])
    assert fit.settings["classes"] == [1, 2, 3]
    found = predict_classes(image.masked(mask), fit)[0]
    assert np.mean(found[mask] == truth[mask] + 1) > 0.92
    assert not found[~mask].any()


def test_each_example_may_mark_one_class(offline):
    examples = [
        Example(picture(blobs(n, classes=2), [0.3, 0.6]), (blobs(n, classes=2) == n) * (n + 1))
        for n in (0, 1)
    ]
    score = fit_classes(examples).score
    assert "third of the marks" in score.held_out and score.after > 0.9


def test_two_clicks_are_enough_but_give_no_score(offline):
    truth = np.indices((40, 60))[1] // 30
    marks = np.zeros_like(truth)
    marks[20, [10, 50]] = [1, 2]
    fit = fit_classes([Example(image := picture(truth, [0.3, 0.6]), marks)])
    assert fit.score is None
    assert np.mean(predict_classes(image, fit)[0] == truth + 1) > 0.93


def test_smoothing_on_the_graph_removes_specks_and_keeps_thin_lines(offline):
    truth = blobs(1, (128, 128), 2)
    truth[::16], truth[:, 5::40] = 2, 2
    image = picture(truth, [0.3, 0.42, 0.9], 0.06)
    fit = fit_classes([Example(image, truth + 1)])
    graph = segment.RECIPES["intensity"].graph.build(image)
    plain, smooth = (predict_classes(image, fit, each)[0] - 1 for each in (None, graph))
    assert np.mean(smooth[truth == 2] == 2) > 0.99
    assert np.mean(smooth != truth) < np.mean(plain != truth)


def test_smoothing_does_not_wear_away_lines_that_are_a_minority_in_every_node():
    is_line = np.indices((60, 60))[0] % 4 == 0
    nodes = np.arange(9).reshape(3, 3).repeat(20, 0).repeat(20, 1)
    graph = Graph(sparse.csr_array(np.ones((9, 9))), nodes)
    smoother, chance = Smoother(graph, 2, 0.1), np.where(is_line, 0.56, 0.1)
    chances = np.stack([1 - chance, chance])
    smoother.add(whole(nodes.shape), chances, Likeliest.of(chances))
    assert np.array_equal(smoother.classes([whole(nodes.shape)]), is_line)


@pytest.mark.parametrize(("shape", "tile"), [((150, 301), (83, 101)), ((9, 20, 170), (5, 20, 61))])
def test_tiles_get_the_classes_of_the_whole_image(shape, tile, offline):
    truth = blobs(1, shape)
    image = picture(truth, [0.4, 0.5, 0.6], 0.2).spaced((3, 1, 1)[-len(shape) :])
    fit = fit_classes([Example(image, dotted(truth + 1, 4))])
    found = predict_classes(image, fit)[0]
    for window in tiling(shape, tile):
        assert np.mean(predict_classes(image, fit, window=window)[0] != found[window]) < 1e-3


def test_patches_of_overlapping_views_are_the_same_in_any_window():
    def described(pixels, count):  # each patch's own column, and the view's first row
        values = np.zeros((*count, patches.CHANNELS), np.float32)
        values[..., 0] = np.arange(count[1]) + pixels[1].start / 10
        values[..., 1] = pixels[0].start
        return values

    shape, window = (700, 1300), (slice(290, 400), slice(433, 901))
    all_over = patches.patches_under(whole(shape), shape, 10, patches.FOR_THINGS, described)
    assert np.allclose(all_over.values[..., 0], np.arange(130))
    part = patches.patches_under(window, shape, 10, patches.FOR_THINGS, described)
    points = np.array([[290, 433], [399, 900], [350, 600]])
    assert np.allclose(part.at(points), all_over.at(points))


def test_a_grid_is_interpolated_as_scipy_does(rng):
    values = rng.random((7, 9, 1), np.float32)
    expected = ndimage.zoom(values[..., 0], (3, 5), order=1, grid_mode=True, mode="nearest")
    grid, window = Grid(values, np.zeros(2, int), np.array([3, 5])), (slice(4, 21), slice(0, 33))
    assert np.allclose(grid.under(window).over(window)[..., 0], expected[window], atol=1e-5)
    assert np.allclose(grid.at(np.argwhere(expected > -1))[:, 0], expected.ravel(), atol=1e-5)
    cells = Grid(np.zeros((4, 5, 1)), np.array([1, 2]), np.array([3, 3]))
    assert np.allclose(grid.on_cells_of(cells)[..., 0], expected[4:14:3, 7:20:3], atol=1e-5)


@pytest.mark.parametrize("size", [2, 3])
def test_curvatures_are_numpys_eigenvalues(size, rng):
    matrices = rng.normal(size=(50, size, size))
    matrices += matrices.swapaxes(1, 2)
    entries = {place: matrices[:, *place] for place in np.ndindex(size, size)}
    found = np.stack(filters._eigenvalues(entries, size), axis=1)
    assert np.allclose(found, np.linalg.eigvalsh(matrices)[:, ::-1])


@pytest.mark.parametrize(
    ("shape", "sigmas"), [((2, 9, 2500), (0, 1.1, 3.4)), ((3, 1, 4, 7), (0.1, 2, 2, 0.7))]
)
def test_the_blur_is_scipys(shape, sigmas, rng):
    values = rng.random(shape, np.float32)
    expected = ndimage.gaussian_filter(values, sigmas, truncate=3)
    assert np.allclose(blurred(values, sigmas), expected, atol=1e-6)


def test_a_bowls_responses_are_its_slope_and_curvatures_in_every_strip(monkeypatch):
    monkeypatch.setattr(filters, "STRIP_PIXELS", 200)
    y, x = np.indices((41, 50), np.float32) - 20
    bank, sigma, inner = filters.FilterBank(4, (1, 1)), filters.FINE_SCALES[0], np.s_[4:-4, 4:-4]
    slope, most, least = bank.responses((0.02 * y**2 - 0.005 * x**2)[None])[0][1:4]
    assert np.allclose(slope[inner] ** 2, sigma * np.hypot(0.04 * y, 0.01 * x)[inner], atol=1e-4)
    assert np.allclose(most[inner], sigma * 0.2, atol=1e-3)
    assert np.allclose(least[inner], -sigma * 0.1, atol=1e-3)


@pytest.mark.parametrize(("errors", "lowered"), [((2, 2), True), ((2, -2), False)])
def test_a_rare_class_is_made_less_likely_only_if_every_fold_gains(errors, lowered, rng):
    targets, examples = np.tile(np.arange(4000) < 400, 2).astype(int), np.repeat([0, 1], 4000)
    leads = 4 * targets - 2 + np.repeat(errors, 4000) + rng.normal(0, 1, 8000)
    samples = SimpleNamespace(targets=targets, weights=np.ones(8000))
    folds = choose_folds(targets, examples, examples, "marks")
    logits = np.column_stack([0 * leads, leads])
    common, rare = pixels._prior_offsets(logits, samples, np.log([9, 1]), folds)
    assert common - rare > 1 if lowered else abs(common - rare) < 0.1


def test_mean_iou_is_scikit_learns(rng):
    truth, found, weights = rng.integers(0, 4, 99), rng.integers(0, 4, 99), rng.random(99)
    expected = jaccard_score(truth, found, average="macro", sample_weight=weights)
    assert mean_iou(truth, found, weights) == pytest.approx(expected)


def test_a_cache_spares_the_filters_and_changes_nothing(offline, monkeypatch):
    image, cache = picture(blobs(1), [0.2, 0.5, 0.8]), FeatureCache()
    examples = [Example(image, dotted(blobs(1) + 1))]
    expected = predict_classes(image, fit_classes(examples))[0]
    fit_classes([Example(image, dotted(blobs(1) + 1, 7))], cache=cache)
    monkeypatch.delattr(features.FilterBank, "responses")
    found = predict_classes(image, fit_classes(examples, cache=cache), cache=cache)[0]
    assert np.array_equal(found, expected)


def test_an_image_of_another_type_is_put_on_the_examples_scale(offline):
    pixels = np.uint8(255 * picture(blobs(1), [0.2, 0.5, 0.8]).pixels[..., 0])
    fit = fit_classes([Example(segment.read_image(pixels), dotted(blobs(1) + 1))])
    expected = predict_classes(segment.read_image(pixels), fit)[0]
    for other in (pixels / 255, pixels * np.uint16(257), pixels.astype(np.uint16)):
        assert np.mean(predict_classes(segment.read_image(other), fit)[0] == expected) > 0.999


def test_a_less_clear_image_has_less_confidence(offline):
    fit = fit_classes([Example(picture(blobs(1), [0.2, 0.5, 0.8]), blobs(1) + 1)])
    clear, unclear = (picture(blobs(2), each) for each in ([0.2, 0.5, 0.8], [0.35, 0.5, 0.65]))
    assert predict_classes(unclear, fit)[1] < predict_classes(clear, fit)[1] - 0.1


def test_an_image_unlike_the_examples_is_doubtful_however_clear_its_class(offline):
    fit = fit_classes([Example(picture(blobs(1), [0.2, 0.3, 0.4]), blobs(1) + 1)])
    classes, confidence = predict_classes(picture(blobs(2), [0.8, 0.8, 0.8]), fit)
    assert np.mean(classes == 3) > 0.9 and confidence < predicting.DOUBTFUL


def test_a_far_noisier_image_that_passes_for_a_texture_is_doubtful(offline):
    def striped(seed, noise):
        truth = blobs(seed, (128, 128))
        stripes = 0.15 * np.sin(0.85 * np.indices(truth.shape).sum(axis=0))
        grain = np.random.default_rng(seed).normal(0, noise, truth.shape)
        return segment.read_image(np.choose(truth, [0.5, 0.5 + stripes, 0.8]) + grain), truth + 1

    fit = fit_classes([Example(*striped(seed, 0.03)) for seed in range(3)])
    clean, noisy = (predict_classes(striped(5, noise)[0], fit)[1] for noise in (0.03, 0.12))
    assert noisy < predicting.DOUBTFUL < clean
    # It stays so where DINOv2, which minds noise less, has half of the say.
    halved = replace(fit, settings=fit.settings | {"patch_share": 0.55})
    assert predict_classes(striped(5, 0.12)[0], halved)[1] < predicting.DOUBTFUL


def test_doubt_about_a_rare_class_counts_for_more(offline):
    truth = np.ones((96, 96), int)
    truth[:, 48:], truth[40:56, 16:32] = 0, 2
    fit = fit_classes([Example(picture(truth, [0.2, 0.5, 0.8]), truth + 1)])
    assert fit.weights["rarities"].argmax() == 2
    alike = replace(fit, weights=fit.weights | {"rarities": np.ones(3)})
    truth[8:88:4, 8:40] = 2
    image = picture(truth, [0.2, 0.5, 0.75])
    assert predict_classes(image, fit)[1] < predict_classes(image, alike)[1]


def test_fine_textures_take_dinov2s_faster_features_and_the_model_remembers(dinov2):
    truths = [blobs(seed, (200, 200), 2)[:96, :96] for seed in range(3)]
    for truth in truths:
        truth[3::7] = 2
    levels = [0.3, 0.6, 0.9]
    fit = fit_classes([Example(picture(each, levels), dotted(each + 1, 3)) for each in truths[:2]])
    assert features.Extractor.stored_in(json.loads(json.dumps(fit.settings))).of_textures
    assert np.mean(predict_classes(picture(truths[2], levels), fit)[0] == truths[2] + 1) > 0.95


def test_a_fit_that_gives_the_patch_expert_no_share_still_labels(dinov2, monkeypatch):
    monkeypatch.setattr(pixels, "MOST_PATCH_SHARE", (0, 0))
    fit = fit_classes([Example(picture(blobs(1), [0.2, 0.5, 0.8]), blobs(1) + 1)], scored=False)
    found = predict_classes(picture(blobs(2), [0.2, 0.5, 0.8]), fit)[0]
    assert fit.settings["patch_share"] == 0 and np.mean(found == blobs(2) + 1) > 0.95


def test_bad_examples_and_other_channels_are_named(offline):
    grey, bands = picture(blobs(1), [0.2, 0.5, 0.8]), picture(blobs(1), np.eye(3, 5))
    good = Example(grey, dotted(blobs(1) + 1), "a")
    for examples, cause in [
        ([], "no examples"),
        ([replace(good, labels=0 * good.labels)], "nothing is marked"),
        ([replace(good, labels=np.sign(good.labels))], "only one class"),
        ([replace(good, labels=good.labels[1:])], "a is 96×96, but its labels are 95×96"),
        ([replace(good, labels=np.arange(96**2).reshape(96, 96))], "above the limit"),
        ([good, Example(bands, good.labels, "b")], "b is 2-D with 5 channels, but a is"),
        ([replace(good, objects=0 * good.labels)], "named objects of two classes"),
    ]:
        with pytest.raises(segment.InputError, match=cause):
            fit_classes(examples)
    with pytest.raises(segment.InputError, match="5 channels, but the model learned from 2-D"):
        predict_classes(bands, fit_classes([good]))


def test_dinov2_knows_a_cat_in_other_colours_and_its_model_says_that_it_needs_it(dinov2, request):
    cat, cup = sample("chelsea", 2)[:140, 40:180], sample("coffee", 2)[:140, 80:220]
    marks = np.zeros((140, 280), int)
    marks[20:120:20, 20:120], marks[20:120:20, 160:260] = 1, 2
    tinted = [np.hstack([cat, cup]), np.hstack([cat[..., ::-1], cup[..., ::-1]])]
    fit = fit_classes([Example(segment.read_image(each), marks) for each in tinted])
    swapped = segment.read_image(np.hstack([cup, cat])[..., [1, 0, 2]])
    found = predict_classes(swapped, fit)[0]
    assert np.mean(found[:, :140] == 2) > 0.85 and np.mean(found[:, 140:] == 1) > 0.85
    request.getfixturevalue("offline")
    with pytest.raises(segment.InputError, match="learned from DINOv2's features, but cannot"):
        predict_classes(swapped, fit)


@pytest.mark.parametrize("differing", ["stain", "size", "surroundings"])
def test_objects_are_classed_from_a_few_named_ones(differing):
    def field(seed):
        rng = np.random.default_rng(seed)
        kinds = rng.permutation(36) % 2
        rows, columns = np.indices((144, 144))
        cells, apart = rows // 24 * 6 + columns // 24, np.hypot(rows % 24 - 12, columns % 24 - 12)
        radii = rng.uniform(4.5, 5.5, 36) + 2.5 * kinds * (differing == "size")
        inside = apart < radii[cells]
        glow = {"stain": inside, "surroundings": ~inside & (apart < 11)}.get(differing, 0)
        channels = [inside * rng.uniform(0.5, 1, 36)[cells], 0.1 + 0.4 * glow * kinds[cells]]
        pixels = np.dstack(channels) + rng.normal(0, 0.05, (144, 144, 2))
        return segment.read_image(pixels, channel_axis=-1), inside * (3 * cells + 1), kinds + 5

    image, objects, kinds = field(0)
    named = np.concatenate([np.flatnonzero(kinds == kind)[:4] for kind in (5, 6)])
    marks = np.isin(objects, 3 * named + 1) * kinds[objects // 3]
    fit = fit_classes([Example(image, marks, objects=objects)])
    image, objects, kinds = field(1)
    classes, confidence = predict_object_classes(image, objects, fit)
    assert np.array_equal(classes[1::3], kinds) and not classes[::3].any()
    assert confidence > predicting.DOUBTFUL
    assert predict_object_classes(image, 0 * objects, fit)[0].tolist() == [0]
