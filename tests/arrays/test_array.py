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
