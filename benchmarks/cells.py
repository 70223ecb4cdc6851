"""Accuracy of cells grown from nuclei, on generated fields: python -m benchmarks.cells

The seeds from 1000 are for reporting. The settings were chosen on the seeds below 10.
"""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_li, threshold_otsu
from skimage.segmentation import expand_labels, watershed

import segment
from benchmarks.generated_cells import LAYOUTS, STAINS, Cells, generate
from benchmarks.tools import arguments, table
from segment.metrics import object_accuracy
from segment.metrics.objects import object_accuracies

FIRST_SEED = 1000
VOLUME, SPACING = (32, 128, 128), (2.0, 1.0, 1.0)


def peers(field: Cells, nuclei: np.ndarray, spacing: tuple[float, ...]) -> dict[str, list]:
    """Each peer's labels from the same nuclei, at each of its settings."""
    stain = ndimage.gaussian_filter(field.pixels[..., 1].astype(float), 1.5 / np.array(spacing))
    masks = [(stain > level(stain)) | (nuclei > 0) for level in (threshold_otsu, threshold_li)]
    masks += [*map(ndimage.binary_fill_holes, masks), None]
    reliefs = stain, -stain, ndimage.distance_transform_edt(nuclei == 0, spacing)
    return {
        "distance": [expand_labels(nuclei, reach, spacing) for reach in (6, 9, 12, 16, 24, 48)],
        "watershed": [watershed(relief, nuclei, mask=mask) for relief in reliefs for mask in masks],
    }


def scores(labels: np.ndarray, field: Cells) -> np.ndarray:
    """The accuracy at an IoU of 0.5 and of 0.75."""
    return object_accuracies(labels, field.cells)[[0, 5]]


def row(name: str, fields: list[Cells], spacing: tuple[float, ...]) -> list[object]:
    ours, theirs = [], []
    for field in fields:
        result = segment.ncut(field.pixels, channel_axis=-1, spacing=spacing, cell_channel=1)
        ours.append([object_accuracy(result.nuclei, field.nuclei), *scores(result.labels, field)])
        found = peers(field, result.nuclei, spacing).values()
        theirs.append([[scores(labels, field) for labels in settings] for settings in found])
    best = [np.mean(peer, axis=0).max(axis=0) for peer in zip(*theirs, strict=True)]
    count = sum(int(field.cells.max()) for field in fields)
    return [name, count, *np.mean(ours, axis=0), *(f"{low:.2f} / {high:.2f}" for low, high in best)]


def main() -> None:
    parser = arguments(__doc__, data=False)
    parser.add_argument("--fields", type=int, default=6, help="of each kind, in 2-D")
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().fields)
    rows = [
        row(f"{stain}, {layout}", [generate(layout, stain, seed) for seed in seeds], (1.0, 1.0))
        for stain in STAINS
        for layout in LAYOUTS
    ]
    for stain in STAINS:
        volumes = [generate(layout, stain, FIRST_SEED, VOLUME, SPACING) for layout in LAYOUTS[:2]]
        rows.append(row(f"{stain}, volumes", volumes, SPACING))
    headings = "Fields", "Cells", "Nuclei", "Cells at IoU 0.5", "At 0.75", "Distance", "Watershed"
    table(headings, rows)


if __name__ == "__main__":
    main()
