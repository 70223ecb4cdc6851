"""Maps: sizes on the ground, polygons on the earth, masks' grids, no-data and alpha."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.enums import ColorInterp

import segment
from segment.image import windows

pytestmark = pytest.mark.usefixtures("scratch")

HALVES = np.repeat(np.uint8([20, 200]), 32)[:, None].repeat(64, axis=1)
DISC = np.hypot(*(np.indices((64, 64)) - 31.5)) < 24
UTM = "EPSG:32633", (500_000, 5_000_000), 10
EDGE = 20_037_508.342789244  # of Web Mercator
EARTH = 5.10065622e14  # m², of WGS 84


def write_map(path, bands, crs, corner, size, alpha=False, **options):
    bands, (width, height) = np.reshape(bands, (-1, 64, 64)), np.broadcast_to(size, 2)
    grid = rasterio.Affine(width, 0, corner[0], 0, -height, corner[1])
    with rasterio.open(
        path, "w", "GTiff", 64, 64, len(bands), crs, grid, bands.dtype, **options
    ) as file:
        if alpha:
            file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
        file.write(bands)
    return grid


def zone(south, north):
    """The ellipsoid's area between two latitudes, by the closed form."""
    e, sines = 0.0818191908426, np.sin(np.radians([south, north]))
    q = sines / (1 - (e * sines) ** 2) + np.arctanh(e * sines) / e
    return np.pi * 6_356_752.314245**2 * (q[1] - q[0])


def cut(path, **options):
    return segment.ncut(path, 2, recipe="intensity", **options)


@pytest.mark.parametrize("tile", [None, 32])
def test_each_region_has_its_area_on_the_ground(tile, monkeypatch):
    monkeypatch.setitem(windows.BLOCKS, 2, (24, 24))
    write_map("a.tif", HALVES, "EPSG:3857", (-EDGE, EDGE), (EDGE / 32, EDGE / 64))
    result = segment.load(cut("a.tif", tile=tile).save()[-1])
    table, (top, middle) = result.regions(), np.degrees(np.arctan(np.sinh([np.pi, np.pi / 2])))
    areas = table["area_m2"][np.argsort(table["centroid_y"])]
    assert areas == pytest.approx([zone(middle, top), zone(0, middle)], rel=0.003)


def test_lengths_on_the_ground_follow_the_unit_and_give_way_to_a_spacing():
    north = 6378137 * np.arcsinh(np.tan(np.radians(60)))
    write_map("a.tif", DISC * np.uint8(200), "EPSG:3857", (1e6, north), 2)
    table = cut("a.tif").regions()
    for name in ("perimeter", "equivalent_diameter", "axis_major_length", "axis_minor_length"):
        assert table[f"{name}_m"] == pytest.approx(table[name], rel=0.005)
    in_km = cut(segment.read_image("a.tif", unit="km")).regions()
    assert in_km["area_km2"] == pytest.approx(table["area_m2"] / 1e6)
    given = cut(segment.read_image("a.tif", spacing=(3, 3), unit="m")).regions()
    assert np.array_equal(given["area_m2"], 9 * table["area"])


def test_a_map_in_degrees_has_square_metres_too():
    write_map("a.tif", HALVES, "EPSG:4326", (-180, 90), (360 / 64, 180 / 64))
    table = cut("a.tif").regions()
    assert table["area_m2"] == pytest.approx([EARTH / 2] * 2, rel=0.002)
    assert table["area_deg2"] == pytest.approx([360 * 90] * 2)


@pytest.mark.parametrize(
    ("crs", "corner", "options", "unit"),
    [
        (*UTM[:2], {"geotiff_version": "1.1"}, "m"),
        ("EPSG:32633+5773", UTM[1], {}, "m"),
        ("EPSG:2263", (1e6, 2e5), {"geotiff_version": "1.1"}, "ftUS"),
        (None, UTM[1], {}, None),
    ],
)
def test_a_maps_unit_is_its_systems(crs, corner, options, unit):
    write_map("a.tif", HALVES, crs, corner, 10, **options)
    image = segment.read_image("a.tif")
    assert (image.spacing, image.unit) == ((10, 10), unit)


@pytest.mark.parametrize(
    ("crs", "corner", "size", "bounds"),
    [
        ("EPSG:4326", (-180, 90), (360 / 64, 180 / 64), [(-180, -90, 180, 90)]),
        ("EPSG:4326", (0, 90), (360 / 64, 180 / 64), [(-180, -90, 180, 90)]),
        ("EPSG:4326", (200, 40), 0.5, [(-160, 8, -128, 40)]),
        ("EPSG:4326", (170, 40), 0.5, [(170, 8, 180, 40), (-180, 8, -158, 40)]),
        ("EPSG:3857", (-EDGE, EDGE), EDGE / 32, [(-180, -85.0511288, 180, 85.0511288)]),
        ("EPSG:32660", (600_000, 6_000_000), 5000, None),
        ("EPSG:3031", (-1e6, 1.1e6), 2e6 / 64, None),
        ("ESRI:54009", (-18.1e6, 9.05e6), (36.2e6 / 64, 18.1e6 / 64), None),
    ],
)
def test_geojson_covers_the_ground_that_the_map_does(crs, corner, size, bounds):
    write_map("a.tif", DISC * np.uint8(200), crs, corner, size)
    result = cut("a.tif")
    result.save(export="geojson")
    features = json.loads(Path("segmented/a.regions.geojson").read_text())["features"]
    shapes = [shapely.geometry.shape(each["geometry"]) for each in features]
    assert all(each.exterior.is_ccw for each in shapely.get_parts(shapes))
    assert shapely.is_valid(shapes).all() and np.abs(shapely.total_bounds(shapes)).max() <= 180
    if bounds:
        whole = shapely.union_all([shapely.box(*each) for each in bounds])
        assert shapely.union_all(shapes).symmetric_difference(whole).area < 1e-3
        assert sum(each.area for each in shapes) == pytest.approx(whole.area)
    # On an equal-area cylinder, the disc is as large as the table says.
    disc = result.labels[32, 32] - 1
    dense = shapely.segmentize(shapes[disc], 0.5)
    flat = shapely.transform(dense, lambda at: np.c_[at[:, 0] / 360, zone(0 * at[:, 1], at[:, 1])])
    assert flat.area == pytest.approx(result.regions()["area_m2"][disc], rel=0.01)


@pytest.mark.parametrize("tile", [None, 32])
def test_a_mask_must_lie_on_the_maps_grid(tile):
    crs, (west, north), size = UTM
    write_map("a.tif", HALVES, *UTM)
    for same in ((f"{crs}+5773", (west + 0.01, north), size), (None, (west, north), size)):
        write_map("m.tif", DISC * np.uint8(254) + 1, *same, nodata=1)
        assert np.array_equal(
            segment.read_image("a.tif", mask="m.tif", tile=tile).read().mask, DISC
        )
    for other in ((crs, (west + 5, north), size), (crs, UTM[1], 10.1), ("EPSG:32634", *UTM[1:])):
        write_map("m.tif", np.uint8(DISC), *other)
        with pytest.raises(segment.InputError, match="different grids"):
            segment.read_image("a.tif", mask="m.tif", tile=tile)


def test_no_data_is_an_index_of_the_palette():
    write_map(
        "a.tif", np.where(DISC, HALVES, np.uint8(255)), *UTM, nodata=255, photometric="palette"
    )
    with rasterio.open("a.tif", "r+") as file:
        file.write_colormap(1, {20: (0, 120, 0), 200: (255, 255, 255), 255: (0, 0, 0)})
    assert np.array_equal(segment.read_image("a.tif").mask, DISC)


@pytest.mark.parametrize("count", [3, 5])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_alpha_masks_a_map_but_infrared_is_a_channel(count, interleave):
    options = {"interleave": interleave, "tiled": True, "blockxsize": 16, "blockysize": 16}
    infrared = np.uint8(np.arange(64 * 64).reshape(64, 64) % 256)
    for last, channels in ((DISC * np.uint8(255), count), (infrared, count + 1)):
        write_map("a.tif", [HALVES] * count + [last], *UTM, alpha=True, **options)
        image = segment.read_image("a.tif")
        assert image.pixels.shape[-1] == channels
        assert image.mask is None if last is infrared else np.array_equal(image.mask, DISC)
        for corner in (np.s_[:4, :4], np.s_[30:34, 30:34]):
            assert segment.read_image("a.tif", tile=32).read(corner).pixels.shape[-1] == channels


@pytest.mark.parametrize("boxes", [{"GMLJP2": "NO"}, {"GeoJP2": "NO"}])
def test_a_georeferenced_jpeg_2000_keeps_its_grid_and_its_bits(boxes):
    bands = np.uint16([HALVES] * 4) * 100 + np.uint16(DISC)
    grid = write_map("b.tif", bands, *UTM)
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        rasterio.shutil.copy("b.tif", "a.jp2", "JP2OpenJPEG", quality=100, reversible=True, **boxes)
    result = cut("a.jp2")
    assert np.array_equal(result.image.pixels, np.moveaxis(bands, 0, -1))
    assert result.regions()["area_m2"].sum() == 64 * 64 * 100
    with rasterio.open(result.save()[1]) as labels:
        assert (labels.crs, labels.transform) == (UTM[0], grid)
