import numpy as np
import pytest
from scipy import ndimage

from segment.models import convolution
from segment.models.convolution import PaddedTensor, layer


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("edge", [True, False])
@pytest.mark.parametrize(
    ("shape", "outputs"),
    [
        ((1, 1, 1, 16), 4),
        ((3, 5, 13, 32), 32),
        ((2, 6, 25, 48), 20),
        ((2, 7, 2, 32), 48),
        ((1, 8, 9, 28), 32),
    ],
)
def test_a_layer_is_scipys_correlation(rng, shape, outputs, edge, wide, monkeypatch):
    monkeypatch.setattr(convolution, "has_wide_registers", lambda: wide)
    values = rng.normal(size=shape).astype(np.float32)
    taps = rng.normal(size=(3, 3, shape[-1], outputs)).astype(np.float32)
    bias = rng.normal(size=outputs).astype(np.float32)
    expected = np.zeros((*shape[:-1], outputs)) + bias
    for source, target in np.ndindex(taps.shape[2:]):
        expected[..., target] += ndimage.correlate(
            values[..., source],
            taps[None, ..., source, target],
            mode="nearest" if edge else "constant",
        )
    found = layer(PaddedTensor.of(values), {"a.weight": taps, "a.bias": bias}, "a", edge=edge)
    assert found.values[..., :outputs] == pytest.approx(expected.clip(0), abs=2e-4)
