"""A plan is made once, and then serves any arrays that are alike, with every check kept."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpulab as gl
from gpulab import algorithms
from gpulab.arrays import planning
from gpulab.arrays.base import from_address, misalignment, named
from gpulab.arrays.planning import planned
from gpulab.core.device import using
from gpulab.core.emulator import StreamEmulator
from gpulab.core.kernel import launch_listeners, listening
from gpulab.errors import ArgumentError, BadIndex, DataError


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def counted(function):
    """A planned function, and a list with an entry for each time that its body ran."""
    calls = []
    return planned(lambda *arguments: calls.append(1) or function(*arguments)), calls


def test_the_body_runs_once_for_each_layout_and_type(device):
    centre, calls = counted(lambda x, axis: x - x.mean(axis, keepdims=True))
    for seed in range(3):
        x = floats(5, 7, seed=seed)
        assert_allclose(centre(gl.array(x), 0).get(), x - x.mean(0), atol=1e-6)
    assert len(calls) == 1
    for other, axis in (gl.array(x), 1), (gl.array(x, order="F"), 0), (gl.array(x, float), 0):
        assert_allclose(centre(other, axis).get(), x - x.mean(axis, keepdims=True), atol=1e-6)
    assert len(calls) == 4


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + x,
        lambda x: 2.5 * x.T,
        lambda x: gl.where(x > 0, x, 0),
        lambda x: x.astype(np.float16) * 0.1,
        lambda x: x * 1j,
        lambda x: (x.sum(), x.mean(0), x.argmax(1), (x > 0).any()),
        lambda x: (x * 1j).sum(),
        lambda x: gl.linalg.norm(x, axis=1),
        lambda x: x.copy("F"),
        lambda x: x.fill(3),
        lambda x: (gl.zeros(3), gl.ones(3), gl.full(3, 2.5), gl.arange(3), gl.eye(3)),
        lambda x: x.take(gl.arange(3), axis=1),
        lambda x: (algorithms.softmax(x), algorithms.sort_rows(x), algorithms.paa(x, 3)),
        lambda x: algorithms.lstsq(x, x[:, 0]),
        lambda x: algorithms.cholesky_solve(x.T @ x, x[0]),
    ],
)
def test_common_calls_are_planned(device, call):
    planning.plans.clear()
    call(gl.array(floats(20, 17)))
    assert planning.plans and all(None not in each for each in planning.plans.values())


def test_numbers_change_without_a_new_plan(device):
    x = gl.array(np.array([1, -2], np.int8))
    planning.plans.clear()
    for number in (3, -7, 0):
        assert_array_equal((x * number).get(), [number, -2 * number])
    assert len(planning.plans) == 1
    with pytest.raises(DataError, match="300 does not fit into int8"):
        x * 300
    ones = gl.ones(2)
    assert [np.signbit((ones * zero).get()[0]) for zero in (0.0, -0.0)] == [False, True]


def test_a_plan_made_for_one_array_twice_serves_two(device):
    planning.plans.clear()
    x, y = floats(9), floats(9, seed=1)
    on_device = gl.array(x)
    assert_array_equal((on_device - on_device).get(), np.zeros(9))
    assert_array_equal((on_device - gl.array(y)).get(), x - y)


def test_overlap_is_looked_at_in_every_call(device):
    rng, host = np.random.default_rng(0), floats(6000)
    array = gl.array(host)
    for _ in range(30):
        target, source = (slice(n, n + 2000) for n in rng.choice([0, 4, 1000, 2000, 4000], 2))
        for each in (host, array):
            np.subtract(each[target], each[source], out=each[target])
            each[source] = each[target][::-1]
            each += 1
        assert_array_equal(array.get(), host)


def test_checks_are_made_again_where_a_plan_exists(device):
    x, fresh = gl.ones(3), gl.ones(())
    gl.add(fresh, 1, out=fresh)
    element = x[0]
    with pytest.raises(ArgumentError, match="read-only"):
        gl.add(element, 1, out=element)
    x.sum(0), x[1:], x.reshape(3), x[2, ...]
    with pytest.raises(DataError, match="does not fit"):
        x.sum(0.0)
    with pytest.raises(TypeError):
        x[1.0:]
    with pytest.raises(ArgumentError, match="needs integers"):
        x.reshape(3.0)
    with pytest.raises(BadIndex):
        x[3, ...]
    x.free()
    with pytest.raises(ArgumentError, match="freed"):
        x.sum(0)


def test_results_may_be_arguments_or_views_of_them(device):
    halves, calls = counted(lambda x: (x, x[2:], None))
    base = gl.arange(12.0)
    for start in (0, 4):
        x = base[start : start + 4]
        same, view, nothing = halves(x)
        assert same is x and nothing is None and view.ptr == x.ptr + 16
    assert len(calls) == 1


def test_what_needs_values_or_other_arrays_is_simply_called(device):
    other = gl.ones(3)
    for function in (lambda x: x * float(x.sum()), lambda x: x * 3 * other):
        scale, _ = counted(function)
        assert_array_equal(scale(gl.ones(3)).get(), [3, 3, 3])
    assert_array_equal(counted(lambda x: x * float(x.sum()))[0](gl.full(3, 2.0)).get(), [12] * 3)
    other = gl.zeros(3)
    assert_array_equal(scale(gl.ones(3)).get(), [0, 0, 0])


def test_addresses_are_worked_out_in_every_run(device):
    source = """struct Pair { unsigned long long address, offset; };
    __global__ void store(Pair* out, Pair given) { *out = given; }"""
    store = gl.compile(source).store

    def describe(x):
        out, offset = gl.empty(2, np.uint64), misalignment(x)
        store(out, from_address(x[1:], lambda address: (address, offset)), grid=1, block=1)
        return out

    (describe, calls), base = counted(describe), gl.zeros(20, np.float32)
    for start in (0, 4, 1, 5):
        x = base[start : start + 3]
        assert describe(x).get().tolist() == [x.ptr + 4, x.ptr % 16]
    assert len(calls) == 2


def test_a_launch_that_is_wrong_keeps_its_message(device):
    store = gl.compile("__global__ void store(int* out, int n) { *out = n; }").store
    with pytest.raises(ArgumentError, match="n is int, but got the int 8589934592"):
        planned(lambda out: store(out, 2**33, grid=1, block=1))(gl.empty(1, np.int32))


def test_a_run_holds_no_more_memory_than_the_body_would(device):
    def chain(x):
        for _ in range(5):
            x = x + 1
        return named(x, "last")

    x = gl.zeros(1000, np.float32)
    with gl.track_memory() as use:
        result = planned(chain)(x)
    assert use.peak == 2 * x.nbytes and use.allocated - use.freed == result.nbytes
    assert [each.name for each in use.arrays] == ["last"]


def test_planning_keeps_no_argument_alive(device):
    planning.plans.clear()
    gc.disable()
    try:
        with gl.track_memory() as use:
            gl.add(gl.ones(5), [1.0, 2, 3, 4, 5]).sum(keepdims=True)
    finally:
        gc.enable()
    assert use.allocated == use.freed > 0


def test_the_cache_is_bounded(emulator, monkeypatch):
    monkeypatch.setattr(planning, "MAX_STEPS", 15)
    planning.plans.clear()
    x = gl.ones(20)
    assert [float(x[:n].sum()) for n in range(20)] == list(range(20))
    assert len(planning.plans) == 5  # each counts once, and once more for each of its two steps


def test_a_call_without_a_plan_runs_where_the_arrays_in_its_tuples_are(emulator):
    x, rows = gl.arange(70), gl.asarray([3, 1, 3])
    with using(StreamEmulator()), listening(launch_listeners, lambda *_, **__: None):
        x[rows] = x[:3]
        chosen, joined = x[None, rows], gl.stack([x[:2]] * 70, 1)
    assert chosen.tolist() == [[2, 1, 2]] and joined.tolist() == [[0] * 70, [1] * 70]
