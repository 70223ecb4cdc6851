"""Touching nuclei, given their foreground and their count, beside a watershed."""

import numpy as np
import tifffile
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.segmentation import watershed

import segment
from benchmarks.tools import arguments, table, timed
from segment.metrics import covering


def distance_watershed(mask: np.ndarray, spacing: int) -> np.ndarray:
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
    peaks = peak_local_max(depth, spacing, labels=ndimage.label(mask)[0], exclude_border=False)
    markers = np.zeros(mask.shape, int)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-depth, markers, mask=mask)


def main() -> None:
    folder = arguments(__doc__).parse_args().data / "nuclei"
    sets = {
        f"{axes}-D": [tifffile.imread(folder / f"{kind}{axes}d.tif") for kind in ("img", "mask")]
        for axes in (2, 3)
    }
    image, truth = sets["2-D"]
    sets["2-D, tiled 3×3"] = [
        np.tile(np.pad(image, 1), (3, 3)),
        np.block(
            [
                [np.pad(truth + (truth > 0) * 1000 * (3 * row + column), 1) for column in range(3)]
                for row in range(3)
            ]
        ),
    ]
    segment.ncut(image, 2, recipe="shi-malik")
    rows = []
    for name, (image, truth) in sets.items():
        mask = truth > 0
        count = len(np.unique(truth[mask]))
        result, seconds = timed(
            segment.ncut, image, count, recipe="shi-malik", mask=mask, channel_axis=None
        )
        peer = max(
            covering(distance_watershed(mask, spacing)[mask], truth[mask])
            for spacing in (2, 3, 5, 7)
        )
        rows.append([name, count, covering(result.labels[mask], truth[mask]), seconds, peer])
    table(
        [
            "Nuclei",
            "k",
            "shi-malik covering",
            "Seconds",
            "Watershed covering, best of four spacings",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
