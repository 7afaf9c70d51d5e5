import numpy as np
import pytest
import reference
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import gpulab as gl
from gpulab.algorithms import layers
from gpulab.core.module import LIBRARY

pytestmark = pytest.mark.usefixtures("device")
sizes = st.integers(1, 40)


def normal(*shapes):
    rng = np.random.default_rng(shapes[0])
    return [rng.normal(size=shape).astype(np.float32) for shape in shapes]


def nhwc(x):
    return gl.asarray(np.moveaxis(x, 1, -1))


@pytest.mark.parametrize("filters", [4, 20, 64, 132])
@given(
    st.integers(1, 5),
    st.integers(1, 5),
    st.integers(3, 9),
    st.integers(3, 9),
    st.integers(1, 3),
    st.integers(0, 2),
)
def test_convolution(filters, images, fours, height, width, size, padding):
    x, weight, bias = normal(
        (images, 4 * fours, height, width), (filters, 4 * fours, size, size), filters
    )
    y = layers.conv_relu(nhwc(x), nhwc(weight), gl.asarray(bias), padding).get()
    expected = np.maximum(reference.convolve(x, weight, bias, padding), 0)
    np.testing.assert_allclose(np.moveaxis(y, -1, 1), expected, atol=1e-4)


@given(st.integers(1, 3), sizes, st.integers(3, 9), st.integers(3, 9), st.integers(1, 3))
def test_pooling_of_negative_numbers(images, channels, height, width, size):
    (x,) = normal((images, channels, height, width))
    x -= 10
    y = layers.max_pool(nhwc(x), size).get()
    np.testing.assert_array_equal(np.moveaxis(y, -1, 1), reference.max_pool(x, size))


@given(sizes, sizes, sizes, st.booleans())
def test_dense(rows, inputs, outputs, relu):
    x, weight, bias = normal((rows, inputs), (outputs, inputs), outputs)
    y = layers.dense(*map(gl.asarray, (x, weight, bias)), relu).get()
    expected = x.astype(float) @ weight.T + bias
    np.testing.assert_allclose(y, np.maximum(expected, 0) if relu else expected, atol=1e-4)


@pytest.mark.parametrize("logits", [[[1000, 1000]], [[-1000, -1001, -999]], normal((300, 10))[0]])
def test_softmax_does_not_overflow(logits):
    logits = np.array(logits, np.float32)
    outputs = (
        np.full_like(logits, np.nan),
        np.full(len(logits), -1),
        np.zeros(len(logits), np.float32),
    )
    layers.softmax(logits, *outputs)
    expected = scipy.special.softmax(logits.astype(float), axis=1)
    for found, wanted in zip(outputs, (expected, expected.argmax(1), expected.max(1)), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5)


@pytest.mark.parametrize("tile", [8, 16])
@given(sizes, sizes, sizes)
def test_tiled_matmul(tile, m, n, k):
    a, b = normal((m, k), (k, n))
    c = np.full((m, n), np.nan, np.float32)
    kernel = gl.load("matmul/tiled", {"TILE": tile}).matmul_tiled
    kernel(a, b, c, m, n, k, grid=(-(-n // tile), -(-m // tile)), block=(tile, tile))
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-4)


def test_the_convolution_is_in_bounds_without_the_optimiser():
    source = (LIBRARY / "conv/implicit_gemm.cu").read_text()
    kernel = gl.compile(source, {"TILE_PIXELS": 32, "TILE_FILTERS": 16}).conv_relu_implicit_gemm
    x, weight, bias = normal((2, 4, 5, 7), (20, 4, 3, 3), 20)
    y = np.full((2, 5, 7, 20), np.nan, np.float32)
    kernel(nhwc(x), nhwc(weight), bias, y, (2, 5, 7, 4, 20, 3, 1), grid=(3, 2), block=8)
    expected = np.maximum(reference.convolve(x, weight, bias), 0)
    np.testing.assert_allclose(np.moveaxis(y, -1, 1), expected, atol=1e-4)
