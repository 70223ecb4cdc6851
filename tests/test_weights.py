"""The shipped weights still give the regions that they gave when they were judged.

`python -m tests.test_weights` writes the references again, for new weights that are meant.
"""

import numpy as np
import PIL.Image
import pytest

import segment
from tests.pictures import ROOT, sample

CASES = [
    (recipe, name)
    for recipe in ("photo", "deep")
    for name in ("astronaut", "chelsea", "coffee", "coins")
]


def reference(recipe, name):
    return ROOT / "tests" / "references" / f"{name}.{recipe}.png"


def labels_of(recipe, name):
    return segment.ncut(sample(name), recipe=recipe).labels[::2, ::2]


@pytest.mark.parametrize(("recipe", "name"), CASES)
def test_the_samples_keep_their_regions(recipe, name, request):
    if recipe == "deep":
        request.getfixturevalue("dinov2")
    expected = segment.read_labels(reference(recipe, name))[0]
    labels = labels_of(recipe, name)
    # Not equality, as another CPU's rounding can move a merge.
    assert segment.metrics.covering(labels, expected) > 0.85
    assert segment.metrics.covering(expected, labels) > 0.85


if __name__ == "__main__":
    for case in CASES:
        PIL.Image.fromarray(labels_of(*case).astype(np.uint8)).save(reference(*case), optimize=True)
