"""Arrays beside other libraries, on two devices, and at the limits of memory."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest

import gpulab as gl
from gpulab import algorithms
from gpulab.algorithms import dot
from gpulab.arrays import exchange
from gpulab.core.device import current_backend
from tests.helpers import HAS_NVRTC, python


def test_dlpack_with_numpy(emulator):
    array = gl.arange(12.0).reshape(3, 4)[::2, 1:]
    shared = np.from_dlpack(array)
    array += 1
    array.free()
    gc.collect()
    assert shared.tolist() == [[2, 3, 4], [10, 11, 12]]
    assert gl.from_dlpack(shared).get().tolist() == shared.tolist()


def assert_read_only(array, values):
    kernel = gl.compile("__global__ void put(double* x) { *x = 7; }").put
    for write in (
        lambda: array.fill(7),
        lambda: array.set(7),
        lambda: array.__iadd__(1),
        lambda: gl.exp(array[:1], out=array[1:2]),
        lambda: kernel(array, grid=1, block=1),
        lambda: kernel.check(array, grid=1, block=1),
    ):
        with pytest.raises(gl.ArgumentError, match="marked it read-only"):
            write()
    twin = gl.array(array)
    twin += array
    assert (array.get().tolist(), twin.get().tolist()) == (values, [2 * each for each in values])


@pytest.fixture
def as_the_gpu(device, monkeypatch):
    """Lets the emulator stand in for the GPU that foreign arrays are on."""
    monkeypatch.setattr(exchange, "backend_named", lambda name: current_backend())


def foreign(array, is_read_only, **more):
    interface = {"shape": array.shape, "typestr": array.dtype.str, "version": 3}
    interface |= {"data": (array.ptr, is_read_only), **more}
    return SimpleNamespace(__cuda_array_interface__=interface, keeps=array)


def test_the_read_only_flag_of_the_cuda_array_interface(as_the_gpu):
    x = gl.arange(3.0)
    gl.asarray(foreign(x, False))[0] = 5
    assert_read_only(gl.asarray(foreign(x, True)), [5, 1, 2])
    with pytest.raises(gl.DataError, match="has a mask"):
        gl.asarray(foreign(x, False, mask=foreign(x > 1, False)))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs DLPack 1")
def test_the_read_only_flag_of_dlpack(as_the_gpu):
    def producer(array, is_read_only):
        def export(stream, **options):
            described = foreign(array, is_read_only).__cuda_array_interface__
            holder = np.asarray(SimpleNamespace(__array_interface__=described))
            return holder.__dlpack__(**options)

        return SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: exchange.CUDA)

    x = gl.arange(3.0)
    gl.from_dlpack(producer(x, False))[0] = 5
    assert_read_only(gl.from_dlpack(producer(x, True)), [5, 1, 2])
    before_version_1 = producer(x, False)
    before_version_1.__dlpack__ = lambda stream: producer(x, False).__dlpack__(stream)
    gl.from_dlpack(before_version_1)[1] = 6
    assert x.get().tolist() == [5, 6, 2]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.2.5", reason="needs DLPack 1")
def test_dlpack_tells_others_what_is_read_only(emulator):
    x = gl.arange(3.0)
    assert [np.from_dlpack(each).flags.writeable for each in (x, x[1])] == [True, False]
    with pytest.raises(BufferError, match=r"x\[1, \.\.\.\]"):
        x[1].__dlpack__()


def test_the_cuda_array_interface_tells_others_what_is_read_only(gpu):
    x = gl.arange(3.0)
    assert [each.__cuda_array_interface__["data"][1] for each in (x, x[1])] == [False, True]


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


@pytest.mark.parametrize(
    "function",
    [
        lambda a: algorithms.dot(a, a, transa="t"),
        lambda a: algorithms.lstsq(a, a[:, 0]),
        lambda a: algorithms.cholesky_solve(a, a[:, :2]),
        lambda a: algorithms.conv2d(a.reshape(1, 1, 4, 4), a[:1].reshape(1, 1, 2, 2)),
        lambda a: algorithms.max_pool2d(a.reshape(1, 1, 4, 4), 2),
        lambda a: algorithms.dense(a, a, a[0]),
        lambda a: algorithms.softmax(a),
        lambda a: algorithms.cross_similarity(a, a),
        lambda a: algorithms.sort_rows(a),
        lambda a: algorithms.sax(a, 2, 3),
        lambda a: algorithms.shapelet_distances(a[:1, :3], a),
    ],
)
def test_algorithms_take_read_only_arrays(as_the_gpu, function):
    """JAX marks all its arrays so."""
    a = gl.array(np.diag([4, 5, 6, 7]) + 1, np.float32)
    np.testing.assert_array_equal(function(gl.asarray(foreign(a, True))), function(a))
