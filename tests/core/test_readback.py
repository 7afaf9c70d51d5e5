"""Counts that kernels hand to the host, as `x[mask]` and `x[indices]` use them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpulab as gl
from gpulab.core.kernel import launch_listeners, listening
from gpulab.core.readback import Readback
from tests.helpers import name_of, python


def test_a_count_that_nobody_waited_for_reaches_no_later_call(device, monkeypatch):
    x = gl.arange(5000)

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Readback, "wait", interrupt)
        x[x < 4000]
    assert x[x < 3].tolist() == [0, 1, 2]


def test_each_thread_gets_its_own_count(device):
    x = gl.arange(600)

    def count(limit):
        with gl.use(name_of(device)):
            return len(x[x < limit]), x[x[limit : limit + 1]].item()

    limits = range(0, 600, 60 if device.emulated else 1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, limits)) == [(each, each) for each in limits]


def test_memory_reports_leave_it_out_and_the_exit_is_silent(device):
    script = "x = gl.ones(9); x[x > 0]; del x; print(gl.memory().arrays)"
    finished = python(script, GPULAB_DEVICE=name_of(device))
    assert (finished.stdout, finished.stderr, finished.returncode) == ("()\n", "", 0)


def test_checking_a_launch_first_leaves_its_count_alone(device):
    def check(kernel, *arguments, **shape):
        assert kernel.check(*arguments, **shape).ok

    x = gl.arange(5000)
    few = x < 3
    with listening(launch_listeners, check):
        x[x[few] + 1] = x[x[:3]]
        assert len(x[x < 4500]) == 4500
    assert x[:5].tolist() == [0, 0, 1, 2, 4]


def test_every_block_of_a_large_grid_is_counted(gpu, rng):
    for size in rng.integers(2**24, 2**25, 3).tolist():
        mask = rng.random(size) < rng.random()
        assert_array_equal(gl.flatnonzero(gl.asarray(mask)), np.flatnonzero(mask))


def test_the_wait_ends_after_a_fault(gpu):
    script = """
import gpulab as gl
x, rows = gl.ones(9), gl.arange(3)
x[rows]
kernel = gl.compile("__global__ void k(float* p) { __nanosleep(500000); *p = 1; }")["k"]
kernel(None, grid=1, block=1)
try:
    x[rows]
except gl.KernelFault as fault:
    print(fault)
"""
    assert "illegal memory access" in python(script, GPULAB_DEVICE="gpu").stdout
