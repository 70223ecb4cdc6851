"""Images that are cut in tiles, against the same images cut whole."""

import csv
import json
import os
import threading
import time
from pathlib import Path

import dask.array
import distributed
import ngff_zarr
import numpy as np
import PIL.Image
import psutil
import pytest
import rasterio
import rasterio.features
import shapely
import skimage.data
import tifffile
import zarr
from skimage.measure import label

import segment
from segment.image import mosaic as specimen
from segment.image import windows
from segment.io.windowed import Opener
from segment.metrics import object_accuracy
from segment.metrics.objects import object_accuracies
from segment.scale import overview, tiled_objects
from tests.pictures import discs, field, measure_regions, photographed, same_regions, sample

NUCLEI = sample("nuclei")


@pytest.fixture
def small_blocks(monkeypatch):
    """As in a much larger image: many blocks, a reduced overview, and a specimen."""
    monkeypatch.setitem(windows.BLOCKS, 2, (256, 256))
    monkeypatch.setitem(windows.BLOCKS, 3, (16, 64, 64))
    monkeypatch.setattr(specimen, "CELL", 64)
    monkeypatch.setattr(overview, "MOST_PIXELS", 40_000)
    for module in (specimen, overview):
        monkeypatch.setattr(module, "SMALL", 100_000)


def table(path):
    with open(path, encoding="utf-8") as file:
        return {
            name: np.array(values, float) for name, *values in zip(*csv.reader(file), strict=True)
        }


@pytest.mark.parametrize(("zoom", "tile"), [(1, 100), (1, 256), (0.4, 77), (2.3, 500)])
def test_objects_across_seams_are_those_of_a_whole_run(zoom, tile):
    pixels = np.asarray(PIL.Image.fromarray(NUCLEI).resize((round(696 * zoom), round(520 * zoom))))
    whole, tiled = segment.ncut(pixels), segment.ncut(pixels, tile=tile)
    assert tiled.recipe == whole.recipe and whole.n_segments > 100
    assert object_accuracies(tiled.labels, whole.labels)[8] >= 0.99
    assert np.unique(tiled.labels).tolist() == list(range(tiled.n_segments + 1))


def test_packed_objects_a_count_and_a_mask(small_blocks):
    pixels = skimage.data.gravel()
    for options in ({}, {"n_segments": 90}, {"mask": np.hypot(*np.indices(pixels.shape)) < 400}):
        whole, tiled = (
            segment.ncut(pixels, recipe="objects", tile=tile, **options) for tile in (None, 150)
        )
        assert object_accuracy(tiled.labels, whole.labels) >= 0.99


def test_a_volume_in_tiles_with_its_table(small_blocks, scratch):
    volume = photographed(field((60, 100, 100), 18))[::2]
    options = {"channel_axis": None, "spacing": (1.0, 0.5, 0.5), "recipe": "objects"}
    whole, tiled = segment.ncut(volume, **options), segment.ncut(volume, tile=44, **options)
    assert object_accuracies(tiled.labels, whole.labels)[8] == 1 and whole.n_segments == 9
    expected = measure_regions(tiled.labels, whole.image)
    found = tiled.regions()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, err_msg=name)
    tiled.save()
    assert np.array_equal(segment.read_labels("segmented/image.labels.ome.zarr")[0], tiled.labels)


def test_empty_tiles_are_not_looked_at(monkeypatch, rng):
    pixels = rng.normal(20, 4, (2048, 2048)).astype(np.uint8)
    pixels[:200, :240] = photographed(truth := field((200, 240), 22))
    seen = []
    look = tiled_objects.heights
    monkeypatch.setattr(tiled_objects, "heights", lambda *given: seen.append(1) or look(*given))
    labels = segment.ncut(pixels, tile=512, recipe="objects").labels
    assert labels.max() == truth.max() and len(seen) <= 2


@pytest.mark.parametrize("recipe", ["photo", "intensity", "shi-malik"])
def test_regions_cross_seams_and_their_borders_follow_full_size_edges(recipe, small_blocks):
    truth = discs(1100, 200)
    pixels = np.uint8([[40, 90, 160], [230, 180, 40], [230, 180, 40]])[truth]
    assert same_regions(segment.ncut(pixels, 3, recipe=recipe, tile=300).labels, truth)


def test_a_photos_regions_do_not_depend_on_the_tiles(small_blocks):
    first, second = (segment.ncut(sample("coffee"), 8, tile=tile).labels for tile in (90, 600))
    assert np.mean(first != second) < 1e-3 and label(second, connectivity=1).max() == 8


def test_regions_of_a_volume(small_blocks):
    truth = (np.linalg.norm(np.indices((40, 90, 90)).T - [20, 40, 50], axis=-1) < 16).T
    labels = segment.ncut(truth * 9, 2, channel_axis=None, tile=32).labels
    assert np.count_nonzero((labels == 2) != truth) < 20


def write_ome_zarr(path, pixels, version):
    image = ngff_zarr.to_ngff_image(
        pixels,
        dims=["c", "y", "x"],
        scale={"y": 0.5, "x": 0.5},
        translation={"y": 100.0, "x": -7.0},
        axes_units={"y": "micrometer", "x": "micrometer"},
    )
    ngff_zarr.to_ngff_zarr(
        path, ngff_zarr.to_multiscales(image, scale_factors=[], chunks=128), version=version
    )


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("tiles", [(), ("--tile", 200)])
def test_ome_zarr_in_and_out_in_the_same_place(command, version, tiles):
    write_ome_zarr("in/a.ome.zarr", np.stack([NUCLEI[::-1], NUCLEI]), version)
    arguments = ("in", "--channels", 1, "--export", "csv", *tiles)
    assert command(*arguments)[:2] == (0, [])
    levels = ngff_zarr.from_ngff_zarr("segmented/a.labels.ome.zarr").images
    labels = np.asarray(levels[0].data)
    assert object_accuracy(labels, segment.ncut(NUCLEI).labels) >= 0.99
    assert [each.scale["x"] for each in levels] == [0.5, 1, 2]
    assert (levels[0].translation, levels[0].axes_units["x"]) == ({"y": 100, "x": -7}, "micrometer")
    assert np.array_equal(levels[2].data, labels[::4, ::4])
    assert table("segmented/a.regions.csv")["area_um2"].sum() == np.count_nonzero(labels) / 4
    assert "up to date" in command(*arguments)[2]
    assert command(*arguments, "--force")[:2] == (0, [])
    assert not [name for name in os.listdir("segmented") if not name.startswith("a.")]
    assert "no images" in command("segmented")[1][0]
    zarr.open_array("segmented/a.labels.ome.zarr/0", mode="r+")[:9, :9] = 231
    assert segment.load("segmented/a.json").labels[4, 4] == 231
    assert "has been changed" in command(*arguments, "--force")[1][0]


def test_a_pyramids_table_and_polygons_are_whole_across_blocks(command, small_blocks):
    with tifffile.TiffWriter("a.ome.tif", ome=True) as file:
        file.write(
            NUCLEI,
            tile=(64, 64),
            subifds=1,
            compression="zlib",
            metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25},
        )
        file.write(NUCLEI[::2, ::2], tile=(64, 64), subfiletype=1)
    assert command("a.ome.tif", "--tile", 128, "--export", "csv,geojson")[:2] == (0, [])
    result = segment.load("segmented/a.ome.json")
    labels = segment.read_labels("segmented/a.ome.labels.ome.zarr")[0]
    assert np.array_equal(result.labels, labels)
    expected = measure_regions(labels, segment.read_image("a.ome.tif"))
    found = table("segmented/a.ome.regions.csv")
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, err_msg=name)
    features = json.loads(Path("segmented/a.ome.regions.geojson").read_text())["features"]
    shapes = {
        each["properties"]["label"]: shapely.geometry.shape(each["geometry"]) for each in features
    }
    assert len(features) == result.n_segments and all(each.is_valid for each in shapes.values())
    assert np.array_equal(
        rasterio.features.rasterize([each[::-1] for each in shapes.items()], labels.shape), labels
    )
    assert max(PIL.Image.open("segmented/a.ome.overlay.png").size) < 200

    edited = result.merge(1, 2).remove(3).classify(4, "odd")
    edited.save()
    again = segment.load("segmented/a.ome.json")
    assert (again.n_segments, again.classes) == (result.n_segments - 2, {4: "odd"})
    assert np.array_equal(
        again.labels, np.select([labels == 2, labels == 3], [1, 0], labels.astype(int))
    )
    assert np.array_equal(edited.undo().undo().undo().labels, labels)


def test_a_geotiff_gives_a_tiled_geotiff(command, small_blocks):
    bands = np.uint16([[400, 900, 1600, 50, 7], [2300, 1800, 400, 90, 7]])[
        np.minimum(discs(700, 120), 1)
    ]
    bands[:300, :100] = 0
    grid = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
    with rasterio.open(
        "a.tif", "w", "GTiff", 700, 700, 5, "EPSG:32633", grid, "uint16", 0, tiled=True
    ) as file:
        file.write(np.moveaxis(bands, -1, 0))
    assert command("a.tif", "--tile", 256, "-k", 3)[:2] == (0, [])
    with rasterio.open("segmented/a.labels.tif") as file:
        assert (file.crs, file.transform, file.profile["tiled"], file.nodata) == (
            "EPSG:32633",
            grid,
            True,
            0,
        )
        assert same_regions(file.read(1), np.where(bands[..., 0], discs(700, 120), -1))
    assert segment.load("segmented/a.json").labels[0, 0] == 0


def test_what_is_too_large_for_memory_is_tiled_by_itself_and_read_by_window(
    monkeypatch, small_blocks
):
    sizes = []
    lazy = dask.array.from_array(NUCLEI, 128).map_blocks(
        lambda block: sizes.append(block.size) or block, meta=NUCLEI[:0, :0]
    )
    assert np.array_equal(segment.ncut(zarr.array(NUCLEI)).labels, segment.ncut(NUCLEI).labels)
    monkeypatch.setattr("segment.io.windowed.MAX_PIXELS", 100_000)
    image = segment.read_image(lazy)
    assert sum(sizes) <= 128**2
    assert object_accuracy(segment.ncut(image).labels, segment.ncut(NUCLEI).labels) >= 0.99


@pytest.mark.parametrize(
    "layout", [{"tile": (64, 64), "compression": "zlib"}, {"rowsperstrip": 50}]
)
def test_a_window_that_holds_part_of_a_tiffs_chunks_is_read(layout, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", NUCLEI, **layout)
    window = np.s_[70:90, 10:200]
    found = segment.read_image(tmp_path / "a.tif", tile=64).read(window)
    assert np.array_equal(found.pixels[..., 0], NUCLEI[window])


def test_the_limits_are_met_from_the_header(command):
    zarr.create_array("huge.zarr", shape=(2**18 + 1, 2**18), chunks=(4096, 4096), dtype="u1")
    assert "limit of 2^36" in command("huge.zarr")[1][0]
    tifffile.imwrite("plain.tif", shape=(20_000, 20_000), dtype="u1")
    assert "convert it to a tiled TIFF" in command("plain.tif")[1][0]
    assert command("plain.tif", "--tile", 8)[0] == 2
    assert not Path("segmented").exists()


def test_a_stopped_run_resumes_from_its_finished_tiles(command, monkeypatch):
    tifffile.imwrite("a.tif", NUCLEI, tile=(64, 64))
    look, seen = tiled_objects.heights, []

    def stopping(*given):
        seen.append(1)
        if len(seen) == 8:
            raise KeyboardInterrupt
        return look(*given)

    monkeypatch.setattr(tiled_objects, "heights", stopping)
    assert command("a.tif", "--tile", 200)[0] == 130
    assert command("a.tif", "--tile", 200)[0] == 0
    assert len(seen) == 12 + 1 and len(os.listdir("segmented")) == 4
    assert np.array_equal(
        segment.load("segmented/a.json").labels, segment.ncut(NUCLEI, tile=200).labels
    )


def test_local_workers_and_a_cluster_that_loses_one_give_the_same_labels(command, monkeypatch):
    tifffile.imwrite("a.tif", np.tile(NUCLEI, (2, 2)), tile=(128, 128))
    arguments = ("a.tif", "--tile", 128, "--export", "csv")
    assert command(*arguments, "-o", "here")[0] == 0

    def no_pixels(self, window, frame):
        assert window == (slice(0, 1),) * 2
        return read(self, window, frame)

    read = Opener.read
    monkeypatch.setattr(Opener, "read", no_pixels)
    assert command(*arguments, "-o", "local", "--jobs", 2)[:2] == (0, [])
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        victim = cluster.workers[0].pid

        def kill_one():
            while len(list(Path().glob("cluster/.*.tiles/*/seams-*"))) < 10:
                time.sleep(0.02)
            psutil.Process(victim).kill()

        (killer := threading.Thread(target=kill_one, daemon=True)).start()
        assert (
            command(*arguments, "-o", "cluster", "--scheduler", cluster.scheduler_address)[0] == 0
        )
        killer.join(1)
        assert not killer.is_alive()
    digests = [
        json.loads(Path(name, "a.json").read_text())["digests"]
        for name in ("here", "local", "cluster")
    ]
    assert digests[0] == digests[1] == digests[2]
