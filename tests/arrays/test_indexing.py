"""Index arrays and masks, for reading and for assigning, beside NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulab as gl
from gpulab.arrays import elementwise, planning, scatter
from gpulab.errors import ArgumentError, BadIndex, DataError


def same(found, expected):
    assert_array_equal(found.get(), expected, strict=True)


def random_key(rng, shape):
    """Most of these fit the shape. NumPy says which do not."""
    key, axis, count = [], 0, rng.integers(4)
    while axis < len(shape) and rng.random() < 0.9:
        length, taken = shape[axis], 1
        kind = rng.choice(["array", "mask", "slice", "int", "None", "..."], p=[0.3] + [0.14] * 5)
        if kind == "array":
            sizes = [(count,), (2, 1), (1,), (2, count)][rng.integers(4)]
            indices = rng.integers(-length, length + (rng.random() < 0.05 or not length), sizes)
            item = indices.tolist() if rng.random() < 0.3 and indices.size else indices
        elif kind == "mask":
            taken = rng.integers(min(2, len(shape) - axis) + 1)
            item = np.asarray(rng.random(shape[axis : axis + taken]) < 0.7)
        elif kind == "slice":
            item = slice(
                *(int(n) for n in rng.integers(-4, 5, 1)), None, int(rng.choice([1, -1, 2]))
            )
        elif kind == "int":
            item = int(rng.integers(-length, length or 1))
        else:
            item, taken = (
                (None, 0) if kind == "None" else (..., rng.integers(len(shape) - axis + 1))
            )
        key.append(item)
        axis += taken
    return tuple(key)


def compare_random_keys(rng, count, dtype, most_axes):
    compared = 0
    for _ in range(count):
        shape = tuple(
            rng.choice([0, 1, 3, 4, 5], rng.integers(most_axes + 1), p=[0.04] + [0.24] * 4)
        )
        x = rng.integers(100, size=shape[::-1]).astype(dtype)
        array, x = gl.array(x).T, x.T
        key = random_key(rng, shape)
        ours = tuple(
            gl.array(k) if type(k) is np.ndarray and rng.random() < 0.6 else k for k in key
        )
        try:
            expected = np.array(x[key])
        except IndexError:
            with pytest.raises(IndexError):
                array[ours]
            with pytest.raises(IndexError):
                array[ours] = 1
        except DeprecationWarning:  # a bad index for an empty result, which NumPy 2.3 refuses
            continue
        else:
            same(array[ours], expected)
            values = rng.integers(100, size=expected.shape[rng.integers(2) :]).astype(x.dtype)
            x[key], array[ours] = values, values
            compared += expected.size > 0
        same(array, x)
    assert compared > count / 3


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_random_keys(device, inspection, rng):
    compare_random_keys(rng, 150, "u1", most_axes=3)


@pytest.mark.gpu
@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_many_random_keys(gpu, rng, dtype):
    compare_random_keys(rng, 400, dtype, most_axes=4)


@pytest.fixture(params=["in each block", "in a launch of its own"])
def inspection(request, monkeypatch):
    """Where a scatter inspects few writes."""
    if request.param != "in each block":
        monkeypatch.setattr(scatter, "_MOST_IN_A_BLOCK", 0)
        monkeypatch.setattr(planning, "plans", {})


@pytest.mark.parametrize("places", [1, 7, 5000])
@pytest.mark.parametrize("count", [4095, 4096])  # the most that one block inspects, and one more
def test_of_repeated_indices_the_last_wins(device, rng, places, count):
    count = count if device.emulated or count % 2 else 3_000_000
    indices, x = rng.integers(-places, places, count), np.zeros((places, 3), np.float32)
    values = rng.random((count, 3), np.float32)
    array = gl.array(x)
    array[gl.array(indices)] = x[indices] = values
    same(array, x)
    array[indices] += 1
    x[indices] += 1
    same(array, x)


def test_a_few_writes_to_a_large_array_need_little_memory(device):
    x = gl.zeros(10**6, np.uint8)
    with gl.track_memory() as used:
        x[[5, -1, 5]] = [1, 2, 3]
    assert used.peak < 1000 and x[[5, -1]].tolist() == [3, 2]


def test_the_values_or_the_indices_may_be_the_target(device, rng):
    for _ in range(2):  # the second time from plans
        x, order = rng.permutation(3000), rng.permutation(3000)
        array = gl.array(x)
        array[order] = array.copy()  # its plan must not serve the next
        array[order] = array
        x[order] = x.copy()
        x[order] = x.copy()
        array[array] = order
        x[x.copy()] = order
        same(array, x)


@pytest.mark.parametrize("bad", [np.int32(5), np.int64(-6), np.int64(2**40), np.uint64(2**64 - 1)])
def test_a_bad_index_is_named_and_nothing_is_written(device, inspection, bad):
    x, indices = gl.zeros((2, 5), np.float32), np.array([1, bad, 0], bad.dtype)
    for key in indices, gl.array(indices):
        for use in (
            lambda key: x[:, key],
            lambda key: x[:0, key],
            lambda key: x.__setitem__((1, key), [1, 2, 3]),
            lambda key: gl.put_along_axis(x, key[None], 1, 1),
        ):
            with pytest.raises(BadIndex, match=f"Index {bad} is out of bounds .* length 5"):
                use(key)
    assert not x.get().any()


@pytest.mark.parametrize("width", [1, 3])
def test_a_bad_index_is_found_in_any_block(device, inspection, width):
    count = 2100  # more than two blocks check
    x = gl.zeros((5, width), np.int16)
    for place in 0, 1023, 1024, count - 1:
        rows = gl.zeros(count, np.int64)
        rows[place] = 5
        for array, key in (x, rows), (x.T, (slice(None), rows)):
            with pytest.raises(BadIndex, match="Index 5 "):
                array[key]
            with pytest.raises(BadIndex, match="Index 5 "):
                array[key] = 1
            assert not x.any()
        rows[place] = -5  # and the plans remember no verdict
        assert x[rows].shape == (count, width)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f4", "i8", "f8", "c8"])
def test_a_number_fills_rows_of_any_alignment(device, dtype):
    x = np.arange(4 * 24).reshape(4, 24).astype(dtype)
    array, rows = gl.array(x), np.array([3, 0, 3])
    for part, number in (np.s_[:, :], 7), (np.s_[:, 1:-1], 2.5), (np.s_[:, 2:6], True):
        x[part][rows], array[part][gl.array(rows)] = number, number
        x[part][:, rows], array[part][:, gl.array(rows)] = number + 1, number + 1
        same(array, x)


def test_a_number_stays_whole_in_a_row_with_an_odd_stride(device):
    x = gl.zeros((4, 9), np.uint8)[:1, :8].view(np.int32)
    x[[0]] = 1
    assert x.tolist() == [[1, 1]]


@pytest.mark.skipif(np.longdouble().itemsize == 8, reason="needs a long double that is longer")
def test_a_number_is_refused_for_a_type_that_kernels_lack(device):
    with pytest.raises(ArgumentError, match="not computed with"):
        gl.asarray(np.ones(3, np.longdouble))[[0]] = 1.5


def test_indices_from_the_host_share_a_plan_and_are_uploaded_once(device, monkeypatch):
    x = gl.zeros((9, 4))
    monkeypatch.setattr(planning, "plans", {})
    for row in range(9):
        gl.take(x, [row], 0), gl.take_along_axis(x, [[row]], 0)
    assert len(planning.plans) == 2
    with gl.track_memory() as used:
        x[np.arange(9), 1:3]
    assert used.allocated == 9 * 8 + 9 * 2 * 8


def test_a_number_that_does_not_fit_is_not_scattered(device):
    x, rows = gl.zeros(3, np.uint8), gl.arange(2)
    x[rows] = 1
    with pytest.raises(DataError, match="256"):
        x[rows] = 256
    assert x.tolist() == [1, 1, 0]


def test_an_index_that_a_mask_leaves_unused_is_not_out_of_bounds(device):
    x = gl.zeros((1, 3))
    for indices in [7], gl.asarray([7]):
        assert x[[False], indices].shape == (0,)


def test_other_mistakes_are_explained(device):
    x = gl.zeros((2, 5), np.float32)
    for key, message in [
        (1.0, "not 1.0"),
        (x, "not float32"),
        ("name", "not 'name'"),
        (([0], [0], [0]), "too many indices"),
        (([0, 1], [0, 1, 2]), r"\(2,\) and \(3,\) cannot be broadcast"),
        (x.T > 0, r"mask of the shape \(5, 2\)"),
    ]:
        with pytest.raises(BadIndex, match=message):
            x[key]
    with pytest.raises(DataError, match=r"\(3,\) cannot fill \(10,\)"):
        x[x == 0] = [1, 2, 3]
    with pytest.raises(BadIndex, match=r"write x\[mask\]"):
        x.take([True, False])
    with pytest.raises(ArgumentError, match="read-only"):
        x.diagonal()[[0]] = 1
    same(x[np.zeros(0, bool)], np.zeros((0, 5), np.float32))


def test_along_an_axis(device, rng):
    x = rng.random((3, 4, 5), np.float32)
    for axis, shape in (0, (7, 4, 5)), (-1, (3, 1, 9)), (None, (20,)):
        array, y = gl.array(x.T).T, x.copy()
        indices = rng.integers(-3, 3, shape)
        taken = np.take_along_axis(x, indices, axis)
        same(gl.take_along_axis(array, indices, axis), taken)
        values = rng.random(taken.shape, np.float32)
        gl.put_along_axis(array, gl.array(indices), values, axis)
        np.put_along_axis(y, indices, values, axis)
        same(array, y)


def test_records_and_rows_of_any_alignment_move_whole(device, rng):
    records = rng.integers(256, size=60, dtype=np.uint8).view("u1,<u2")
    wide = rng.random((5, 12), np.float32)
    for x, part in (records, ...), (wide, np.s_[:, 4:]), (wide, np.s_[:, 1:9]), (wide, np.s_[::-1]):
        array, x = gl.array(x)[part], x.copy()[part]
        array[[0, 2]], x[[0, 2]] = array[[-1, 1]], x[[-1, 1]]
        same(array[np.arange(len(x)) != 1], np.delete(x, 1, 0))


def test_indices_of_64_bits(device, inspection, monkeypatch):
    """As for arrays of more than 2**31 elements."""
    monkeypatch.setattr(elementwise, "_MOST_FOR_INT", 0)
    monkeypatch.setattr(planning, "plans", {})
    x = gl.array(np.float32([[0, 1, 2], [3, 4, 5]]))
    x[:, [0, 0, 2]] = x[:, [2, 1, 0]]
    same(x, np.float32([[1, 1, 0], [4, 4, 3]]))


def test_every_repeat_counts_in_a_ufuncs_at(device, rng):
    rows, cols = rng.integers(-5, 5, (2, 300))
    for ufunc, key, shape in [
        (np.add, rows, (300, 5)),
        (np.add, (rows, cols), ()),
        (np.subtract, (..., cols), (300,)),
        (np.maximum, (rows[:, None], [0, 0, 1]), (300, 1)),
        (np.add, (1, slice(2)), (2,)),
        (np.add, rows[:0], ()),
    ]:
        x, values = np.float32(rng.integers(9, size=(5, 6))), rng.integers(99, size=shape)
        array = gl.array(x)
        for each in x, array:
            ufunc.at(each[::-1, 1:], key, values.astype(np.float32))
        same(array, x)


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_a_take_that_needs_no_check_fits_in_a_graph(device, mode):
    x, indices = np.float32([[1, 2, 3], [4, 5, 6]]), np.array([-4, -1, 1, 3, 100])
    array, ours = gl.array(x), gl.array(indices)
    with gl.Graph() as graph:
        taken = gl.take(array, ours, axis=1, mode=mode)
    graph()
    same(taken, x.take(indices, 1, mode=mode))
    same(array.take(indices, mode=mode), x.take(indices, mode=mode))
