"""Nuclei grown into cells, filters by size and edge, and the table of compartments."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from skimage.segmentation import clear_border, expand_labels, find_boundaries

import segment
from benchmarks.generated_cells import LAYOUTS, STAINS, generate
from segment.assay import growth
from segment.assay.cells import grow_cells
from segment.assay.paths import nearest_seeds
from segment.assay.stain import Field, Stain
from segment.image import windows
from segment.metrics import object_accuracy
from tests.pictures import ROOT, field, iou, photographed, same_regions

pytestmark = pytest.mark.filterwarnings("error::segment.SegmentWarning")

NUCLEI = field((130, 170), 18)
# Each cell lies to the right of its nucleus, so that no distance gives it.
CELLS = np.where(NUCLEI > 0, NUCLEI, np.roll(expand_labels(NUCLEI, 4), 2, axis=1))
WELL = np.stack([photographed(CELLS, seed=1) // 2, photographed(NUCLEI)])
CYX = {"channel_axis": 0}


@pytest.fixture(scope="module")
def cells():
    return segment.ncut(WELL, cell_channel=0, **CYX)


@pytest.fixture(scope="module")
def found():
    return segment.ncut(WELL[1], recipe="objects").labels


def test_shortest_paths_are_scipys(rng):
    values, heights = rng.normal(size=(2, 9, 11))
    steps, seeds = np.array([2.0, 1.0]), np.zeros((9, 11), int)
    seeds[1, 1], seeds[7, 3], seeds[4, 9] = 1, 2, 3
    offsets = np.argwhere(seeds >= 0)[:, None] - np.argwhere(seeds >= 0)
    apart, is_near = np.linalg.norm(offsets * steps, axis=2), np.abs(offsets).max(axis=2) == 1
    slopes = np.subtract.outer(values.ravel(), values.ravel()) / np.maximum(apart, 1)
    lengths = apart * (1 + slopes**2 + (np.add.outer(heights.ravel(), heights.ravel()) / 2) ** 2)
    starts = np.flatnonzero(seeds)
    nearest = dijkstra(sparse.csr_array(lengths * is_near), indices=starts).argmin(axis=0)
    labels = nearest_seeds(seeds, seeds >= 0, steps, values, heights)
    assert np.array_equal(labels.ravel(), seeds.ravel()[starts][nearest])


@pytest.mark.parametrize("stain", STAINS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_cells_follow_either_stain_and_stop_at_the_background(layout, stain):
    truth = generate(layout, stain, 7, (160, 160))
    values = truth.pixels[..., 1].astype(np.float32)
    around = Field(values, truth.nuclei, None, np.ones(2), diameter=19, reach=76)
    fitted = Stain.fit(around)
    labels = grow_cells(around, fitted)
    assert fitted.is_membrane == (stain == "membrane")
    assert object_accuracy(labels, truth.cells) >= 0.9
    assert iou(labels > 0, truth.cells > 0) > 0.9


@pytest.mark.parametrize("trouble", ["lit nuclei", "walls and lit nuclei", "a black margin"])
def test_bright_nuclei_and_margins_do_not_mislead_the_growth(trouble, rng):
    nuclei = field((90, 120), 14) * (1 if "nuclei" in trouble else np.arange(120) < 52)
    truth = expand_labels(nuclei, 40 if "nuclei" in trouble else 5)
    light = {
        "lit nuclei": 300 + 20 * (truth % 5) + 900 * (nuclei > 0),
        "walls and lit nuclei": 100 + 600 * find_boundaries(truth) + 900 * (nuclei > 0),
        "a black margin": (1000 + 400 * (truth > 0)) * (np.arange(120) < 114),
    }[trouble]
    values = np.float32(rng.poisson(ndimage.gaussian_filter(light * 1.0, 1)))
    around = Field(values, nuclei, None, np.ones(2), diameter=14, reach=56)
    assert object_accuracy(grow_cells(around, Stain.fit(around)), truth) == 1


def test_the_table_has_nucleus_cytoplasm_and_cell(cells):
    assert cells.counted_in == (1,) and 0.5 < cells.confidence <= 1
    assert object_accuracy(cells.labels, CELLS) == object_accuracy(cells.nuclei, NUCLEI) == 1
    assert iou(cells.labels > 0, CELLS > 0) > 0.85
    table = cells.regions()
    parts = {"": cells.labels, "nucleus_": cells.nuclei, "cytoplasm_": cells.labels - cells.nuclei}
    for prefix, labels in parts.items():
        assert np.array_equal(table[f"{prefix}area"], np.bincount(labels.ravel())[1:])
        for name, function in (("sum", ndimage.sum_labels), ("median", ndimage.median)):
            expected = function(WELL[0].astype(float), labels, table["label"])
            assert np.array_equal(table[f"{prefix}{name}_channel_0"], expected)


def test_a_blank_stain_gives_no_cytoplasm_and_says_so(found, rng):
    blank = np.stack([np.uint8(rng.normal(30, 4, NUCLEI.shape)), WELL[1]])
    with pytest.warns(segment.SegmentWarning, match="channel_0 shows no stain"):
        result = segment.ncut(blank, cell_channel=0, **CYX)
    table = result.regions()
    assert np.array_equal(result.labels, found)
    assert not table["cytoplasm_area"].any() and np.isnan(table["cytoplasm_mean_channel_0"]).all()


def test_an_empty_well_has_the_same_columns(cells, rng):
    empty = segment.ncut(
        np.uint8(rng.normal(30, 4, WELL.shape)), cell_channel=0, drop_edge=True, **CYX
    )
    assert empty.n_segments == 0 and list(empty.regions()) == list(cells.regions())


def test_sizes_and_distances_are_in_the_images_unit(found):
    areas = np.bincount(found.ravel())[1:] / 4
    low, high = np.sort(areas)[[3, -3]]
    options = {"spacing": (0.5, 0.5), "unit": "um", "min_size": low, "max_size": high}
    result = segment.ncut(WELL[1], expand=3.5, drop_edge=True, **options)
    grown = clear_border(expand_labels(found * np.append(False, areas >= low)[found], 7))
    expected = grown * np.append(False, areas <= high)[grown]
    assert same_regions(result.labels, expected) and 0 < result.n_segments == result.labels.max()
    assert low <= result.regions()["nucleus_area_um2"].min()
    assert np.array_equal(result.recut().labels, result.labels)


def test_cells_stay_within_a_mask_and_a_distance():
    mask = np.indices(NUCLEI.shape)[1] < 120
    result = segment.ncut(WELL, cell_channel=0, expand=2, mask=mask, **CYX)
    assert not result.labels[~mask].any() and (result.labels > result.nuclei).any()
    assert ndimage.distance_transform_edt(result.nuclei == 0)[result.labels > 0].max() <= 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cell_channel": 2}, "no channel 2"),
        ({"cell_channel": "actin"}, "it has channel_0, channel_1"),
        ({"cell_channel": -1}, "a number from 0 or a name"),
        ({"expand": float("nan")}, "expand= must be"),
        ({"min_size": 9, "max_size": 3}, "is above"),
        ({"drop_edge": True, "recipe": "intensity"}, 'only the "objects" recipe'),
    ],
)
def test_bad_steps_are_refused(options, cause):
    with pytest.raises(segment.InputError, match=cause):
        segment.ncut(WELL, **CYX, **options)


def test_compartments_follow_edits_save_load_and_undo(cells, scratch):
    first, second, third = (int(np.median(cells.labels[each == NUCLEI])) for each in (7, 8, 13))
    middle = np.argwhere(NUCLEI == 13).mean(axis=0)
    merged = cells.merge(first, second)
    steps = [cells, merged, merged.split(first)]
    steps += [steps[-1].remove(third)]
    steps += [steps[-1].add(middle)]
    assert np.count_nonzero(merged.nuclei == first) == np.isin(cells.nuclei, [first, second]).sum()
    assert same_regions(steps[2].labels, cells.labels)
    assert (
        object_accuracy(steps[-1].labels, CELLS) == object_accuracy(steps[-1].nuclei, NUCLEI) == 1
    )
    assert steps[-1].regions()["cytoplasm_area"].min() > 100

    current = segment.load(steps[-1].save()[-1])
    assert (current.confidence, current.counted_in) == (cells.confidence, (1,))
    for expected in steps[::-1]:
        assert np.array_equal(current.labels, expected.labels)
        assert np.array_equal(current.nuclei, expected.nuclei)
        current = current if expected is cells else current.undo()
    assert np.array_equal(
        current.regions()["nucleus_sum_channel_0"], cells.regions()["nucleus_sum_channel_0"]
    )


def test_tiles_give_the_whole_images_cells_and_table(cells, command, monkeypatch):
    monkeypatch.setitem(windows.BLOCKS, 2, (64, 96))
    monkeypatch.setitem(growth.TILES, 2, (80, 80))
    monkeypatch.setattr("segment.image.mosaic.CELL", 32)
    names = {"axes": "CYX", "Channel": {"Name": ["actin", "DNA"]}}
    tifffile.imwrite("a.ome.tif", WELL, tile=(32, 32), metadata=names)
    options = "--cell-channel", "actin", "--drop-edge", "--export", "csv"
    status, _, printed = command("a.ome.tif", "--tile", 100, *options)
    assert status == 0 and "cells by the objects recipe in channel 1 (DNA)" in printed
    tiled = segment.load("segmented/a.ome.json")
    expected = clear_border(cells.labels)
    assert (
        object_accuracy(tiled.labels, expected) == 1 and iou(tiled.labels > 0, expected > 0) > 0.97
    )
    assert tiled.labels.max() == tiled.n_segments and tiled.confidence > 0.5
    with open("segmented/a.ome.regions.csv", newline="") as file:
        medians = [float(row["nucleus_median_actin"]) for row in csv.DictReader(file)]
    assert np.array_equal(
        medians, ndimage.median(WELL[0] * 1.0, tiled.nuclei, np.unique(tiled.nuclei)[1:])
    )

    middle = np.argwhere(NUCLEI == 13).mean(axis=0)
    restored = tiled.remove(int(tiled.labels[NUCLEI == 13].max())).add(middle)
    assert object_accuracy(restored.labels, expected) == 1


def test_each_frame_is_grown_and_filtered_alone(command):
    frames = np.stack([np.roll(WELL[:, :66], shift, axis=2)[..., :112] for shift in (4, -4)])
    tifffile.imwrite("a.tif", frames, imagej=True, metadata={"axes": "TCYX"})
    made = segment.ncut("a.tif", channels=1, cell_channel=0, drop_edge=True)
    lapse = segment.load(made.save()[-1])
    table = lapse.regions()
    assert len(table["label"]) and not table["touches_edge"].any()
    for index in range(2):
        alone = segment.ncut("a.tif", time=index, channels=1, cell_channel=0, drop_edge=True)
        assert object_accuracy(lapse.labels[index], alone.labels) == 1
        own = lapse.frame(index).regions()["cytoplasm_mean_channel_0"]
        assert np.array_equal(own, table["cytoplasm_mean_channel_0"][table["frame"] == index])
    place = np.argwhere(lapse.nuclei[1] == table["label"][-1]).mean(axis=0)
    restored = lapse.remove(int(table["label"][-1]), frame=1).add([1, *place])
    assert object_accuracy(restored.labels[1], lapse.labels[1]) == 1
    assert command("export", "segmented", "--as", "counts", "-o", "n.csv")[0] == 0
    with open("n.csv", newline="") as file:
        assert [int(row["count"]) for row in csv.DictReader(file)] == np.bincount(
            table["frame"]
        ).tolist()


def test_a_volume_grows_by_its_spacing():
    nuclei = field((26, 52, 52), 14)[::2]
    truth = expand_labels(nuclei, 4, (2, 1, 1))
    stack = np.stack([photographed(nuclei, 0.7), photographed(truth, 0.7)], axis=-1)
    recipe = replace(segment.RECIPES["objects"], graph=segment.Objects(14))
    options = {"recipe": recipe, "channel_axis": -1, "spacing": (1, 0.5, 0.5), "unit": "um"}
    result = segment.ncut(stack, cell_channel=1, **options)
    assert object_accuracy(result.labels, truth) == 1 and iou(result.labels > 0, truth > 0) > 0.8
    assert np.allclose(
        result.regions()["cytoplasm_volume_um3"], result.regions()["cytoplasm_area"] / 4
    )
    grown = segment.ncut(stack, channels=0, expand=2, **options)
    assert np.array_equal(grown.labels, expand_labels(grown.nuclei, 4, (2, 1, 1)))


def test_stored_cells_open_with_their_nuclei_channels_and_edits():
    opened = segment.load(ROOT / "tests/formats/3/assay/cells.json")
    table = opened.regions()
    assert opened.counted_in == (1,) and table["label"].tolist() == [2, 3, 4, 5]
    assert (table["nucleus_mean_channel_1"] > 2 * table["cytoplasm_mean_channel_1"]).all()
    assert (table["cytoplasm_mean_channel_0"] > 50).all()
    assert np.unique(opened.undo().undo().nuclei).tolist() == [0, 1, 2, 3, 4]
