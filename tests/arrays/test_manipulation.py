"""The functions that reshape, join, split and pad, beside NumPy's of the same names."""

import math
import pickle

import numpy as np
import pytest

import gpulab as gl
from gpulab.core.kernel import launch_listeners, listening
from gpulab.errors import ArgumentError, BadAxis, DataError
from tests.arrays.test_indexing import same

# Each is evaluated with `xp` as NumPy and as gpulab. x is (2, 3, 4), m (3, 4), v (4,) and s ().
VIEWS = """
    xp.expand_dims(x, axis=-1); xp.expand_dims(s, (0, 1)); xp.squeeze(x[:1, :, 2:3])
    xp.flip(x); xp.flip(x, axis=(0, -1)); xp.fliplr(m); xp.flipud(v); x.mT; xp.matrix_transpose(m)
    xp.moveaxis(x, 0, -1); xp.moveaxis(x, (0, 2), (1, 0)); xp.permute_dims(x, (1, 0, 2))
    xp.transpose(x); xp.swapaxes(x, 0, 1); xp.reshape(x, (4, -1)); xp.ravel(x); xp.atleast_1d(s)
    xp.atleast_2d(v, m, s); xp.broadcast_to(v, (2, 1, 4)); xp.broadcast_arrays(v, m[:, :1], s)
    xp.diag(m, 1); xp.diag(m, -9); x.diagonal(-1, 2, 1); xp.diagonal(m.T); m.view("u1")
    m[::2].view("f8"); xp.split(x, 2, -1); xp.split(v, [1, 9]); xp.array_split(v, 3)
    xp.array_split(v, 6); m[:1].squeeze(0); m.T.view("i4"); xp.rot90(m); xp.rot90(x, -1, (2, 0))
"""
COPIES = """
    xp.concat([m, m[:1]]); xp.concatenate([x, x[:, :0], x], 1); xp.concatenate([m.T, s], axis=None)
    xp.concatenate(x); xp.concatenate([v, [1.5]]); xp.concatenate([v] * 70); xp.stack([s, s])
    xp.stack([m, -m], axis=-1); xp.hstack([s, v]); xp.hstack([m, m]); xp.vstack([v, m])
    xp.column_stack([v, m.T]); xp.append(m, v); xp.append(m, [[1, 2, 3, 4]], 0); m.flatten("F")
    xp.roll(x, 5); xp.roll(x, (1, -7), (0, 2)); xp.roll(m, 1, (1, 1)); xp.roll(m, 4, 1)
    xp.roll(v[:0], 1); xp.tile(v, 2); xp.tile(m, (2, 1, 3)); xp.tile(x, (0,)); xp.tile(s, ())
    xp.repeat(m, 2); m.repeat(3, 0); xp.repeat(s, 2); xp.repeat(m, [0, 2, 0, 3], axis=-1)
    xp.repeat(v, xp.asarray([1, 0, 0, 0])); xp.repeat(v, [0] * 4); xp.repeat(v, 0); xp.diag(v, -2)
    xp.diag(v, 1); xp.diag(v[:0]); xp.pad(m, 1); xp.pad(v, (0, 2), constant_values=(7, 8))
    xp.pad(m, ((1, 2), (3, 0)), constant_values=((1, 2), (3, 4))); xp.pad(m, (2, 9), "edge")
    xp.pad(m, (9, 2), "reflect"); xp.pad(m[:1], 2, "reflect"); xp.pad(m, 9, "wrap")
    xp.pad(m, (9, 1), "symmetric"); xp.diff(m * m); xp.diff(m * m, 2, 0); xp.diff(v, 9)
    xp.diff(v > 21); xp.diff(m, prepend=s, append=m[:, :2]); xp.diff(v, prepend=0)
    xp.unravel_index(xp.asarray([5, 23]), (2, 3, 4)); xp.unravel_index(7, (3, 4), "F")
    xp.roll(s, 1); xp.argwhere(s); xp.nonzero(m > 15); xp.take(x, [[1], [-1]], axis=1)
    xp.delete(m, 1, 0); xp.delete(m, [0, -1, 0]); xp.delete(x, slice(1, None, 2), -1)
    xp.delete(v, []); m[xp.ix_([2, 0], v > 21)]; xp.fill_diagonal(m, v[1:]) or m.copy()
"""


def calls(text):
    return [call for line in text.strip().splitlines() for call in line.strip().split("; ")]


def evaluated(call, xp):
    x = xp.asarray(np.arange(24, dtype=np.float32).reshape(2, 3, 4))
    results = eval(call, {"xp": xp, "x": x, "m": x[1], "v": x[1, 2], "s": x[1, 2, 3, ...]})
    return x, results if isinstance(results, list | tuple) else [results]


@pytest.mark.parametrize("text", [VIEWS, COPIES], ids=["views", "copies"])
def test_values_and_sharing_are_numpys(device, text):
    for call in calls(text):
        print(call)
        (theirs, expected), (ours, found) = evaluated(call, np), evaluated(call, gl)
        for _ in range(2):  # views follow the change, and copies do not
            for each, wanted in zip(found, expected, strict=True):
                same(each, np.asarray(wanted))
            theirs += 1
            ours += 1


MISTAKES = """
    xp.concat([]); xp.concat([m, v]); xp.concat([m, m.T]); xp.concat([s, s]); xp.stack([v, v[1:]])
    xp.squeeze(m, 0); xp.moveaxis(x, (0, 1), 0); v.mT; xp.broadcast_to(m, (4,)); xp.diag(x)
    xp.broadcast_arrays(m, m.T); xp.split(v, 3); xp.array_split(v, 0); xp.repeat(v, -1)
    xp.repeat(v, [1, 2]); xp.tile(v, 2).view("c16")[:1].reshape(()).view("u1"); m.T.view("u1")
    v[1:].view("f8"); xp.roll(m, (1, 2, 3), (0, 1)); xp.pad(v, -1); xp.pad(v[:0], 1, "edge")
    xp.pad(m, [1, 2, 3]); xp.diff(v, -1); xp.diff(s); xp.nonzero(s)
    xp.unravel_index([12], (3, 4)); xp.diagonal(v); xp.expand_dims(v, 2)
"""


def test_what_numpy_refuses_is_refused(device):
    for call in calls(MISTAKES):
        print(call)
        for xp, error in (np, ValueError), (gl, DataError):
            with pytest.raises(error):
                evaluated(call, xp)


@pytest.mark.parametrize("key", [None, True, ...])
def test_delete_refuses_a_key_that_would_name_everything(emulator, key):
    with pytest.raises(ArgumentError, match="delete takes an index"):
        gl.delete(gl.zeros(3), key)


def test_a_wrong_axis_is_also_an_index_error(device):
    with pytest.raises(IndexError, match=r"axis=-3 .* \(4,\)") as caught:
        gl.expand_dims(gl.zeros(4), axis=-3)
    assert caught.type is BadAxis


def test_reshape_copies_as_it_is_told(device):
    x = gl.zeros((2, 3))
    gl.reshape(x, (6,), copy=True)[...] = 1
    gl.reshape(x.T, (6,), order="F", copy=False)[0] = 2
    assert x.get().tolist() == [[2, 0, 0], [0, 0, 0]]
    with pytest.raises(DataError, match="without a copy"):
        gl.reshape(x.T, (6,), copy=False)


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16", "i2,u1"])
def test_many_arrays_of_any_width_and_alignment_are_joined(device, rng, dtype):
    memory = rng.integers(100, size=4000).astype(dtype)
    on_device = gl.array(memory)
    for count, axis in (3, 0), (5, 1), (40, 2), (70, 1):
        hosts, arrays = [], []
        for start, length in rng.integers((999, 5), size=(count, 2)).tolist():
            shape, step = [2, 3, 4], -1 if length == 3 else 1
            shape[axis] = length
            for source, parts in (memory, hosts), (on_device, arrays):
                parts.append(source[start : start + math.prod(shape)].reshape(shape)[::step])
        same(gl.concatenate(arrays, axis), np.concatenate(hosts, axis))
        blocks = memory[: 12 * count].reshape(count, 3, 4)
        same(gl.stack(gl.array(blocks), axis), np.stack(blocks, axis))


def test_a_few_launches_join_many_short_arrays(device):
    columns, launches = list(gl.arange(300).reshape(100, 3)), []
    with listening(launch_listeners, lambda kernel, *_, **__: launches.append(kernel)):
        joined = gl.stack(columns, 1)
    assert len(launches) == 4
    same(joined, np.arange(300).reshape(100, 3).T)


def test_unstack_and_the_sizes(device):
    x = gl.arange(6).reshape(2, 3)
    assert [each.get().tolist() for each in gl.unstack(x, axis=1)] == [[0, 3], [1, 4], [2, 5]]
    assert (gl.shape(x), gl.ndim([[1]]), gl.size(x), gl.size(x, -1)) == ((2, 3), 2, 6, 3)
    assert gl.broadcast_shapes((2, 1), 3, ()) == (2, 3)


def test_a_broadcast_is_read_only_and_its_source_is_not(device):
    x = gl.zeros(3)
    for _ in range(2):  # the second time there are plans for a writable array of the same layout
        for view in gl.broadcast_to(x, (2, 3))[0], gl.broadcast_to(x, 3):
            for write in (
                lambda y: y.fill(1),
                lambda y: gl.add(y, 1, out=y),
                lambda y: y.__setitem__([0], 1),
            ):
                with pytest.raises(ArgumentError, match=r"read-only.*broadcast"):
                    write(view)
                write(x)
            same(view + 0, x.get())
    pickle.loads(pickle.dumps(view)).fill(1)
    del x
    same(view, np.float64([1, 2, 2]))
    view.free()
    with pytest.raises(ArgumentError, match="freed"):
        view.get()


def test_a_view_that_a_gpu_could_not_load_is_refused(device):
    with pytest.raises(DataError, match="not aligned for float32"):
        gl.zeros(9, np.uint8)[1:].view(np.float32)


def test_joining_into_an_operand_and_to_another_type(device):
    x = gl.arange(4)
    assert gl.concatenate([x[2:], x[:2]], out=x) is x
    same(x, np.array([2, 3, 0, 1]))
    same(gl.stack([x, x], dtype=np.float64), np.float64([[2, 3, 0, 1]] * 2))
    with pytest.raises(ArgumentError, match="float64 cannot be joined as int64"):
        gl.concat([x, [0.5]], dtype="int64")
