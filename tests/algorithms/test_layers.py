import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

import gpulab as gl
from gpulab.algorithms import conv2d, convolution, dense, geometry, max_pool2d, softmax
from tests.algorithms import reference

pytestmark = pytest.mark.usefixtures("device")
METHODS = ["direct", "im2col", "implicit"]


def normal(*shapes, dtype=np.float32):
    rng = np.random.default_rng(shapes[0])
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=12)
@given(st.integers(1, 3), pairs(1, 9), pairs(5, 11), pairs(1, 5), pairs(1, 3), pairs(0, 3))
def test_convolution(method, count, depths, image, window, stride, padding):
    x, w, bias = normal((count, depths[0], *image), (depths[1], depths[0], *window), depths[1])
    expected = reference.convolve(x, w, bias, padding, stride)
    y = conv2d(x, w, bias, stride, padding, method=method)
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, expected, atol=1e-4)
    x, w = (gl.asarray(each).transpose(0, 2, 3, 1) for each in (x, w))
    y = conv2d(x, w, bias, stride, padding, "NHWC", method)
    np.testing.assert_allclose(y.get(), np.moveaxis(expected, 1, -1), atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-2), (np.float64, 1e-12)])
def test_convolution_keeps_the_type(method, dtype, tolerance):
    x, w = normal((3, 8, 9, 7), (72, 8, 3, 3), dtype=dtype)
    y = conv2d(x, w, padding=1, method=method)
    assert y.dtype == dtype
    np.testing.assert_allclose(y, reference.convolve(x, w, np.zeros(72)), atol=tolerance)


@pytest.mark.parametrize("method", ["im2col", "implicit"])
def test_convolution_in_batches(method, monkeypatch):
    monkeypatch.setattr(geometry, "MAX_PIXELS", 100)
    monkeypatch.setattr(convolution, "MAX_PATCH_ELEMENTS", 2700)
    x, w, bias = normal((5, 3, 5, 5), (3, 3, 3, 3), 3)
    y = conv2d(x, w, bias, padding=1, method=method)
    np.testing.assert_allclose(y, reference.convolve(x, w, bias), atol=1e-4)


@pytest.mark.parametrize(
    ("method", "activation"), [("direct", "tanh"), ("im2col", "sigmoid"), ("implicit", "relu")]
)
def test_an_activation_follows_the_bias(method, activation):
    x, w, bias = normal((2, 3, 5, 5), (3, 3, 3, 3), 3)
    function = reference.ACTIVATIONS[activation]
    y = conv2d(x, w, bias, padding=1, method=method, activation=activation)
    np.testing.assert_allclose(y, function(reference.convolve(x, w, bias)), atol=1e-5)


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
def test_dividing_by_multiplying(d, n):
    factor, shift = geometry.divisor(d)
    assert factor < 2**32
    for each in (n, n - n % d, max(0, n - n % d - 1), 2**31 - 1):
        assert each * factor >> shift == each // d


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
@given(pairs(1, 8), pairs(3, 9), pairs(1, 3), st.none() | pairs(1, 3))
def test_pooling_of_negative_numbers(dtype, counts, image, size, stride):
    x = (10 * normal((*counts, *image))[0] - 100).astype(dtype)
    expected = reference.max_pool(x, size, stride)
    np.testing.assert_array_equal(max_pool2d(x, size, stride), expected, strict=True)
    y = max_pool2d(np.moveaxis(x, 1, -1), size, stride, layout="NHWC")
    np.testing.assert_array_equal(np.moveaxis(y, -1, 1), expected)


def test_pooling_shows_nan():
    assert np.isnan(max_pool2d([[[[1, np.nan], [3, 2]]]])).all()


@pytest.mark.parametrize("leading", [(), (37,), (2, 5), (0,)])
def test_dense(leading):
    x, w, bias = normal((*leading, 19), (11, 19), 11)
    np.testing.assert_allclose(dense(x, w, bias), x.astype(float) @ w.T + bias, atol=1e-4)


def test_dense_with_an_activation():
    assert dense([1, 2], [[1, 1], [-1, -1]], [1, 1], "relu").tolist() == [4, 0]


@pytest.mark.parametrize(
    "logits", [[1000, 1000], [[-1000, -1001, -np.inf]], *normal((300, 10), (2, 20000))]
)
def test_softmax_does_not_overflow(logits):
    for axis in (0, -1)[np.isinf(logits).any() * 1 :]:
        expected = scipy.special.softmax(np.array(logits, float), axis)
        np.testing.assert_allclose(softmax(logits, axis), expected, rtol=1e-5)


def test_empty_input():
    assert conv2d(np.ones((0, 2, 4, 4)), np.ones((3, 2, 3, 3))).shape == (0, 3, 2, 2)
    assert conv2d(np.ones((1, 0, 1, 1)), np.ones((1, 0, 1, 1)), [5]).item() == 5
    assert max_pool2d(np.ones((0, 2, 4, 4))).shape == (0, 2, 2, 2)
    assert softmax(np.ones((0, 3))).shape == (0, 3)


X, W = np.ones((1, 3, 4, 4)), np.ones((2, 3, 3, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: conv2d(X, W[:, :2]), r"has 3 channels, but w \(2, 2, 3, 3\) is for 2"),
        (lambda: conv2d(X[0], W), "4-dimensional"),
        (lambda: conv2d(X, W, [1, 2, 3]), "2 outputs, but bias has 3"),
        (lambda: conv2d(X[:, :, :2], W), "3 x 3 does not fit into an image of 2 x 4"),
        (lambda: conv2d(X, W, stride=0), "stride must be an integer of at least 1"),
        (lambda: conv2d(X, W, padding=(1, 1, 1)), "a number or a pair"),
        (lambda: conv2d(X, W, padding=10**9), "up to 2"),
        (lambda: conv2d(X, W, method="fft"), "'implicit', not 'fft'"),
        (lambda: conv2d(X * 1j, W), "real numbers"),
        (lambda: conv2d(X, W, activation="gelu"), "'sigmoid', not 'gelu'"),
        (lambda: max_pool2d(X, 5), "does not fit"),
        (lambda: dense(X, W[0, 0]), "is for 3 inputs"),
        (lambda: softmax(X, axis=4), "axis=4"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(gl.Error, match=message):
        call()
