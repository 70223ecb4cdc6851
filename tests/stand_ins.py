"""Small files and arrays with the names that the manual's examples use."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import PIL.Image
import tifffile
from scipy import ndimage

import segment
from tests.pictures import RED_ON_BLUE, ROOT, field, photographed, quadrants, sample

NUCLEI = field((64, 96), 16)
SQUARES = np.uint8([[200, 40, 40], [40, 160, 60], [40, 60, 200], [230, 220, 90]])[quadrants(48)]
CAT = sample("coffee", 2)[:160, 40:]  # large enough for the examples' points


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        path.write_text(json.dumps(content))
    else:
        PIL.Image.fromarray(content).save(path)


def strokes_on(picture):
    strokes = np.zeros(picture.shape[:2], np.uint8)
    row, column = np.floor_divide(strokes.shape, 2)
    strokes[row - 2 : row + 2, column - 5 : column + 5] = 1
    strokes[1:4, 1:-1] = 2
    return strokes


def write_clip():
    """Four frames, one a second, of a disc that moves near the examples' point."""
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 1, width=256, height=176)
        for time in range(4):
            inside = np.hypot(*(np.indices((176, 256)).T - [130, 200 - 4 * time]).T) < 36
            pixels = np.uint8(np.where(inside[..., None], [180, 90, 60], [70, 110, 150]))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    strokes = np.zeros((176, 256), np.uint8)
    strokes[125:135, 190:210], strokes[5:10, 5:250] = 1, 2
    write("first.png", strokes)


def write_annotations():
    square = [4, 4, 20, 4, 20, 20, 4, 20]
    write("val2017/a.png", SQUARES)
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 48, "height": 48}],
        "categories": [{"id": 1, "name": "red"}, {"id": 2, "name": "yellow"}],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "segmentation": [square]},
            {"id": 2, "image_id": 1, "category_id": 2, "segmentation": [[24 + x for x in square]]},
        ],
    }
    write("annotations/instances_val2017.json", coco)
    write("scene.tif", SQUARES)
    ring = np.reshape(square + square[:2], (-1, 2)).tolist()
    feature = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    write("fields.geojson", {"type": "FeatureCollection", "features": [feature]})


def write_files():
    """Fill the current folder."""
    write("images/coffee.png", sample("coffee", 6))
    write("images/coins.png", sample("coins", 4))
    shutil.copy(ROOT / "images" / "nuclei.png", "images")
    write("cat.jpg", CAT)
    write("strokes.png", strokes_on(CAT))
    for name in ("mask.png", "truth/cat.png", "BSDS500/groundTruth/val/cat.png"):
        write(name, np.uint8(CAT[..., 0] > 100) * 255)
    for index, name in enumerate("abc"):
        write(f"{name}.jpg", np.rot90(SQUARES, index))
    write("photos/a.png", RED_ON_BLUE[::2, ::2])
    for name in ("new.png", "examples/images/a.png", "frames/1.png", "frames/2.png"):
        write(name, SQUARES)
    write("examples/labels/a.png", np.uint8(quadrants(48) % 2 + 1))

    nuclei = photographed(NUCLEI)
    write("plate/A01_dapi.tif", nuclei)
    write("plate/A01_gfp.tif", photographed(ndimage.grey_dilation(NUCLEI, 7)))
    write("new-cells/a.png", nuclei)
    tifffile.imwrite("slide.svs", nuclei, tile=(32, 32))
    tifffile.imwrite("cells.ome.tif", np.stack([nuclei] * 4), metadata={"axes": "TYX"})
    write_clip()
    write_annotations()


def variables(page):
    """What a page's Python examples take as given."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(90, 2)) + 9 * (np.arange(90) % 3)[:, None]
    image = sample("coffee", 6)
    given = {
        "segment": segment,
        "image": image,
        "images": [SQUARES],
        "labels": [quadrants(48) % 2 + 1],
        "strokes": {"editing": "strokes.png", "large": "first.png"}.get(page, strokes_on(image)),
        "better_strokes": strokes_on(image)[:, ::-1],
        "tokens": image[::8, ::8].astype(float),
        "points": points,
        "new_points": points[:5],
        "frame": points,
        "new_frame": points[:5],
    }
    return given | ({"result": segment.ncut(SQUARES)} if page == "explorer" else {})
