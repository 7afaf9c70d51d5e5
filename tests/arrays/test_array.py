import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import gpulab as gl

pytestmark = pytest.mark.usefixtures("device")


@given(
    arrays.arrays(
        arrays.floating_dtypes()
        | arrays.integer_dtypes()
        | arrays.complex_number_dtypes()
        | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_there_and_back(values):
    for view in (values, values.T, values[::-2] if values.ndim else values):
        array = gl.asarray(view)
        assert (array.shape, array.nbytes, array.ndim) == (view.shape, view.nbytes, view.ndim)
        np.testing.assert_array_equal(array.get(), view)
        np.testing.assert_array_equal(np.asarray(array.copy()), view)


def test_creation():
    assert gl.zeros((2, 3)).get().tolist() == [[0] * 3] * 2
    assert gl.ones_like([[0, 0]]).get().tolist() == [[1, 1]]
    assert gl.zeros(2).dtype == np.float64
    array = gl.asarray([1, 2], np.int8)
    assert gl.asarray(array) is array
    assert gl.asarray(array, np.float32).get().tolist() == [1, 2]
    assert (gl.empty_like(array).dtype, len(gl.zeros_like(array))) == (np.int8, 2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gl.zeros(-1),
        lambda: gl.zeros(2.0),
        lambda: gl.asarray([None]),
        lambda: gl.asarray(["a"]),
        lambda: gl.Array([1]),
    ],
)
def test_bad_creation(make):
    with pytest.raises(gl.ArgumentError):
        make()


def test_set_broadcasts_but_does_not_truncate():
    array = gl.zeros((2, 2), np.int32)
    array.set([1, 2])
    for wrong in (0.5, [1, 2, 3]):
        with pytest.raises(gl.ArgumentError, match=r"\(2, 2\) int32"):
            array.set(wrong)
    assert array.get().tolist() == [[1, 2], [1, 2]]


def test_use_after_free():
    array = gl.zeros(3)
    array.free()
    array.free()
    with pytest.raises(gl.Error, match="was freed"):
        array.get()


def test_copies_made_by_python_are_independent():
    array = gl.asarray([1, 2])
    twins = [copy.copy(array), copy.deepcopy(array), pickle.loads(pickle.dumps(array))]
    array.free()
    assert [twin.get().tolist() for twin in twins] == [[1, 2]] * 3


def test_array_copies_as_numpys_does():
    x = gl.array([1, 2])
    twin, same = gl.array(x), gl.array(x, copy=None)
    x += 1
    assert (twin.get().tolist(), same is x, x.dtype) == ([1, 2], True, np.int64)
    assert gl.array([x[1], x.sum()], np.float32, ndmin=2).get().tolist() == [[3, 5]]
    with pytest.raises(gl.DataError, match="without a copy"):
        gl.array([1], copy=False)


GAPPY = np.ma.masked_equal([1.0, -999.0, 3.0], -999.0)
KERNELS = """
__constant__ double table[3];
struct Three { double at[3]; };
__global__ void f(const double* x, double y, Three z) {}
"""


@pytest.mark.parametrize(
    "use",
    [
        lambda x, k: gl.asarray(GAPPY),
        lambda x, k: gl.array([[GAPPY, GAPPY]]),
        lambda x, k: gl.array([1.0, np.ma.masked]),
        lambda x, k: gl.array(np.ma.array([(1, 2.0)], "i4, f4", mask=[(False, True)])),
        lambda x, k: gl.from_dlpack(GAPPY),
        lambda x, k: gl.full(3, GAPPY),
        lambda x, k: x.set(GAPPY),
        lambda x, k: x.fill(np.ma.masked),
        lambda x, k: x.__setitem__(slice(None), GAPPY),
        lambda x, k: x.__setitem__(x == 0, np.ma.masked),
        lambda x, k: x.__setitem__(GAPPY > 0, 1),
        lambda x, k: x[np.ma.masked_equal([0, 1], 1)],
        lambda x, k: x + GAPPY,
        lambda x, k: x * np.ma.masked,
        lambda x, k: x @ GAPPY,
        lambda x, k: gl.mean(GAPPY),
        lambda x, k: gl.linalg.norm(GAPPY),
        lambda x, k: gl.where(GAPPY > 0, x, 1),
        lambda x, k: k.f(GAPPY, 1, ([1, 2, 3],), grid=1, block=1),
        lambda x, k: k.f(x, np.ma.masked, ([1, 2, 3],), grid=1, block=1),
        lambda x, k: k.f(x, 1, GAPPY, grid=1, block=1),
        lambda x, k: k.set_symbol("table", GAPPY),
    ],
)
def test_a_masked_value_never_counts(use):
    x = gl.zeros(3)
    with pytest.raises(gl.DataError, match=r"masked values.*\.filled"):
        use(x, gl.compile(KERNELS))
    assert x.get().tolist() == [0, 0, 0]


def test_a_mask_that_hides_nothing_is_no_obstacle():
    assert float(gl.sum(np.ma.array([1, 2], mask=False))) == 3


def test_ragged_lists_name_the_row(device):
    with pytest.raises(gl.DataError, match=r"values\[0\] has 2 values and values\[1\] has 1 value"):
        gl.asarray([[1, 2], [3]])
