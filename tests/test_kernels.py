"""Compiled kernels against their own source, run as Python on the definitions in `simd`."""

import numpy as np
import pytest
from scipy import sparse

from segment._runtime.kernels import simd
from segment.spectral import blocks, products

WIDTHS = [simd.WIDTH, simd.WIDE, 2 * simd.WIDE]  # LLVM splits what the processor's registers lack


def assert_same_as_python(module, name, arguments, width, monkeypatch):
    """Run a kernel both ways on copies of `arguments`, and compare every array afterwards."""
    compiled, interpreted = (
        [np.copy(each) if np.ndim(each) else each for each in arguments] for _ in range(2)
    )
    getattr(module, name)(*compiled, width=width)
    monkeypatch.setattr(simd, "WIDTH", width)
    monkeypatch.setattr(module, "WIDTH", width)
    getattr(module, name).kernel_function(*interpreted)
    assert not all(map(np.array_equal, arguments, compiled))
    for found, expected in zip(compiled, interpreted, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize(
    "name", ["_laplace", "_sweep_forward", "_defect", "_sweep_backward", "_transfer"]
)
def test_sparse_kernels(name, width, rng, monkeypatch):
    matrix = sparse.random_array((20, 20), density=0.3, format="csr", dtype=np.float32, rng=rng)
    x, out, values, pair = (rng.random((rows, 32), np.float32) for rows in (20, 20, 1, 40))
    mass, steps = rng.random((2, 20), np.float32) / 4
    rest = {
        "_laplace": (mass, values, out),
        "_sweep_forward": (steps, out),
        "_defect": (mass, out),
        "_sweep_backward": (steps, mass, values, pair),
        "_transfer": (True, out),
    }
    arguments = matrix.indptr, matrix.indices, matrix.data, x, *rest[name], 3, 18
    assert_same_as_python(blocks, name, arguments, width, monkeypatch)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", ["_add_products", "_recombine", "_mix_precisely"])
def test_dense_kernels(name, width, rng, monkeypatch):
    x, y, image = rng.random((3, 11, 32), np.float32)
    mass, mix = 1 + rng.random(11), rng.random((32, 32))
    arguments = {
        "_add_products": (x, y, image, mass, np.zeros((64, 32))),
        "_recombine": (x, y.ravel(), 11, np.float32(mix), image, np.zeros((8, 32), np.float32)),
        "_mix_precisely": (x, image, mass, mix, mix[:1], np.zeros((11, 32)), np.zeros((1, 32))),
    }
    assert_same_as_python(products, name, (*arguments[name], 0, 11), width, monkeypatch)
