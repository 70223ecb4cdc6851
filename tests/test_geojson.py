"""GeoJSON from QuPath and QGIS: as annotations, as strokes and as a mask."""

from pathlib import Path

import numpy as np
import pytest
import rasterio.features
import rasterio.warp
import tifffile

import segment
from tests.quick import without_dinov2
from tests.test_import import NAMES, SIZE, imported, names_of, picture, write
from tests.test_maps import EDGE, HALVES, UTM, write_map

pytestmark = pytest.mark.usefixtures("scratch")

RINGS = [[(3.2, 4.1), (50.7, 9.6), (44.4, 37.3), (8.9, 30.2)], [(20, 15), (30.5, 16), (24, 25.1)]]
ISLAND = [[(52.3, 20.2), (55.6, 22.1), (53.1, 30.9)]]
NAMED_UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}


def polygons(place=tuple, parts=(RINGS, ISLAND)):
    closed = [[[place(point) for point in (*ring, ring[0])] for ring in part] for part in parts]
    return {"type": "MultiPolygon", "coordinates": closed}


def feature(geometry, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def collection(*features, **more):
    return {"type": "FeatureCollection", "features": features, **more}


def burned(shape=SIZE):
    return rasterio.features.rasterize([polygons()], shape)


def test_qupaths_pixels_and_classifications(command):
    picture("a.png")
    kind = {"names": ["Tumor", "Positive"], "color": [200, 0, 0]}
    dot = feature({"type": "Point", "coordinates": [1, 1]}, objectType="annotation")
    cell = feature(polygons(), objectType="annotation", classification=kind, name="first")
    write("a.png.geojson", [cell, dot])
    result = imported(command, "a.png.geojson")
    assert np.array_equal(result.labels, burned()) and result.classes == {1: "Tumor: Positive"}


@pytest.mark.parametrize("form", ["named", "unnamed", "wgs84", "pixels"])
def test_qgis_layers_lie_where_rasterio_burns_them(command, form):
    grid = write_map("a.tif", HALVES, *UTM)
    geometry = polygons(tuple if form == "pixels" else lambda point: grid @ point)
    if form == "wgs84":
        geometry = rasterio.warp.transform_geom(UTM[0], "EPSG:4326", geometry)
    layer = [feature(geometry, fid=1, Landuse="forêt", area=1.5), feature(None, fid=2)]
    write("drawn.geojson", collection(*layer, **{"crs": NAMED_UTM} if form == "named" else {}))
    result = imported(command, "drawn.geojson")
    assert np.array_equal(result.labels, burned((64, 64))) and result.classes == {1: "forêt"}


def test_one_layer_serves_the_maps_that_lie_under_it(command):
    Path("maps").mkdir()
    grid = write_map("maps/a.tif", HALVES, *UTM)
    write_map("maps/b.tif", HALVES, UTM[0], (500_300, 5_000_000), 10)
    write_map("maps/far.tif", HALVES, UTM[0], (600_000, 5_000_000), 10)
    write("roofs.geojson", collection(feature(polygons(lambda point: grid @ point)), crs=NAMED_UTM))
    result = imported(command, "roofs.geojson", "--images", "maps", name="b")
    assert np.array_equal(result.labels[:, :34], burned((64, 64))[:, 30:])
    assert sorted(path.name for path in Path("out").glob("[!.]*.json")) == ["a.json", "b.json"]


def test_qgis_hangs_a_plain_picture_below_its_axis(command):
    picture("a.png")
    write("a.geojson", collection(feature(polygons(lambda point: (point[0], -point[1])))))
    assert np.array_equal(imported(command, "a.geojson").labels, burned())


@pytest.mark.parametrize(
    "place",
    [
        UTM,
        ("EPSG:32660", (700_000, 5_000_000), 2000),
        ("EPSG:3413", (-320_000, 320_000), 10_000),
        ("EPSG:3857", (-EDGE, EDGE), EDGE / 32),
        ("EPSG:4326", (0, 90), (360 / 64, 180 / 64)),
    ],
    ids=["utm", "date line", "pole", "world", "0 to 360"],
)
def test_our_maps_come_back(command, place):
    write_map("a.tif", HALVES, *place)
    labels = np.full((64, 64), 2, np.uint8)
    labels[20:44, 20:44], labels[28:30, 25:40], labels[0, 0], labels[50:, :9] = 1, 0, 3, 1
    segment.ncut("a.tif", 2).save("first")
    picture("first/a.labels.png", labels)
    segment.load("first/a.json").classify(1, NAMES[1]).save("results", export="geojson")
    back = imported(command, "results/a.regions.geojson")
    assert np.array_equal(back.labels, labels) and back.classes == {1: NAMES[1]}
    assert command("export", "results", "--as", "masks", "-o", "masks")[0] == 0
    assert command("import", "masks", "--images", "a.tif", "-o", "again")[0] == 0
    assert np.array_equal(segment.load("again/a.json").class_map(), labels == 1)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (collection(feature(polygons(), use="a", owner="b")), "use, owner; choose one with"),
        (collection(feature(polygons()), crs=NAMED_UTM), "has no place on a map"),
        (collection(feature(polygons(lambda at: (9 + at[0] / 999, 9 + at[1] / 999)))), "no place"),
        (collection(crs={"type": "link", "properties": {"href": "x.prj"}}), "crs is not a code"),
        (collection(feature({"type": "Polygon", "coordinates": [[1, 2]]})), "feature 1 is not"),
        (collection(feature(polygons() | {"plane": {"z": 3}})), "lies in slice 3"),
    ],
)
def test_a_bad_or_ambiguous_layer_gets_its_cause(command, layer, cause):
    picture("a.png")
    write("a.geojson", layer)
    status, errors, _ = command("import", "a.geojson")
    assert status == 1 and cause in errors[0]


def test_lines_points_and_polygons_are_strokes_by_class(command):
    grid = write_map("a.tif", HALVES, *UTM)
    line = {"type": "LineString", "coordinates": [grid @ (5.5, 5.5), grid @ (50.5, 9.5)]}
    point = {"type": "Point", "coordinates": grid @ (30.5, 50.5)}
    speck = polygons(lambda at: grid @ (at[0] / 200 + 9, at[1] / 200 + 40))
    marks = [(line, "water"), (point, "Built"), (speck, "Built")]
    Path("strokes").mkdir()
    write("strokes/a.geojson", collection(*(feature(at, **{"class": name}) for at, name in marks)))
    assert command("a.tif", "--scribbles", "strokes")[0] == 0
    result = segment.load("segmented/a.json")
    assert result.classes == {1: "Built", 2: "water"}
    assert np.array_equal(result.labels, np.where(HALVES > 99, 1, 2))
    write("numbers.geojson", collection(feature(line, id=7), feature(point, id=3)))
    numbered = segment.ncut("a.tif", scribbles="numbers.geojson")
    assert np.array_equal(numbered.labels, np.where(HALVES > 99, 3, 7))


def test_imported_lines_teach_and_the_model_fills_in_the_rest(command, monkeypatch):
    without_dinov2(monkeypatch)
    picture("a.png", HALVES)
    lines = [{"type": "LineString", "coordinates": [(4, row), (60, row)]} for row in (12, 50)]
    write("a.geojson", collection(feature(lines[0], kind="dark"), feature(lines[1], kind="light")))
    assert np.count_nonzero(imported(command, "a.geojson").labels) == 2 * 57
    assert command("learn", "out", "-o", "model")[0] == 0
    names = names_of(segment.load("out/a.json"))
    assert (names[:32] == "dark").all() and (names[32:] == "light").all()


def test_polygons_are_a_mask_of_pictures_tiles_and_volumes():
    grid = write_map("a.tif", HALVES, *UTM)
    write("area.geojson", collection(feature(polygons(lambda point: grid @ point))))
    inside = burned((64, 64)) > 0
    assert np.array_equal(segment.read_image("a.tif", mask="area.geojson").mask, inside)
    tiled = segment.read_image("a.tif", mask="area.geojson", tile=32)
    assert np.array_equal(tiled.read(np.s_[8:40, 30:64]).mask, inside[8:40, 30:])
    tifffile.imwrite("b.tif", np.stack([HALVES] * 2), imagej=True, metadata={"axes": "ZYX"})
    write("area.geojson", collection(feature(polygons())))
    assert np.array_equal(segment.read_image("b.tif", mask="area.geojson").mask, [inside] * 2)
    write("area.geojson", feature({"type": "Point", "coordinates": [3, 3]}))
    with pytest.raises(segment.InputError, match="a mask needs polygons"):
        segment.read_image("b.tif", mask="area.geojson")
