"""The order that `gl.Stream` and `gl.Event` give. In these tests, a race is an error."""

import numpy as np
import pytest

import gpulab as gl
from gpulab.core.device import current_backend

SOURCE = """
__device__ int total;
__global__ void put(int *x, int step) { x[threadIdx.x * step] = 1; }
__global__ void copy(const int *x, int *y) { y[threadIdx.x] = x[threadIdx.x]; }
__global__ void count() { atomicAdd(&total, 1); }
"""
FOUR = {"grid": 1, "block": 4}


@pytest.fixture(scope="module")
def module():
    return gl.compile(SOURCE)


@pytest.mark.parametrize(
    "wait",
    [
        lambda first, second: second.wait(gl.Event(first)),
        lambda first, second: first.synchronize(),
        lambda first, second: gl.Event(first).synchronize(),
        lambda first, second: gl.synchronize(),
        lambda first, second: gl.Event(),
        lambda first, second: gl.zeros(1),
    ],
)
def test_each_kind_of_wait_orders_two_streams(device, module, wait):
    first, second, x, y = gl.Stream(), gl.Stream(), gl.zeros(4, np.int32), gl.zeros(4, np.int32)
    module.put(x, 1, **FOUR, stream=first)
    wait(first, second)
    module.copy(x, y, **FOUR, stream=second)
    assert y.get().tolist() == [1] * 4


@pytest.mark.parametrize(
    "wait",
    [
        lambda first, second, early: None,
        lambda first, second, early: second.wait(early),
        lambda first, second, early: early.synchronize(),
        lambda first, second, early: second.synchronize(),
        lambda first, second, early: first.wait(gl.Event(second)),
    ],
)
def test_a_missing_wait_names_both_lines(emulator, module, wait):
    first, second, x, y = gl.Stream(), gl.Stream(), gl.zeros(4, np.int32), gl.zeros(4, np.int32)
    early = gl.Event(first)
    module.put(x, 2 // 2, **FOUR, stream=first)
    wait(first, second, early)
    with pytest.warns(RuntimeWarning, match=r"Race between stream \d+ and .* copy's x") as caught:
        module.copy(x, y, **FOUR, stream=second)
    _, writer, reader, _ = str(caught[0].message).splitlines()
    assert "module.put(x, 2 // 2, **FOUR, stream=first)" in writer and "writes it" in writer
    assert f"test_streams.py, line {caught[0].lineno} " in reader and "reads it" in reader


def test_streams_may_share_what_they_do_not_overwrite(device, module):
    x, outputs = gl.zeros(8, np.int32), gl.zeros((2, 4), np.int32)
    streams = [gl.Stream(), gl.Stream()]
    for k, stream in enumerate(streams):
        module.put(x[k:], 2, **FOUR, stream=stream)  # every other element
        module.count(**FOUR, stream=stream)
    gl.synchronize()
    for k, stream in enumerate(streams):
        module.copy(x, outputs[k], **FOUR, stream=stream)
    assert outputs.get().all()


def test_streams_that_are_done_are_forgotten(emulator, module):
    x = gl.zeros(4, np.int32)
    for _ in range(20):
        module.put(x, 1, **FOUR, stream=(stream := gl.Stream()))
        stream.synchronize()
    assert len(current_backend().tracker.end_of(None)) == 1
