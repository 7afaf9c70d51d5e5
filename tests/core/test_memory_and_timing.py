"""Memory reports and timing."""

import gc

import numpy as np
import pytest

import gpulab as gl
from gpulab.arrays.base import named
from gpulab.core.device import backend_named
from tests.helpers import KERNELS, kernels

pytestmark = pytest.mark.usefixtures("device")


def test_memory_follows_the_arrays():
    gc.collect()
    before = gl.memory()
    array = gl.zeros((1024, 1024), np.float32)
    during = gl.memory()
    assert during.used == before.used + 2**22 <= during.peak
    assert during.used + during.free <= during.total == gl.device().total_memory
    assert ((1024, 1024), np.float32, 2**22) in [
        (a.shape, a.dtype, a.nbytes) for a in during.arrays
    ]
    del array
    assert gl.memory().used == before.used


def test_the_report_names_arrays_and_escapes_text():
    namespace = {"gl": gl, "weights": gl.zeros(10**7), "more": [named(gl.zeros(10**7), "<b>")]}
    report = eval("gl.memory()", namespace)
    assert "weights" in repr(report) and "76.3 MiB" in repr(report)
    assert "<td>&lt;b&gt;</td>" in report._repr_html_()


def test_emptying_the_cache_keeps_the_live_arrays(device):
    kept = gl.arange(5)
    gl.ones(1000)
    gl.empty_cache()
    assert (kept + gl.ones(5, int)).tolist() == [1, 2, 3, 4, 5]


def test_emptying_the_cache_frees_what_the_pool_held(gpu):
    pool = backend_named("gpu")._pool
    gl.ones(2**20)
    assert pool.cached_bytes >= 2**23
    blocks = len(pool._memory)
    gl.empty_cache()
    assert pool.cached_bytes == 0 and len(pool._memory) < blocks


def test_tracking_a_block():
    gc.collect()
    with gl.track_memory() as outer:
        kept = gl.zeros(100, np.uint8)
        with gl.track_memory() as inner:
            gl.zeros(1000, np.uint8)
            gl.zeros(500, np.uint8)
    assert (inner.allocated, inner.freed, inner.peak, inner.arrays) == (1500, 1500, 1000, ())
    assert (outer.allocated, outer.freed, outer.peak) == (1600, 1500, 1100)
    assert [each.shape for each in outer.arrays] == [kept.shape]


def test_a_launch_leaves_no_memory_behind():
    with gl.track_memory() as use:
        kernels("arguments").count_up(np.zeros(4, np.int32), 4, grid=1, block=4)
    assert (use.allocated, use.arrays) == (16, ())


@pytest.mark.parametrize("excess", [0, 2**70])
def test_out_of_memory_names_the_request_and_the_next_call_works(device, excess):
    kept = gl.zeros((123, 100_000))
    with pytest.raises(gl.OutOfMemory, match=r"(?s)No room for an array.*\(123, 100000\) float64"):
        gl.empty(device.total_memory + excess, np.uint8)
    assert not kept.copy().get().any()


@pytest.mark.parametrize("put", [np.array, gl.asarray])
def test_timing_a_kernel_leaves_the_data_alone(device, put):
    x, y = put(np.ones(64, np.float32)), put(np.ones(64, np.float32))
    saxpy = kernels("arguments").saxpy
    timing = saxpy.time(x, y, 2, 64, grid=1, block=64, repeat=5, cold=True, nbytes=768, flops=128)
    assert np.asarray(y).tolist() == [1] * 64
    assert len(timing.samples) == 5
    assert timing.median == sorted(timing.samples)[2] > 0
    assert timing.spread == pytest.approx(sorted(timing.samples)[3] - sorted(timing.samples)[1])
    assert timing.gb_per_s == pytest.approx(768e-9 / timing.median)
    assert timing.flop_per_s == pytest.approx(128 / timing.median)
    assert ("emulated" in repr(timing)) == timing.emulated == device.emulated


def test_every_timed_run_starts_from_the_same_data(capsys):
    module = gl.load(KERNELS / "module.cu")
    module["fill<int, 2>"].time(np.zeros(1, np.int32), grid=1, block=1, repeat=2)
    assert module.get_symbol("counts::launches") == 0
    module.count_aloud.time(gl.zeros(1, np.int32), grid=1, block=1, repeat=2)
    assert capsys.readouterr().out == "1\n" * 3


def test_timeit_warms_up_and_repeats():
    calls = []
    timing = gl.timeit(lambda: calls.append(1), warmup=2, repeat=4)
    assert (len(calls), len(timing.samples), timing.gb_per_s) == (6, 4, None)
    assert len(gl.timeit(gl.synchronize).samples) >= 3
    with pytest.raises(gl.ArgumentError, match="repeat"):
        gl.timeit(gl.synchronize, repeat=0)
    with pytest.raises(gl.ArgumentError, match="lambda"):
        gl.timeit(None)


def test_stages_add_up(device):
    timer = gl.StageTimer()
    for stage in ("<upload>", "clear", "<upload>"):
        with timer(stage):
            gl.zeros(1000)
    assert list(timer.seconds) == ["<upload>", "clear"]
    assert timer.total == sum(timer.seconds.values()) > 0
    assert ("emulated" in repr(timer)) == ("emulated" in timer._repr_html_()) == device.emulated
    assert "&lt;upload&gt;" in timer._repr_html_()


@pytest.mark.parametrize(
    ("code", "name", "shape"),
    [
        ("d = gl.zeros(60); tail = d[10:]", "d", (60,)),
        ("first = 0; d = gl.zeros((6, 10)); first = d[0]; flipped = d[::-1]", "d", (6, 10)),
        ("flat = 0; d = gl.zeros((6, 10)); t = d.T; flat = d.reshape(-1); same = d", "d", (6, 10)),
        ("table = gl.zeros(60).reshape(6, 10)", "table", (6, 10)),
        ("tail = gl.zeros(60)[10:]", "(base of tail)", (60,)),
    ],
)
def test_memory_is_listed_under_the_variable_that_holds_all_of_it(device, code, name, shape):
    namespace = {"gl": gl}
    exec(f"with gl.track_memory() as use: {code}\nreport = gl.memory()", namespace)
    (array,) = namespace["use"].arrays
    assert (array.name, array.shape) == (name, shape)
    assert array in namespace["report"].arrays
