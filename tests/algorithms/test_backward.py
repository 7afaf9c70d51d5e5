"""The layers' backward passes, against float64 NumPy."""

import numpy as np
import pytest
import scipy.special
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpulab as gl
from gpulab.algorithms import (
    activation_backward,
    conv2d_backward,
    convolution_gradients,
    cross_entropy,
    cross_entropy_backward,
    dense_backward,
    geometry,
    max_pool2d_backward,
    softmax_backward,
)
from gpulab.arrays import gemm_model, planning
from gpulab.arrays.gemm_model import Choice
from gpulab.arrays.tilings import Tiling
from tests.algorithms import reference
from tests.algorithms.test_layers import normal, pairs

pytestmark = pytest.mark.usefixtures("device")


def assert_all_close(found, expected, atol=1e-4):
    for each, its_reference in zip(found, expected, strict=True):
        assert each.shape == its_reference.shape
        assert_allclose(np.asarray(each), its_reference, atol=atol, equal_nan=False)


def convolution(count, depths, image, window, stride, padding):
    """dy, x and w, and their gradients."""
    x, w = normal((count, depths[0], *image), (depths[1], depths[0], *window))
    y = reference.convolve(x, w, np.zeros(len(w)), padding, stride)
    (dy,) = normal(y.shape)
    return (dy, x, w), reference.convolve_backward(dy, x, w, padding, stride)


def channels_last(arrays):
    return [np.moveaxis(each, 1, -1) if each.ndim == 4 else each for each in arrays]


@pytest.fixture
def one_tiling(device, monkeypatch):
    """Each kind of product is then compiled once for the emulator, and not for each tile."""
    if device.emulated:
        monkeypatch.setattr(
            gemm_model, "choose", lambda *_: Choice(Tiling(16, 16, 16, 1, 1), 1, False)
        )
    yield
    planning.plans.clear()


@pytest.mark.usefixtures("one_tiling")
@settings(max_examples=6)
@given(st.integers(1, 3), pairs(1, 9), pairs(5, 11), pairs(1, 5), pairs(1, 3), pairs(0, 3))
@example(2, (4, 8), (6, 6), (1, 1), (1, 1), (0, 0))  # the patches are the pixels
@example(2, (4, 8), (7, 6), (1, 1), (2, 2), (0, 0))  # most pixels meet no tap
@example(1, (3, 2), (1, 2), (5, 5), (3, 3), (4, 3))  # some taps meet no pixel
@example(1, (1, 1), (5, 5), (2, 2), (99, 99), (0, 0))
# Few channels, which go through col2im:
@example(2, (3, 7), (11, 9), (7, 5), (2, 2), (3, 2))
@example(2, (1, 4), (8, 9), (2, 3), (3, 1), (0, 4))
@example(1, (2, 5), (1, 2), (5, 5), (3, 3), (4, 3))
def test_convolution(count, depths, image, window, stride, padding):
    arrays, expected = convolution(count, depths, image, window, stride, padding)
    assert_all_close(conv2d_backward(*arrays, stride=stride, padding=padding), expected)
    arrays = map(gl.asarray, channels_last(arrays))
    found = conv2d_backward(*arrays, stride=stride, padding=padding, layout="NHWC")
    assert all(isinstance(each, gl.Array) and each.c_contiguous for each in found)
    assert_all_close(found, channels_last(expected))


@pytest.mark.usefixtures("one_tiling")
@pytest.mark.parametrize("filters", [2, 6])
def test_convolution_of_views_in_batches(monkeypatch, filters):
    monkeypatch.setattr(convolution_gradients, "MAX_PATCH_ELEMENTS", 2700)
    monkeypatch.setattr(geometry, "MAX_PIXELS", 100)
    arrays, expected = convolution(5, (3, filters), (5, 5), (3, 3), 2, 1)
    views = [gl.asarray(each[::-1, :, ::-1].copy())[::-1, :, ::-1] for each in arrays]
    assert_all_close(conv2d_backward(*views, stride=2, padding=1), expected)


@pytest.mark.usefixtures("one_tiling")
def test_an_image_whose_patches_are_too_many_does_without_them(monkeypatch):
    monkeypatch.setattr(convolution_gradients, "MAX_PATCH_ELEMENTS", 10_000)
    arrays, (dx, _, _) = convolution(1, (1, 2), (20, 20), (9, 9), 1, 4)
    with gl.track_memory() as used:
        assert_allclose(conv2d_backward(*arrays, padding=4, wrt="x"), dx, atol=1e-4)
    assert used.peak < 4 * 10_000


@pytest.mark.usefixtures("one_tiling")
def test_wrt_chooses_the_gradients_and_their_order():
    arrays, (dx, dw, dbias) = convolution(2, (3, 2), (5, 5), (3, 3), 2, 1)
    assert_all_close(conv2d_backward(*arrays, stride=2, padding=1, wrt=["bias", "w"]), (dbias, dw))
    assert_allclose(conv2d_backward(*arrays, stride=2, padding=1, wrt="x"), dx, atol=1e-4)


@pytest.mark.usefixtures("one_tiling")
@pytest.mark.parametrize("leading", [(), (7, 5), (0,)])
def test_dense(leading):
    w, x, dy = normal((11, 19), (*leading, 19), (*leading, 11))
    rows = dy.reshape(-1, 11).astype(float)
    expected = dy.astype(float) @ w, rows.T @ x.reshape(-1, 19), rows.sum(axis=0)
    assert_all_close(dense_backward(dy, x, w), expected)


@settings(max_examples=15)
@given(pairs(1, 8), pairs(3, 9), pairs(1, 3), st.none() | pairs(1, 4))
@example((2, 12), (7, 7), (3, 3), (2, 2))
def test_pooling_with_ties_and_nan(counts, image, size, stride):
    rng = np.random.default_rng(image)
    values, odds = [-np.inf, -2, -1, np.nan], [0.4, 0.25, 0.25, 0.1]
    x = rng.choice(values, (*counts, *image), p=odds).astype(np.float32)
    dy = rng.integers(1, 99, reference.max_pool(x, size, stride).shape).astype(x.dtype)
    expected = reference.max_pool_backward(dy, x, size, stride).astype(x.dtype)
    assert_array_equal(max_pool2d_backward(dy, x, size, stride), expected, strict=True)
    found = max_pool2d_backward(*channels_last([dy, x]), size, stride, "NHWC")
    assert_array_equal(np.moveaxis(found, -1, 1), expected)


def test_pooling_of_integers_in_batches_keeps_infinity_to_the_winner(monkeypatch):
    monkeypatch.setattr(geometry, "MAX_PIXELS", 9)
    x = np.tile(np.uint8([[1, 3], [2, 3]]), (5, 1, 1, 1))
    dx = max_pool2d_backward(np.full((5, 1, 1, 1), np.inf, np.float32), x)
    assert_array_equal(dx, np.tile([[0, np.inf], [0, 0]], (5, 1, 1, 1)))


@pytest.mark.parametrize("activation", reference.ACTIVATIONS)
def test_activations_against_central_differences(activation):
    function, (x, dy) = reference.ACTIVATIONS[activation], normal((5, 7), (5, 7), dtype=float)
    expected = dy * (function(x + 1e-6) - function(x - 1e-6)) / 2e-6
    assert_allclose(activation_backward(dy, function(x), activation), expected, atol=1e-8)


def test_relu_stops_even_an_infinite_gradient():
    assert_array_equal(activation_backward([np.inf, 2, 3], [0, np.nan, 1], "relu"), [0, 2, 3])


@pytest.mark.parametrize(
    ("shape", "axis"), [((300, 10), -1), ((3, 50, 7), 1), ((3, 700), 1), ((3, 4, 5), (0, 2))]
)
def test_softmax(shape, axis):
    x, dy = normal(shape, shape)
    y = scipy.special.softmax(x.astype(float), axis)
    ahead, behind = (scipy.special.softmax(x + h * dy.astype(float), axis) for h in (1e-6, -1e-6))
    # The Jacobian is symmetric, so the gradient is also the derivative in the direction of dy.
    assert_allclose(
        softmax_backward(dy, y.astype(x.dtype), axis), (ahead - behind) / 2e-6, atol=1e-6
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-3), (np.float64, 1e-12)])
@pytest.mark.parametrize("shape", [(1, 1), (70, 10), (3, 1100)])
def test_cross_entropy(rng, shape, dtype, tolerance):
    logits = (1000 + rng.normal(0, 3, shape)).astype(dtype)
    labels = rng.integers(shape[1], size=shape[0])
    logs = scipy.special.log_softmax(logits.astype(float), axis=1)
    wanted = np.eye(shape[1])[labels]
    loss, gradient = cross_entropy(logits, labels), cross_entropy_backward(logits, labels)
    assert loss.dtype == gradient.dtype == dtype
    assert_allclose(loss, -(logs * wanted).sum() / len(labels), rtol=tolerance)
    assert_allclose(gradient * len(labels), np.exp(logs) - wanted, atol=tolerance)


def test_a_class_may_be_ruled_out():
    assert_allclose(cross_entropy([[0, -np.inf, 0]], [2]), np.log(2))
    assert_array_equal(cross_entropy_backward([[0, -np.inf, 0]], [2]), [[0.5, 0, -0.5]])


def test_a_label_on_the_device_that_is_no_class(device):
    logits, labels = gl.zeros((3, 2), np.float64), gl.asarray([0, 1, 1])
    assert_allclose(float(cross_entropy(logits, labels)), np.log(2))
    with gl.Graph() as graph:
        loss, gradient = cross_entropy(logits, labels), cross_entropy_backward(logits, labels)
    labels.set(np.array([-1, 1, 2]))
    graph()
    assert np.isnan(float(loss))
    assert np.isnan(gradient.get()).tolist() == [[True, True], [False, False], [True, True]]
    for function in cross_entropy, cross_entropy_backward:
        if device.emulated:
            with pytest.raises(gl.DataError, match=r"labels\[0\] is -1"):
                function(logits, labels)
        else:
            assert np.isnan(function(logits, labels).get()).any()


def ones(*shapes):
    return [np.ones(shape, np.float32) for shape in shapes]


def test_empty_input():
    dx, dw, dbias = conv2d_backward(*ones((0, 3, 2, 2), (0, 2, 4, 4), (3, 2, 3, 3)))
    assert dx.shape == (0, 2, 4, 4)
    assert_all_close((dw, dbias), (np.zeros((3, 2, 3, 3)), np.zeros(3)), atol=0)
    assert conv2d_backward(*ones((2, 1, 2, 2), (2, 0, 2, 2), (1, 0, 1, 1)), wrt="bias") == [8]
    dx = conv2d_backward(*ones((1, 0, 2, 2), (1, 1, 2, 2), (0, 1, 1, 1)), wrt="x")
    assert_array_equal(dx, np.zeros((1, 1, 2, 2)))
    assert max_pool2d_backward(*ones((0, 2, 2, 2), (0, 2, 4, 4))).shape == (0, 2, 4, 4)
    assert softmax_backward(*ones((0, 3), (0, 3))).shape == (0, 3)
    assert cross_entropy_backward(*ones((0, 3)), []).shape == (0, 3)
    assert np.isnan(cross_entropy(np.ones((0, 3)), []))


DY, X, W, LOGITS = ones((1, 2, 2, 2), (1, 3, 4, 4), (2, 3, 3, 3), (2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: conv2d_backward(DY, X, W, padding=1), r"2, 2\), but .* has \(1, 2, 4, 4\)"),
        (lambda: conv2d_backward(DY, X, W[:, :2]), "has 3 channels"),
        (lambda: conv2d_backward(DY, X, W, wrt=("x", "b")), "'bias', not 'b'"),
        (lambda: conv2d_backward(DY * 1j, X, W), "real numbers"),
        (lambda: dense_backward(LOGITS, LOGITS, LOGITS), r"output has \(2, 2\)"),
        (lambda: max_pool2d_backward(DY, X), r"output has \(1, 3, 2, 2\)"),
        (lambda: softmax_backward(DY, X), "dy has the shape"),
        (lambda: activation_backward(X, X, "gelu"), "not 'gelu'"),
        (lambda: cross_entropy(LOGITS, [0, 3]), r"labels\[1\] is 3, but the classes are 0 to 2"),
        (lambda: cross_entropy(LOGITS, [0]), "2 rows, but there are 1 labels"),
        (lambda: cross_entropy(LOGITS, [0.0, 1.0]), "must be integers"),
        (lambda: cross_entropy(LOGITS, LOGITS), "labels must be 1-dimensional"),
        (lambda: cross_entropy_backward(LOGITS[:, :0], [0, 0]), "from 1 to"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(gl.Error, match=message):
        call()
