"""Time and memory as inputs grow: pixel graphs, large photos, a volume, and batches."""

import compileall
import itertools
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import tifffile
from scipy import ndimage
from skimage.segmentation import slic

import segment
from benchmarks.tools import arguments, command_cost, in_process, load, table, timed, val_paths

PIXEL_CUT = """
import sys, time, tracemalloc, numpy, segment
photo = numpy.load(sys.argv[1])
segment.ncut(photo[:200, :200], 8, recipe="shi-malik")
seconds = []
for _ in range(3):
    started = time.perf_counter()
    solve = segment.ncut(photo, 8, recipe="shi-malik").spectrum.report.seconds
    seconds.append((time.perf_counter() - started, solve))
tracemalloc.start()
segment.ncut(photo, 8, recipe="shi-malik")
print(*numpy.median(seconds, axis=0), tracemalloc.get_traced_memory()[1] / 1e9)
"""
MEMORY_CAP_KB = 3_000_000


def pixel_graphs(data: Path, folder: Path) -> None:
    """Ten photos one at a time, and the same ten as one picture."""
    photos = [photo for photo in map(load, val_paths(data)) if photo.shape[0] == 321][:10]
    costs = []
    for photo in [*photos, np.vstack([np.hstack(photos[:5]), np.hstack(photos[5:])])]:
        np.save(folder / "photo.npy", photo)
        costs.append(np.array(in_process("-c", PIXEL_CUT, folder / "photo.npy")[2], float))
    one, ten = np.mean(costs[:-1], axis=0), costs[-1]
    table(
        ["shi-malik, k = 8", "Seconds", "Of which the solver", "Peak GB allocated"],
        [["0.15 megapixels", *one], ["1.5 megapixels", *ten], ["Ratio", *ten / one]],
    )


def mask_pieces(data: Path, folder: Path) -> None:
    """Pairs of touching discs, cut into fewer labels than pieces, as many, and more."""
    y, x = np.indices((14, 24))
    pair = (np.hypot(y - 7, x - 7) < 5.2) | (np.hypot(y - 7, x - 16) < 5.2)
    rows = []
    for recipe, share in itertools.product(("shi-malik", "intensity"), (0.5, 1, 2)):
        seconds = []
        for pieces in (100, 500, 5000):  # the first warms up
            mask = np.tile(pair, (pieces // 20, 20))
            image = np.random.default_rng(0).normal(100, 8, mask.shape)
            count = int(share * pieces)
            seconds.append(timed(segment.ncut, image, count, recipe=recipe, mask=mask)[1])
        rows.append([recipe, share, *seconds[1:], seconds[2] / seconds[1]])
    table(["Recipe", "k / pieces", "Seconds, 500 pieces", "5,000 pieces", "Ratio"], rows)


def large_photo(data: Path, path: Path, scale: float) -> None:
    """An enlarged photo with sensor-like grain, which stands in for a camera's file."""
    size = (round(4000 * scale), round(3000 * scale))
    pixels = np.array(PIL.Image.open(val_paths(data)[3]).resize(size, PIL.Image.Resampling.BICUBIC))
    rng = np.random.default_rng(0)
    for band in np.array_split(pixels, 50):
        band[:] = (band + 4 * rng.standard_normal(band.shape, np.float32)).clip(0, 255)
    PIL.Image.fromarray(pixels).save(path, quality=92)


def races(data: Path, folder: Path) -> None:
    """The whole command in turn with what it is held against: medians, after one run to warm up."""
    compileall.compile_dir(Path(segment.__file__).parent, quiet=1)  # as installing does
    large_photo(data, enlarged := folder / "12.jpg", 1)
    imports = partial(in_process, "-c", "import numpy, scipy.sparse, PIL.Image")
    rows = []
    for name, path, peer, rounds in (
        ("BSDS photo; imports", val_paths(data)[0], lambda _: imports()[0], 11),
        ("Enlarged JPEG; slic", enlarged, lambda path: timed(slic, load(path))[1], 3),
        (
            "Camera's JPEG; slic",
            data / "formats/Nikon_D90.jpg",
            lambda path: timed(slic, load(path))[1],
            3,
        ),
    ):
        command_cost(path, "-o", folder / "out")
        runs = [(*command_cost(path, "-o", folder / "out"), peer(path)) for _ in range(rounds)]
        ours, peak, theirs = np.median(runs, axis=0)
        rows.append([name, ours, peak, theirs, max(ours / theirs, theirs / ours)])
    cut_out = partial(in_process, "-m", "segment", "cutout", val_paths(data)[0], "-o")
    runs = [(*cut_out(folder / str(each))[:2], imports()[0]) for each in range(8)]
    ours, peak, theirs = np.median(runs[1:], axis=0)
    rows.append(["Cut-out of a BSDS photo; imports", ours, peak, theirs, ours / theirs])
    table(["Whole command", "Seconds", "Peak GB", "The other's seconds", "Longer / shorter"], rows)


def whole_commands(data: Path, folder: Path) -> None:
    out, sample = ["-o", folder / "out"], val_paths(data)[0]
    large_photo(data, folder / "12.jpg", 1)
    large_photo(data, folder / "120.jpg", 10**0.5)
    rng = np.random.default_rng(0)
    blobs = ndimage.zoom(rng.random((12,) * 3, np.float32), 256 / 12, order=1) > 0.6
    tifffile.imwrite(
        folder / "volume.tif",
        (500 + 900 * blobs + rng.normal(0, 90, blobs.shape)).astype(np.uint16),
    )
    rows = [
        [
            "BSDS photo, first run (compiles)",
            *command_cost(sample, *out, NUMBA_CACHE_DIR=str(folder / "cache")),
        ],
        ["120-megapixel JPEG", *command_cost(folder / "120.jpg", *out)],
        ["256³ volume", *command_cost(folder / "volume.tif", *out)],
    ]
    rows += [
        [f"100 photos, `--jobs {jobs}`", command_cost(sample.parent, *out, "--jobs", jobs)[0], ""]
        for jobs in (1, 2)
    ]
    table(["Whole command", "Seconds", "Peak GB"], rows)

    PIL.Image.new("1", (20_000, 20_000)).save(folder / "huge.png")
    for words in (["huge.png"], ["12.jpg", "--recipe", "shi-malik"]):
        capped = [
            "sh",
            "-c",
            f'ulimit -v {MEMORY_CAP_KB}; exec "$@"',
            "sh",
            sys.executable,
            "-m",
            "segment",
        ]
        run, seconds = timed(
            subprocess.run, [*capped, *words], cwd=folder, capture_output=True, text=True
        )
        print(
            f"Under a 3 GB cap, status {run.returncode} after {seconds:.1f} s: {run.stderr}", end=""
        )


def main() -> None:
    parts = {
        "pixels": pixel_graphs,
        "pieces": mask_pieces,
        "races": races,
        "commands": whole_commands,
    }
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, part in parts.items():
            if options.only in (None, name):
                part(Path(os.path.abspath(options.data)), Path(folder))


if __name__ == "__main__":
    main()
