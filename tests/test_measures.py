"""The table's measures in every channel, against scikit-image's."""

import csv
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from scipy import ndimage
from skimage.color import hed2rgb, rgb2hed
from skimage.measure import regionprops
from skimage.segmentation import clear_border

import segment
from segment.image import windows
from segment.measure import histograms
from segment.measure.histograms import Histograms
from segment.measure.hulls import Hull
from tests.pictures import quadrants, sample

pytestmark = pytest.mark.filterwarnings("error::segment.SegmentWarning")
STATISTICS = {"mean": np.mean, "std": np.std, "sum": np.sum, "median": np.median, "max": np.max}


def blobs(shape, rng):
    """Three channels, of which the first shows a few winding regions."""
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), 4)
    tones = np.digitize(smooth, np.quantile(smooth, [0.4, 0.8])) * 900
    return np.stack([tones, *rng.integers(0, 60000, (2, *shape))]).astype(np.uint16)


def assert_measured(table, labels, channels):
    regions = regionprops(labels)
    assert table["label"].tolist() == [each.label for each in regions]
    for name, values in channels.items():
        for statistic, function in STATISTICS.items():
            expected = [function(values[labels == each.label].astype(float)) for each in regions]
            assert np.allclose(table[f"{statistic}_{name}"], expected), (statistic, name)


@pytest.mark.parametrize("shape", [(70, 90), (12, 36, 40)])
@pytest.mark.parametrize("tile", [None, 32])
def test_every_channel_is_measured_as_scikit_image_would(shape, tile, rng, monkeypatch):
    monkeypatch.setitem(windows.BLOCKS, 2, (32, 32))  # so that regions cross seams
    monkeypatch.setitem(windows.BLOCKS, 3, (8, 32, 32))
    monkeypatch.setattr("segment.image.mosaic.CELL", 32)
    stack = blobs(shape, rng)
    options = {"channel_axis": 0, "channels": 0, "colour": False, "tile": tile}
    result = segment.ncut(stack, 5, recipe="intensity", **options)
    table, labels = result.regions(), result.labels
    assert_measured(table, labels, {f"channel_{at}": each for at, each in enumerate(stack)})
    assert np.array_equal(table["mean_intensity"], table["mean_channel_0"])
    assert np.allclose(table["solidity"], [each.solidity for each in regionprops(labels)])
    assert np.array_equal(table["touches_edge"], ~np.isin(table["label"], clear_border(labels)))


def test_hulls_of_single_pixels_lines_and_flat_things():
    assert Hull.around(np.array([[3, 4]])).area() == 1
    assert Hull.around(np.array([[0, 0], [4, 4]])).area() == 5
    assert Hull.around(np.array([[0, 0, 0], [0, 0, 2], [0, 2, 0], [0, 2, 2]])).area() == 9


def test_a_huge_region_of_floats_keeps_a_bounded_histogram(rng, monkeypatch):
    monkeypatch.setattr(histograms, "MOST_BINS", 500)
    parts = rng.lognormal(size=(8, 2000))
    found = Histograms.of(parts[0].copy(), np.array([0, 2000]))
    for part in parts[1:]:
        found = found.joined(Histograms.of(part.copy(), np.array([0, 2000])))
    assert len(found.values) <= 500
    assert np.allclose(found.statistics()[0], [each(parts) for each in STATISTICS.values()], 0.01)


@pytest.mark.parametrize("form", ["ome", "imagej", "zarr"])
def test_channels_go_by_the_names_in_their_file(form, scratch):
    stack = np.uint16([quadrants() * 900, quadrants().T * 7, quadrants() + 1])
    names, path = ["DAPI", "GFP 488", "x"], "a.tif"
    if form == "ome":
        tifffile.imwrite(
            path, stack, ome=True, metadata={"axes": "CYX", "Channel": {"Name": names}}
        )
    elif form == "imagej":
        tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "CYX", "Labels": names})
    else:
        group = zarr.open_group(path := "a.zarr", mode="w", zarr_format=2)
        group.create_array("0", data=stack)
        group.attrs["multiscales"] = [{"axes": list("cyx"), "datasets": [{"path": "0"}]}]
        group.attrs["omero"] = {"channels": [{"label": name} for name in names]}
    result = segment.ncut(path, 4, channels=[0, 1])
    table = segment.load(result.save()[-1]).regions()
    assert_measured(
        table, result.labels, dict(zip(["DAPI", "GFP_488", "channel_2_x"], stack, strict=True))
    )
    assert np.array_equal(table["mean_channel_1"], table["mean_GFP_488"])
    assert set(table["max_x"]) == {31, 63}


def test_an_array_keeps_its_other_channels_through_changes_frames_and_saving(scratch):
    stack = np.float32([quadrants() * 900, quadrants().T * 7])
    stack[1, 0, 0] = np.nan
    result = segment.ncut(stack, 4, channel_axis=0, channels=0)
    lapse = segment.ncut(np.stack([stack, 2 * stack]), 4, channel_axis=1, channels=0, frames=True)
    stack[1] = -1
    for each, factor in ((result, 1), (lapse.frame(1), 2)):
        table = segment.load(each.save(str(factor))[-1]).regions()
        assert sorted(table["mean_channel_1"] / factor) == [0, 7, 14, 21]
    assert sorted(lapse.regions()["max_channel_1"]) == [0, 0, 7, 14, 14, 21, 28, 42]


def test_a_file_that_changed_is_not_measured_in_its_new_channels(scratch):
    stack = np.uint16([quadrants() * 900, quadrants().T])
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "CYX"})
    result = segment.ncut("a.tif", 4, channels=0)
    tifffile.imwrite("a.tif", stack + 1, imagej=True, metadata={"axes": "CYX"})
    with pytest.warns(segment.SegmentWarning, match="only the chosen channels"):
        assert "mean_channel_1" not in result.regions()


def test_stained_tissue_gets_haematoxylin_and_dab_and_other_pictures_do_not():
    amounts = np.array([[0.002, 0.001, 0.001], [0.12, 0, 0], [0.05, 0, 0.1], [0.06, 0.03, 0]])
    tissue = np.uint8(hed2rgb(amounts[quadrants()]) * 255)
    result = segment.ncut(tissue, 4)
    stains = rgb2hed(tissue)
    assert_measured(
        result.regions(), result.labels, {"haematoxylin": stains[..., 0], "dab": stains[..., 2]}
    )
    glowing = np.uint8((quadrants() == 1)[..., None] * [90, 20, 230])
    for other in (glowing, sample("coffee", 6), sample("chelsea", 6)):
        assert "mean_dab" not in segment.ncut(other, 2, recipe="intensity").regions()


def rows_in(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_one_table_and_the_counts_follow_edits(command, picture_file):
    picture_file("in/treated/=a.png")
    picture_file("in/control/b.png", np.uint8(quadrants()[..., None] * [80, 70, 10]))
    picture_file("in/control/c.png")
    assert command("in/treated/=a.png", "-k", 4, "-o", "out/treated")[0] == 0
    segment.ncut("in/control/b.png", 4).remove(2).classify([1, 3], "big").save("out/control")
    segment.ncut("in/control/c.png", 4).remove(1, 2, 3, 4).save("out/control")
    corrected = np.array(PIL.Image.open("out/treated/=a.labels.png"))
    PIL.Image.fromarray(np.minimum(corrected, 2)).save("out/treated/=a.labels.png")

    assert command("export", "out", "--as", "csv", "-o", "all.csv")[0] == 0
    rows = rows_in("all.csv")
    assert [(row["folder"], row["file"], row["label"], row["class"]) for row in rows] == [
        ("control", "b.png", "1", "big"),
        ("control", "b.png", "3", "big"),
        ("control", "b.png", "4", ""),
        ("treated", "'=a.png", "1", ""),
        ("treated", "'=a.png", "2", ""),
    ]
    assert rows[-1]["area"] == str(3 * 32 * 32) and rows[-1]["touches_edge"] == "1"
    assert rows[0]["sum_red"] and not rows[0]["sum_intensity"] and rows[-1]["sum_intensity"]

    Path("in/control/b.png").unlink()
    assert command("export", "out", "--as", "counts", "-o", "tables")[:2] == (0, [])
    assert [
        (row["result"], row["class"], row["count"]) for row in rows_in("tables/counts.csv")
    ] == [
        ("control/b", "", "1"),
        ("control/b", "big", "2"),
        ("control/c", "", "0"),
        ("control/c", "big", "0"),
        ("treated/=a", "", "2"),
        ("treated/=a", "big", "0"),
    ]
    status, errors, _ = command("export", "out", "--as", "csv", "-o", "all.csv")
    assert status == 1 and "b.json: this needs the image" in errors[0]
    assert len(rows_in("all.csv")) == 2
    Path("all.csv").write_text("mine")
    assert command("export", "out", "--as", "csv", "-o", "all.csv")[0] == 1
    assert Path("all.csv").read_text() == "mine"
