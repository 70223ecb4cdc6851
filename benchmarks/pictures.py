"""Redraws the pictures of the README and the manual: all of them, or those that are named."""

import argparse
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.sparse.linalg import ArpackError
from skimage import draw as shapes
from skimage import graph, segmentation, transform
from sklearn import datasets

import segment
from benchmarks.generated_cells import generate
from benchmarks.method_pictures import method
from benchmarks.panels import IMAGES, INCHES, draw, panels, sample, save
from segment.cli import main
from tests.browser import User, chromium, exploring

SAMPLES = ("coffee", "chelsea", "astronaut", "coins")
PAINTS = np.uint8([[0, 0, 0], [0, 150, 255], [255, 235, 0]])


def on_chequers(rgba: np.ndarray) -> np.ndarray:
    ground = 255 - 45 * (np.sum(np.indices(rgba.shape[:2]) // 16, axis=0) % 2)[..., None]
    alpha = rgba[..., 3:] / 255
    return np.uint8(alpha * rgba[..., :3] + (1 - alpha) * ground)


def moving_camera(photo: np.ndarray, count: int) -> np.ndarray:
    """Make a clip of a photo, by panning, turning and zooming."""
    height, width = photo.shape[:2]
    frames = []
    for time in np.linspace(0, 1, count):
        camera = transform.SimilarityTransform(
            scale=0.95 - 0.25 * time,
            rotation=0.16 * time,
            translation=(0.26 * width * time, 0.02 * height * time),
        )
        frames.append(transform.warp(photo, camera, order=3, preserve_range=True))
    return np.uint8(frames)


def regions() -> None:
    coffee = sample("coffee")
    result = segment.ncut(coffee)
    save("readme/overlay", np.hstack([coffee, result.recut(6).overlay()]))
    save("readme/regions", result.overlay())
    counts = {f"-k {count}": result.recut(count).overlay() for count in (3, 20)}
    save("manual/regions", panels({"No options": result.overlay()} | counts))
    styles = {f"--overlay {style}": result.overlay(style) for style in ("fill", "outline", "mean")}
    borders = {"--export boundaries": ndimage.maximum_filter(result.boundaries(), 3)}
    save("manual/outputs", panels(styles | borders))


def scribbles() -> None:
    coffee = sample("coffee")
    strokes = np.zeros(coffee.shape[:2], int)
    strokes[40:370, 285:293] = 1
    strokes[6:14, 10:580] = strokes[6:390, 10:18] = strokes[6:390, 572:580] = 2
    pictures = {
        "Two strokes": np.where(strokes[..., None] > 0, PAINTS[strokes], coffee),
        "--scribbles": segment.ncut(coffee, scribbles=strokes).overlay(),
    }
    save("manual/scribbles", panels(pictures))


def inputs() -> None:
    coffee = sample("coffee")
    mask = np.zeros(coffee.shape[:2], bool)
    mask[shapes.ellipse(200, 285, 195, 215, mask.shape)] = True
    result = segment.ncut(coffee, mask=mask)
    save("manual/inputs", panels({"An image": coffee, "A mask": mask, "--mask": result.overlay()}))


def objects() -> None:
    nuclei = sample("nuclei")
    result = segment.ncut(nuclei)
    save("readme/objects", result.overlay()[:400, :600])
    coins = segment.ncut(sample("coins"), recipe="objects")
    pictures = {
        "nuclei.png": nuclei,
        f"{result.n_segments} nuclei": result.overlay(),
        f"{coins.n_segments} coins": coins.overlay(),
    }
    save("manual/objects", panels(pictures))


def assays() -> None:
    pixels = generate("colonies", "cytoplasm", seed=3).pixels
    low, high = np.quantile(pixels, [0.02, 0.998], axis=(0, 1))
    stains = ((pixels - low) / (high - low)).clip(0, 1) @ [[0.2, 0.3, 1], [0, 0.9, 0.1]]
    picture = np.uint8(255 * stains.clip(0, 1))
    image = segment.read_image(pixels, channel_axis=-1)
    cells = segment.ncut(image, cell_channel=1)
    pictures = {
        "Two stains": picture,
        "Nuclei": segment.ncut(image, recipe="objects").overlay(),
        "--cell-channel": cells.overlay(),
    }
    save("manual/assays", panels(pictures))


def editing() -> None:
    result = segment.ncut(sample("coffee"), 6)
    cup, drink, table = result.labels[[40, 150, 200], [290, 290, 580]].tolist()
    merged = result.merge(cup, drink)
    pictures = {
        "Six regions": result.overlay(),
        "merge joins the cup and the coffee": merged.overlay(),
        "remove clears the table": merged.remove(table).overlay(),
    }
    save("manual/editing", panels(pictures))


def batches() -> None:
    results = {name: segment.ncut(IMAGES / f"{name}.png") for name in (*SAMPLES, "nuclei")}
    pictures = {f"{name}: {each.recipe.name}": each.overlay() for name, each in results.items()}
    save("manual/batches", panels(pictures))


def importing() -> None:
    coins = sample("coins")
    centres = segment.ncut(coins, recipe="objects").regions()
    turns = np.linspace(0, 2 * np.pi, 9)
    rings = [
        np.c_[x + width / 1.9 * np.cos(turns), y + width / 1.9 * np.sin(turns)]
        for y, x, width in zip(
            *(centres[name] for name in ("centroid_y", "centroid_x", "equivalent_diameter")),
            strict=True,
        )
    ]
    features = [
        {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring.tolist()]}}
        for ring in rings
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "coins.geojson")
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        main(["import", str(path), "--images", str(IMAGES / "coins.png"), "-o", folder])
        result = segment.load(Path(folder, "coins.json"))
        figure = panels({"Polygons in GeoJSON": coins, "The imported result": result.overlay()})
    for ring in rings:
        figure.axes[0].plot(*ring.T - 0.5, ".-", color="yellow", linewidth=1, markersize=4)
    save("manual/importing", figure)


def large() -> None:
    side = 192
    tiled = segment.ncut(sample("nuclei"), recipe="objects", tile=side).overlay()
    tiled[::side] = tiled[1::side] = tiled[:, ::side] = tiled[:, 1::side] = PAINTS[2]
    clip = moving_camera(sample("coffee"), 13)
    labels = segment.ncut(clip, 5, frames=True).labels
    both = np.hsplit(draw(np.hstack(clip[[0, 12]]), np.hstack(labels[[0, 12]])), 2)
    frames = dict(zip(("Frame 0", "Frame 12 keeps its labels"), both, strict=True))
    save("manual/large", panels({"Tiles leave no seams": tiled} | frames))


def clustering() -> None:
    centres = [[0, 0], [7, 0], [0, 7], [8, 8], [15, 3]]
    sets = [
        (datasets.make_moons(600, noise=0.06, random_state=0)[0], 2),
        (datasets.make_circles(600, noise=0.05, factor=0.5, random_state=0)[0], 2),
        (datasets.make_blobs(600, centers=centres, random_state=0)[0], None),
    ]
    figure = Figure(figsize=(INCHES, 3), layout="constrained")
    for ax, (points, count) in zip(figure.subplots(1, 3), sets, strict=True):
        labels = segment.cluster(points, count).labels
        ax.scatter(*points.T, c=labels, s=10, cmap="tab10", vmin=0, vmax=9)
        ax.set(title=f"cluster(points{f', {count}' if count else ''})", xticks=[], yticks=[])
    save("manual/clustering", figure)


def cutouts() -> None:
    astronaut = segment.ncut(sample("astronaut"), recipe="deep").cutout().rgba
    save("readme/cutout", on_chequers(astronaut[:342]))  # in the other pictures' proportions
    coffee = segment.ncut(sample("coffee"), recipe="deep")
    hints = {
        "A point inside": ([(340, 280)], []),
        "A point inside, and one outside": ([(120, 290)], [(180, 130)]),
    }
    cuts = {title: on_chequers(coffee.cutout(*points).rgba) for title, points in hints.items()}
    figure = panels({"No hints": on_chequers(astronaut)} | cuts)
    for ax, sides in zip(figure.axes[1:], hints.values(), strict=True):
        for points, marker, colour in zip(sides, "PX", ("lime", "red"), strict=True):
            rows, columns = np.reshape(points, (-1, 2)).T
            ax.scatter(columns, rows, 130, colour, marker=marker, edgecolors="black")
    save("manual/cutouts", figure)


def video() -> None:
    clip = moving_camera(sample("coffee"), 13)
    cut = [on_chequers(rgba) for rgba in segment.cutout_video(clip).frames()]
    rows = [
        {f"Frame {index}": clip[index] for index in (0, 4, 8, 12)},
        {f"Cut-out {index}": cut[index] for index in (0, 4, 8, 12)},
    ]
    save("manual/video", panels(*rows))
    grid = np.vstack([np.hstack(clip[[0, 12]]), np.hstack([cut[0], cut[12]])])
    save("readme/video", np.uint8(transform.downscale_local_mean(grid, (2, 2, 1))))


def explorer() -> None:
    paths = [IMAGES / f"{name}.png" for name in (*SAMPLES, "nuclei")]
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        exploring(*paths, "-o", folder) as server,
    ):
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto(server.address)
        page.get_by_role("button", name="coffee.png").click()
        page.wait_for_timeout(8000)
        user = User(page, (400, 600)).ready()
        user.click((150, 290))
        page.mouse.move(*user.place((300, 150)))
        page.wait_for_timeout(8000)
        save("readme/explorer", page.screenshot())


def cut_normalized(photo: np.ndarray) -> np.ndarray:
    """scikit-image's cut, from the first random start at which its ARPACK does not break down."""
    labels = segmentation.slic(photo, n_segments=400, compactness=30)
    for seed in range(10):
        with suppress(ArpackError):
            rag = graph.rag_mean_color(photo, labels, mode="similarity")
            return graph.cut_normalized(labels, rag, rng=seed)
    raise RuntimeError("scikit-image's cut failed from every start")


def comparison() -> None:
    columns = []
    for name in SAMPLES:
        photo = sample(name)
        peer = cut_normalized(np.dstack([photo] * 3) if photo.ndim == 2 else photo) + 1
        ours = [segment.ncut(photo, recipe=recipe).overlay() for recipe in (None, "deep")]
        columns.append([draw(photo, peer), *ours])
    figure = panels(*(dict(zip(SAMPLES, row, strict=True)) for row in zip(*columns, strict=True)))
    for ax in figure.axes:
        ax.set_title("")
    titles = ["scikit-image", "segment", "--recipe deep"]
    for ax, title in zip(figure.axes[:: len(SAMPLES)], titles, strict=True):
        ax.set_ylabel(title, fontsize=13)
    save("readme/comparison", figure)


DRAWINGS = {
    each.__name__: each
    for each in (
        *(regions, scribbles, inputs, objects, assays, editing, batches, importing, large),
        *(clustering, cutouts, video, explorer, comparison, method),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(DRAWINGS))
    for name in parser.parse_args().names or DRAWINGS:
        DRAWINGS[name]()
