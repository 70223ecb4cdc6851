import numpy as np
import pytest
import tifffile
from scipy import ndimage

import segment
from tests.pictures import agreement, assert_connected_regions, same_regions


def balls(shape, centres, radius, spacing=1):
    """Each voxel's nearest centre, from 1, or 0 beyond `radius`."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances = np.linalg.norm(places[..., None, :] - centres, axis=-1)
    return (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) <= radius)


@pytest.mark.parametrize("recipe", ["intensity", "shi-malik"])
def test_two_balls_and_their_background(recipe, rng):
    truth = balls((16, 40, 40), [[16, 10, 10], [16, 28, 28]], 8, spacing=(2, 1, 1))
    volume = (truth > 0) + rng.normal(0, 0.05, truth.shape)
    result = segment.ncut(volume, 3, recipe=recipe, channel_axis=None, spacing=(2, 1, 1))
    assert agreement(result.labels, truth) > 0.97
    assert result.overlay().ndim == 3


@pytest.mark.parametrize("axes", [2, 3])
def test_touching_nuclei_are_cut_at_their_necks(axes, rng):
    centres = np.array([[8, 8, 8], [8, 8, 19], [8, 19, 19], [8, 34, 8]])[:, -axes:]
    truth = balls((17, 44, 28)[-axes:], centres, 6.5)
    image = rng.normal(100, 8, truth.shape)
    labels = segment.ncut(image, 4, recipe="shi-malik", mask=truth > 0, channel_axis=None).labels
    assert agreement(labels, truth) > 0.9


def test_hundreds_of_pieces_are_solved_one_by_one(rng):
    mask = np.tile(balls((14, 24), [[7, 7], [7, 16]], 5.2) > 0, (15, 10))
    result = segment.ncut(rng.normal(size=mask.shape), 300, recipe="shi-malik", mask=mask)
    assert_connected_regions(result.labels, 300)
    pieces = ndimage.label(mask)[0]
    assert {len(np.unique(result.labels[pieces == piece])) for piece in range(1, 151)} == {2}
    assert result.spectrum.report.components == 150


def test_a_volume_keeps_its_spacing_from_file_to_file(command, tmp_path):
    truth = np.broadcast_to(np.arange(20) > 8, (3, 12, 20))
    tifffile.imwrite(
        tmp_path / "cells.tif",
        np.uint16(truth) * 900,
        imagej=True,
        resolution=(4, 2),
        metadata={"axes": "ZYX", "spacing": 1.5, "unit": "um"},
    )
    assert command("cells.tif", "-k", 2, "--export", "masks,csv,boundaries")[0] == 0
    with tifffile.TiffFile("segmented/cells.labels.tif") as tiff:
        assert tiff.series[0].axes == "ZYX"
        assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["unit"]) == (1.5, "um")
        assert tiff.pages[0].resolution == (4, 2)
        assert same_regions(tiff.asarray(), truth)
    assert (tmp_path / "segmented/cells.overlay.png").exists()
