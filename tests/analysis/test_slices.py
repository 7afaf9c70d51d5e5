"""A kernel that is given a slice counts from the slice's start, and must stay within it."""

import numpy as np
import pytest

import gpulab as gl
from tests.helpers import kernels


def test_a_fault_counts_from_the_start_of_the_slice(emulator):
    x, d = gl.ones(128, np.float32), gl.zeros(200, np.float32)
    with pytest.raises(gl.KernelFault, match=r"(?s)write of y\[100\] .*y has 100 elements left"):
        kernels("widgets").twice(x, d[100:], 128, grid=2, block=64)


def test_a_trace_tells_two_slices_of_one_array_apart(device):
    d = gl.zeros(200, np.float32)
    trace = kernels("widgets").twice.trace(d[10:], d[100:], 3, grid=1, block=4)
    assert trace.select(kind="read")[["array", "index"]].tolist() == [("x", n) for n in range(3)]
    assert trace.select(kind="write")[["array", "index"]].tolist() == [("y", n) for n in range(3)]


@pytest.mark.parametrize("start", [0, 30])
def test_check_finds_an_overrun_into_the_rest_of_the_array(device, start):
    x, y = gl.ones(128, np.float32), gl.zeros(200, np.float32)[start : start + 100]
    twice = kernels("widgets").twice
    assert twice.check(x, y, 100, grid=2, block=64)
    (problem,) = twice.check(x, y, 101, grid=2, block=64).problems
    assert (problem.kind, problem.thread) == ("out-of-bounds", (36, 0, 0))
    assert "write of y[100]" in problem.message and "slice of 100 elements" in problem.message


def test_slices_of_one_array_race_only_where_they_overlap(device):
    d, twice = gl.ones(200, np.float32), kernels("widgets").twice
    assert twice.check(d[:100], d[100:], 100, grid=2, block=64)
    assert twice.check(d, d[150:], 50, grid=2, block=64)
    (problem,) = twice.check(d[1:], d[:-1], 100, grid=2, block=64).problems
    assert problem.kind == "race"


def test_a_slice_keeps_its_misalignment(device):
    x, y = gl.ones(17, np.float32), gl.zeros(16, np.float32)
    (problem,) = kernels("widgets").copy4.check(x[1:], y, grid=1, block=2).problems
    assert problem.kind == "misaligned" and "x itself starts at byte 4" in problem.message
