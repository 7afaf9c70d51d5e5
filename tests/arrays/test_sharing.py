"""Arrays beside other libraries, on two devices, and at the limits of memory."""

import gc

import numpy as np
import pytest

import gpulab as gl
from gpulab.algorithms import dot
from tests.helpers import HAS_NVRTC, python


def test_dlpack_with_numpy(emulator):
    array = gl.arange(12.0).reshape(3, 4)[::2, 1:]
    shared = np.from_dlpack(array)
    array += 1
    array.free()
    gc.collect()
    assert shared.tolist() == [[2, 3, 4], [10, 11, 12]]
    assert gl.from_dlpack(shared).get().tolist() == shared.tolist()


@pytest.mark.parametrize("by_dlpack", [False, True])
def test_memory_is_shared_with_pytorch(gpu, by_dlpack):
    torch = pytest.importorskip("torch")
    array = gl.arange(12.0).reshape(3, 4)
    tensor = torch.from_dlpack(array.T) if by_dlpack else torch.as_tensor(array.T, device="cuda")
    tensor[1] = -1
    assert array.get()[:, 1].tolist() == [-1] * 3
    theirs = torch.arange(6.0, device="cuda").reshape(2, 3)
    ours = (gl.from_dlpack if by_dlpack else gl.asarray)(theirs[:, ::2])
    ours *= 2
    assert theirs.tolist() == [[0, 1, 4], [6, 4, 10]]
    assert dot(theirs, theirs, transb="t").get().tolist() == [[17, 44], [44, 152]]


def test_arrays_stay_on_their_device(gpu):
    here = gl.ones(3)
    with gl.use("emulator"):
        there = gl.ones(3)
        assert (here + 1).device == gpu
        for combine in (gl.add, dot):
            with pytest.raises(gl.ArgumentError, match="and another on"):
                combine(here, there)


def test_out_of_memory_names_the_request_and_the_largest_arrays(device):
    column = gl.ones((10**6, 1), np.float32)
    with pytest.raises(gl.OutOfMemory, match=r"(?s)\(1000000, 1000000\) float32.*\(1000000, 1\)"):
        column * column.T
    assert float(column.sum()) == 10**6


def test_an_array_that_is_alive_at_exit(device):
    name = "emulator" if device.emulated else "gpu"
    script = "x = gl.ones(5)[::2]\nwith gl.Graph() as graph: x += 1\ngraph()"
    ended = python(script, GPULAB_DEVICE=name)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")


@pytest.mark.skipif(not HAS_NVRTC, reason="needs NVRTC")
def test_no_graph_is_destroyed_after_its_context():
    ended = python("""
        import sys
        from unittest import mock
        sys.modules["pycuda"] = sys.modules["pycuda.driver"] = mock.Mock()
        from gpulab.backends.gpu import context, driver
        card = mock.Mock()
        card.retain_primary_context().detach = lambda: print("context")
        driver.driver.cuGraphExecDestroy = print
        own = context.Context(card)
        driver._Runnable(own, "dropped graph")
        alive = driver._Runnable(own, "live graph")
    """)
    assert (ended.stdout.splitlines(), ended.stderr) == (["dropped graph", "context"], "")


def test_more_elements_than_an_int_counts(gpu):
    rows, cols = 2**16 + 8, 2**15
    if gl.memory().free < 24 * 2**30:
        pytest.skip("needs 24 GiB of GPU memory")
    x = gl.zeros((rows, cols), np.float32)
    x[-1, -2] = 3
    x += 1
    assert (int(x.argmax()), float(x.take([x.size - 2])[0])) == (x.size - 2, 4)
    assert float(x.sum(dtype=np.float64)) == x.size + 3
    assert (float(x.sum(0)[-2]), float(x.T.copy()[-2, -1])) == (rows + 3, 4)
    assert (x @ gl.ones((cols, 4), np.float32))[-2:, 0].get().tolist() == [cols, cols + 3]
    assert float((x.T @ gl.ones((rows, 4), np.float32))[-2, 0]) == rows + 3
