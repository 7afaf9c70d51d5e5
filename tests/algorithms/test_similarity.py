import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

import gpulab as gl
from gpulab.algorithms import cross_similarity, nearest_neighbors, similarity


@given(rows=st.integers(1, 50), cols=st.integers(1, 50), dimensions=st.integers(1, 40))
@example(rows=390, cols=401, dimensions=5)
@example(rows=730, cols=732, dimensions=20)
def test_any_shape_matches_scipy(device, rows, cols, dimensions):
    rng = np.random.default_rng(rows)
    x, y = (rng.standard_normal((n, dimensions), np.float32) for n in (rows, cols))
    found = cross_similarity(x, y)
    assert found.dtype == np.float32
    assert_allclose(found, cdist(x, y, "sqeuclidean"), rtol=1e-5)
    assert_allclose(cross_similarity(x, y, squared=False), cdist(x, y), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(900, 1001, 7), (1500, 1601, 33), (1500, 1600, 36)])
def test_sizes_that_fill_a_gpu(gpu, rng, dtype, shape):
    x, y = (rng.standard_normal((n, shape[2]), dtype) for n in shape[:2])
    assert_allclose(cross_similarity(x, y), cdist(x, y, "sqeuclidean"), rtol=1e-5)


def test_near_points_far_from_the_origin(device, rng):
    assert cross_similarity(np.float32([[10000]]), np.float32([[10001]])).tolist() == [[1]]
    x = (10000 + rng.normal(size=(9, 3))).astype(np.float32)
    found = cross_similarity(x)
    assert_allclose(found, cdist(x, x, "sqeuclidean"), rtol=1e-6)
    assert_array_equal(found, found.T)
    assert not found.diagonal().any()


def test_bytes_do_not_wrap_and_doubles_keep_their_digits(device):
    assert cross_similarity(np.uint8([[0]]), np.uint8([[255]])).tolist() == [[255**2]]
    assert cross_similarity([[2**40]], [[2**40 + 3]]).tolist() == [[9]]


def test_views_stay_on_the_device(device, rng):
    x = rng.standard_normal((9, 8), np.float32)
    on_device = gl.asarray(x)
    found = cross_similarity(on_device.T[1:, :4], on_device[::-2, 1:5])
    assert_allclose(found.get(), cdist(x.T[1:, :4], x[::-2, 1:5], "sqeuclidean"), rtol=1e-5)


def test_empty(device):
    assert cross_similarity(np.ones((0, 3)), np.ones((2, 3))).shape == (0, 2)
    assert cross_similarity(np.ones((2, 0))).tolist() == [[0, 0], [0, 0]]
    assert nearest_neighbors(np.ones((0, 3)), np.ones((2, 3)))[1].shape == (0, 1)


@pytest.mark.parametrize(
    ("points", "k"), [(1, 1), (30, 30), (257, 3), (700, 40), (9000, 9), (9000, 600)]
)
def test_neighbours_with_ties_come_in_the_order_of_a_stable_sort(device, rng, points, k):
    x, y = (rng.integers(0, 9, (n, 3)).astype(np.float32) for n in (5, points))
    distances, indices = nearest_neighbors(x, y, k)
    table = cdist(x, y, "sqeuclidean")
    assert_array_equal(indices, np.argsort(table, kind="stable")[:, :k])
    assert_array_equal(distances, np.sort(table)[:, :k])


def test_neighbours_within_one_set_match_sklearn_in_batches(device, rng, monkeypatch):
    monkeypatch.setattr(similarity, "_DISTANCES_AT_ONCE", 110 * 300)
    x = rng.normal(size=(300, 4))
    with gl.track_memory() as use:
        distances, indices = nearest_neighbors(x, k=4, squared=False)
    expected = NearestNeighbors(n_neighbors=4).fit(x).kneighbors()
    assert_allclose(distances, expected[0])
    assert_array_equal(indices, expected[1])
    assert use.peak < 300 * 300 * 8 / 1.5


def test_a_twin_is_a_neighbour_but_a_point_is_not_its_own(device):
    distances, indices = nearest_neighbors(np.float32([[1], [1], [1], [5], [np.nan]]))
    assert_array_equal(indices.ravel(), [1, 0, 0, 0, 0])
    assert_array_equal(distances.ravel(), [0, 0, 0, 16, np.nan])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cross_similarity(np.ones((2, 3)), np.ones((2, 4))), r"\(2, 3\) and \(2, 4\)"),
        (lambda: cross_similarity(np.ones(3)), "2-dimensional"),
        (lambda: cross_similarity([[1j]]), "real numbers"),
        (lambda: nearest_neighbors(np.ones((3, 2)), k=3), "k is 3.* is 2"),
        (lambda: nearest_neighbors(np.ones((3, 2)), np.ones((0, 2))), "k is 1.* is 0"),
        (lambda: nearest_neighbors(np.ones((3, 2)), k=0), "at least 1"),
    ],
)
def test_bad_input(emulator, call, message):
    with pytest.raises(gl.DataError, match=message):
        call()


def test_more_distances_than_an_int_counts(gpu, rng):
    if gl.memory().free < 12 * 2**30:
        pytest.skip("needs 12 GiB on the GPU")
    x = rng.standard_normal((47_000, 3), np.float32)
    found = cross_similarity(gl.asarray(x))[-1:].get()
    assert_allclose(found, cdist(x[-1:], x, "sqeuclidean"), rtol=1e-5)
