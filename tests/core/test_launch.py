import traceback

import numpy as np
import pytest

import gpulab as gl
from tests.helpers import kernels

ONE = {"grid": 1, "block": 1}


@pytest.fixture
def module(device):
    return kernels("arguments")


@pytest.fixture
def x(rng):
    return rng.random(8, np.float32)


@pytest.mark.parametrize(("a", "n"), [(2.0, 3), (2, np.int64(3)), (np.float64(2), np.uint8(3))])
def test_python_and_numpy_scalars_are_converted(module, x, a, n):
    y = np.zeros_like(x)
    module.saxpy(x, y, a, n, grid=1, block=np.int64(8))
    np.testing.assert_array_equal(y, [*2 * x[:3], 0, 0, 0, 0, 0])


@pytest.mark.parametrize("dtype", ["float64", "int32", "complex64", ">f4", "object", "f4,f4"])
def test_bytes_are_never_reinterpreted(module, x, dtype):
    with pytest.raises(gl.ArgumentError, match=r"y is float\*, but got an array of") as error:
        module.saxpy(x, np.zeros(8, dtype), 2, 8, **ONE)
    assert str(np.dtype(dtype)) in str(error.value)
    assert isinstance(error.value, TypeError)


def test_device_arrays_are_checked_too(module, x):
    with pytest.raises(gl.ArgumentError, match=r"x is const float\*, but got an array of float64"):
        module.saxpy(gl.zeros(8), x, 2, 8, **ONE)


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (3, 2**31, "n is int.*between -2147483648 and 2147483647"),
        (3, 2.5, "n is int.*2.5.*//"),
        (3, "8", "n is int"),
        (3, None, "n is int"),
        (3, np.arange(3), "n is int, but got an array"),
        (2, 1e300, "a is float.*between"),
        (2, 10**400, "a is float"),
        (2, 1j, "a is float"),
        (0, [1.0, 2.0], "x is const float.*list.*NumPy array"),
        (0, 12345, "x is const float"),
    ],
)
def test_a_wrong_argument_is_named(module, x, position, value, message):
    arguments = [x, x.copy(), 2.0, 8]
    arguments[position] = value
    with pytest.raises(gl.ArgumentError, match=message):
        module.saxpy(*arguments, **ONE)


def test_too_few_arguments(module, x):
    with pytest.raises(
        gl.ArgumentError, match=r"saxpy\(const float\* x, .* 4 arguments, but got 3"
    ):
        module.saxpy(x, x, 2.0, **ONE)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"block": 16 / 2}, "//"),
        ({"grid": (1, 2.0)}, "//"),
        ({"block": 1025}, "block.x is 1025, but the limit is 1024"),
        ({"block": (32, 33)}, "1056 threads, but the limit is 1024"),
        ({"block": (1, 1, 65)}, "block.z is 65, but the limit is 64"),
        ({"grid": (1, 65536)}, "grid.y is 65536, but the limit is 65535"),
        ({"grid": 0}, "grid.x is 0.*round up"),
        ({"grid": (1, 1, 1, 1)}, "one to three"),
        ({"shared": 2**20}, "1048576 bytes of shared memory.*limit"),
        ({"shared": -1}, "cannot be -1"),
    ],
)
def test_an_impossible_launch_runs_nothing(module, shape, message):
    out = gl.asarray(np.array([9], np.int32))
    with pytest.raises(gl.LaunchError, match=message):
        module.count_up(out, 1, **ONE | shape)
    assert out.get()[0] == 9


def test_the_kernels_own_limits(module, device):
    out, room = np.zeros(1, np.int32), device.max_shared_per_block - 4000
    with pytest.raises(gl.LaunchError, match="__launch_bounds__ of bounded allow 64"):
        module.bounded(out, grid=1, block=65)
    with pytest.raises(gl.LaunchError, match="4000 static"):
        module.bounded(out, **ONE, shared=room + 1)
    module.bounded(out, **ONE, shared=room)
    assert out[0] == 1


def test_no_parameters_and_empty_arrays(module):
    module.nothing(**ONE)
    empty = np.zeros(0, np.int32)
    module.count_up(empty, 0, **ONE)
    module.count_up(gl.asarray(empty), 0, **ONE)
    assert gl.asarray(empty).get().shape == (0,)


def test_scalars_of_every_size(module):
    out = np.zeros(7)
    module.scalars(out, True, "A", -0.1, 255, 2**40, 1.5, 1, **ONE)
    assert out.tolist() == [1, 65, -0.1, 255, 2**40, 1.5, 1]


@pytest.mark.parametrize(
    "vector",
    [(5, 6, 7, 8), np.arange(5, 9), np.arange(5, 9, dtype="i4"), {"w": 8, "x": 5, "y": 6, "z": 7}],
)
def test_a_vector_by_value_after_a_pointer(module, vector):
    out = np.zeros(4, np.int32)
    module.vector_after_pointer(out, vector, **ONE)
    assert out.tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("vector", [(5, 6, 7), 5, (5, 6, 7, 8.5), np.ones(4, "f4"), {"x": 1}])
def test_a_wrong_vector(module, vector):
    with pytest.raises(gl.ArgumentError, match=r"^v(\.\w)? is int"):
        module.vector_after_pointer(np.zeros(4, np.int32), vector, **ONE)


def test_float2_takes_complex_numbers_and_pairs(module):
    z, pairs = np.array([1 + 2j, 3j], np.complex64), np.array([[1, 2], [0, 3]], np.float32)
    module.complex_scale(z, 2j, grid=1, block=2)
    module.complex_scale(pairs, (0, 2), grid=1, block=2)
    assert z.tolist() == [-4 + 2j, -6]
    assert pairs.tolist() == [[-4, 2], [-6, 0]]
    with pytest.raises(gl.ArgumentError, match="whole number of float2"):
        module.complex_scale(np.zeros(3, np.float32), 1j, **ONE)


def test_a_struct_by_value(module):
    out = np.zeros(4)
    module.by_value(1, (2, 0.25, (3, 4), [10, 20, 30]), out, **ONE)
    assert out.tolist() == [3, 0.25, 4, 41]


def test_an_array_of_structs_needs_the_same_padding(module):
    fields = [("id", "i4"), ("weight", "f8")]
    points = np.array([(2, 0.5), (3, 1.5)], np.dtype(fields, align=True))
    module.weigh(points, grid=1, block=2)
    assert points["weight"].tolist() == [1, 4.5]
    with pytest.raises(gl.ArgumentError, match="offsets"):
        module.weigh(np.zeros(4, fields), **ONE)


def test_pointers_inside_structs_and_arrays(module, x):
    y, first = np.zeros_like(x), np.zeros(2, np.float32)
    module.double_it((8, gl.asarray(x)), {"width": 8, "elements": y}, grid=1, block=32)
    np.testing.assert_array_equal(y, 2 * x)
    arrays = [gl.asarray(x), gl.asarray(y)]
    module.firsts(np.array([each.ptr for each in arrays], np.uint64), first, grid=1, block=2)
    assert first.tolist() == [x[0], y[0]]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a[1:3, ::2], lambda a: a.T, lambda a: a[::-1, 1]]
)
def test_a_view_is_seen_in_c_order_and_nothing_else_changes(module, order, view):
    whole = np.full((4, 5), -1, np.int32, order=order)
    expected = whole.copy()
    view(expected)[...] = np.arange(view(whole).size).reshape(view(whole).shape)
    module.count_up(view(whole), view(whole).size, grid=1, block=32)
    np.testing.assert_array_equal(whole, expected)


def test_an_array_passed_twice_is_one_buffer(module):
    a = np.zeros(2, np.int32)
    module.write_then_read(a, a[None], **ONE)
    assert a.tolist() == [5, 5]


def test_overlapping_views_are_refused(module):
    a = np.zeros(4, np.int32)
    with pytest.raises(gl.ArgumentError, match="a and b overlap"):
        module.write_then_read(a[1:], a[:-1], **ONE)
    module.write_then_read(a[::2], a[1::2], **ONE)
    assert a.tolist() == [5, 0, 0, 0]


def test_a_read_only_array_may_be_read(module):
    frozen = np.broadcast_to(np.int32(7), 3)
    module.count_up(frozen, 0, **ONE)
    with pytest.raises(gl.ArgumentError, match="changed out, but that array is read-only"):
        module.count_up(frozen, 1, **ONE)


def test_none_is_the_null_pointer(module, x):
    out = np.full(1, 9, np.int32)
    for pointer, expected in ((None, 1), (x, 0)):
        module.is_null(pointer, out, **ONE)
        assert out[0] == expected


def test_streams_and_events(module, x):
    first, second = gl.Stream(), gl.Stream()
    a, b, c = gl.asarray(x), gl.zeros_like(x), gl.zeros_like(x)
    start = gl.Event(first)
    module.saxpy(a, b, 2, 8, grid=1, block=8, stream=first)
    second.wait(gl.Event(first))
    module.saxpy(b, c, 4, 8, grid=1, block=8, stream=second)
    assert gl.Event(second).seconds_since(start) > 0
    second.synchronize()
    np.testing.assert_array_equal(c.get(), 8 * x)
    with pytest.raises(gl.ArgumentError, match=r"gl\.Stream"):
        module.nothing(**ONE, stream=0)


def test_a_fractional_size_raises_a_public_error(device):
    kernel = gl.compile("__global__ void f() {}").f
    with pytest.raises(gl.LaunchError, match="Divide with //") as error:
        kernel(grid=8 / 4, block=1)
    assert isinstance(error.value, gl.ArgumentError)
    assert error.type.__name__ in gl.__all__
    assert "".join(traceback.format_exception(error.value)).count("Traceback") == 1
