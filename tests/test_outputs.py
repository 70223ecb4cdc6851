import csv
import json
import struct
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import skimage.io
from matplotlib import pyplot
from pycocotools.coco import COCO
from skimage.color import rgb2lab
from skimage.measure import regionprops

import segment
from segment.image.runs import Runs
from segment.io import write
from segment.io.formats import png
from segment.labels.base import Segments
from segment.render.preview import region_colours
from tests.pictures import bands, border_of, quadrants, sample


def test_overlay_styles(coffee):
    photo, lines = sample("coffee"), border_of(coffee.labels)
    fill, outline, mean = (coffee.overlay(style) for style in ("fill", "outline", "mean"))
    assert (fill.dtype, fill.shape) == (np.uint8, photo.shape)
    assert np.array_equal(outline[~lines], photo[~lines])
    assert len(np.unique(outline[lines], axis=0)) == 1
    inside = (coffee.labels == 1) & ~lines
    assert np.corrcoef(fill[inside][:, 0], photo[inside][:, 0])[0, 1] > 0.99
    assert np.abs(fill[inside] - photo[inside].astype(int)).mean() > 20
    assert np.abs(mean[inside] - photo[coffee.labels == 1].mean(axis=0)).max() <= 0.5
    assert coffee._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("values", [quadrants() * 1e300, quadrants() + 10**12])
def test_overlays_show_values_of_any_range(values):
    assert segment.ncut(values, 4).overlay("mean")[[0, 0, -1, -1], [0, -1, 0, -1], 0].tolist() == [
        *range(0, 256, 85)
    ]


def test_a_hundred_neighbours_differ_clearly(coffee):
    result = coffee.recut(100)
    labels = result.labels
    lab = rgb2lab(region_colours(result._state, result._state.labels.segments())[labels - 1])
    for axis in (0, 1):
        steps = np.linalg.norm(np.diff(lab, axis=axis), axis=-1)[np.diff(labels, axis=axis) != 0]
        assert steps.min() > 35


def test_plots(coffee):
    assert sum(len(ax.images) for ax in segment.plot_eigenvectors(coffee, 4).axes) == 4
    assert segment.plot_embedding(coffee).axes[0].images[0].get_array().shape == (400, 600, 3)
    line = segment.plot_eigenvalues(coffee.spectrum).axes[0].lines[0]
    assert np.array_equal(line.get_ydata(), coffee.spectrum.values)
    pyplot.close("all")


@pytest.mark.parametrize(
    ("count", "shape", "name"),
    [
        (4, (2, 4), "labels.png"),
        (300, (20, 30), "labels.png"),
        (70_000, (280, 250), "labels.tif"),
        (70_000, (4, 140, 125), "labels.tif"),
    ],
)
def test_labels_survive_a_write_and_read(count, shape, name, tmp_path):
    labels = np.arange(np.prod(shape), dtype=np.int32).reshape(shape) % count + 1
    image = segment.read_image(labels, channel_axis=None)
    values = Segments.of(Runs.of(labels)).labels()
    array = write.WindowedArray(values.__getitem__, values.dtype)
    write.write_map(lambda part: tmp_path / part, "labels", array, image)
    assert np.array_equal(segment.read_labels(tmp_path / name)[0], labels)
    if len(shape) == 2:
        assert np.array_equal(skimage.io.imread(tmp_path / name), labels)
        assert np.array_equal(PIL.Image.open(tmp_path / name), labels)


def test_exports_describe_the_labels(coffee, tmp_path):
    coffee.save(tmp_path, export=["masks", "cutouts", "csv", "coco", "boundaries"])
    photo, coco = sample("coffee"), COCO(tmp_path / "image.coco.json")
    with (tmp_path / "image.regions.csv").open() as file:
        rows = list(csv.DictReader(file))
    masks, cutouts = (
        sorted((tmp_path / f"image.{kind}").iterdir()) for kind in ("masks", "cutouts")
    )
    for region, row, mask, cutout in zip(
        regionprops(coffee.labels, photo), rows, masks, cutouts, strict=True
    ):
        inside, annotation = coffee.labels == region.label, coco.anns[region.label]
        top, left, bottom, right = region.bbox
        assert np.array_equal(PIL.Image.open(mask), inside * 255)
        assert np.array_equal(
            PIL.Image.open(cutout), np.insert(photo, 3, 255, axis=2) * inside[..., None]
        )
        assert np.array_equal(coco.annToMask(annotation), inside)
        assert annotation["bbox"] == [left, top, right - left, bottom - top]
        assert [float(value) for value in row.values()][:11] == pytest.approx(
            [
                region.label,
                region.area,
                top,
                left,
                bottom - 1,
                right - 1,
                *region.centroid,
                *region.intensity_mean,
            ],
            rel=1e-5,
        )
    saved = np.asarray(PIL.Image.open(tmp_path / "image.boundaries.png"))
    assert np.abs(saved / 255 - coffee.boundaries()).max() < 0.002


def test_saving_again_leaves_no_files_of_the_earlier_labels(coffee, tmp_path):
    coffee.save(tmp_path, export=["masks", "csv"])
    written = coffee.recut(2).save(tmp_path)
    assert sorted(tmp_path.iterdir()) == sorted(written)


def test_a_failed_save_keeps_the_earlier_files_whole(coffee, tmp_path):
    before = {path: path.read_bytes() for path in coffee.save(tmp_path)}
    with pytest.raises(segment.InputError, match="style"):
        coffee.recut(2).save(tmp_path, style="glossy")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_results_of_different_arrays_do_not_replace_each_other(tmp_path):
    first = segment.ncut(quadrants(), 4).save(tmp_path)
    with pytest.warns(segment.SegmentWarning, match="another image"):
        second = segment.ncut(bands(), 3).save(tmp_path)
    assert not set(first) & set(second)


def test_the_record_holds_the_settings_and_the_solve(tmp_path):
    recipe = replace(segment.RECIPES["shi-malik"], method=segment.Recursive(0.1))
    result = segment.ncut(quadrants(), np.int64(4), recipe=recipe, rng=5)
    record = json.loads(result.save(tmp_path, "q")[-1].read_text())
    assert (record["settings"]["n_segments"], record["settings"]["seed"]) == (4, 5)
    assert record["settings"]["recipe"]["method"]["threshold"] == 0.1
    assert record["eigenvalues"] == result.spectrum.values.tolist()
    assert record["ncut_value"] == result.ncut_value
    assert len(record["solver"]["residuals"]) == 4


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (40, 9, 3), (33, 20, 4), (3, 400, 2)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_libpng_reads_our_banded_pngs(shape, dtype, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(png, "BAND_BYTES", 100)
    pixels = rng.integers(np.iinfo(dtype).max + 1, size=shape).astype(dtype)[::-1]
    png.write_png(path := tmp_path / "a.png", pixels, b"profile", {"Key": "text"})
    content = path.read_bytes()
    assert np.array_equal(imagecodecs.png_decode(content), pixels)
    with PIL.Image.open(path) as picture:
        assert (picture.info["Key"], picture.info["icc_profile"]) == ("text", b"profile")
    stream, at = b"", 8
    while at < len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        stream += content[at + 8 : at + 8 + length] * (kind == b"IDAT")
        at += 12 + length
    assert len(zlib.decompress(stream)) == pixels.nbytes + len(pixels)  # which checks the sum
