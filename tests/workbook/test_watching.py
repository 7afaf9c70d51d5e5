"""How a check tells the way in which an answer got its result."""

import os
import sys

import numpy as np
import pytest

import gpulab as gl
from gpulab.workbook.course import memory_and_time
from gpulab.workbook.exercises import Budget, Call, CheckFailed, Launch, Out, exercise

SOURCE = """
__global__ void twice(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * x[i];
}

__global__ void twice_in_one_thread(const float* x, float* out, int n) {
    if (blockIdx.x == 1 && threadIdx.x == 3)
        for (int i = 0; i < n; i++) out[i] = 2 * x[i];
}
"""


@pytest.fixture
def kernels(emulator):
    return gl.compile(SOURCE)


@exercise(sizes=[3, 50])
def doubling_call(rng, n):
    x = rng.standard_normal(n, dtype=np.float32)
    return Call(x, returns=2 * x, result_type=np.ndarray, near_misses={"Not doubled.": x})


@exercise(sizes=[50])
def doubling_launch(rng, n):
    x = rng.standard_normal(n, dtype=np.float32)
    budget = Budget("accesses_per_thread", at_most=2, quiet=True)
    return Launch(x, Out(2 * x), n, grid=2, block=32, budgets=[budget])


def test_recycled_host_memory_does_not_pass_for_a_result(kernels, monkeypatch):
    """The worst that an allocator may do: it hands out the memory of the last result again."""
    recycled, allocate = {}, np.empty_like

    def empty_like(x, *arguments, **options):
        is_the_answer = options.pop("for_the_answer", False)
        fresh = allocate(x, *arguments, **options)
        return recycled.setdefault(x.size, fresh) if is_the_answer else fresh

    def answer(x):
        out = np.empty_like(x, for_the_answer=True)
        kernels.twice(x, out, x.size, grid=1, block=64)
        return out

    monkeypatch.setattr(np, "empty_like", empty_like)
    doubling_call.check(answer)
    assert np.empty_like is empty_like


def test_a_result_must_have_the_type_that_is_asked_for(kernels):
    with pytest.raises(CheckFailed, match=r"is a gl\.Array\. It should be a NumPy array.*get\(\)"):
        doubling_call.check(lambda x: 2 * gl.asarray(x))


def test_a_near_miss_gets_its_own_message_and_other_mistakes_do_not(emulator):
    with pytest.raises(CheckFailed, match="Not doubled"):
        doubling_call.check(lambda x: x.copy())
    with pytest.raises(CheckFailed, match="result is wrong in 3 of 3"):
        doubling_call.check(lambda x: 3 * x)


def test_the_busiest_thread_is_counted(kernels, capsys):
    doubling_launch.check(kernels.twice)
    assert "accesses_per_thread" not in capsys.readouterr().out
    with pytest.raises(CheckFailed, match=r"accesses_per_thread: 100 \(budget: at most 2\)"):
        doubling_launch.check(kernels.twice_in_one_thread)


@pytest.mark.parametrize("compiles", [True, False])
def test_notebook_2_tries_the_compiler_of_pycuda(tmp_path, monkeypatch, capsys, compiles):
    package = tmp_path / "pycuda"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "autoprimaryctx.py").touch()
    body = "pass" if compiles else "raise RuntimeError('gcc: No such file or directory')"
    (package / "compiler.py").write_text(f"def SourceModule(source, cache_dir): {body}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setattr(memory_and_time, "reason_to_emulate", lambda: None)
    assert memory_and_time.pycuda_cannot_compile() is not compiles
    assert ("gcc: No such file" in capsys.readouterr().err) is not compiles


def test_a_missing_wait_between_streams_fails_the_check(kernels):
    def answer(x, waits):
        first, second = gl.Stream(), gl.Stream()
        values, out = gl.asarray(x), gl.zeros_like(x)
        kernels.twice(values, out, x.size, grid=1, block=64, stream=first)
        if waits:
            second.wait(gl.Event(first))
        kernels.twice(values, out, x.size, grid=1, block=64, stream=second)
        return out.get()

    doubling_call.check(lambda x: answer(x, waits=True))
    with pytest.raises(CheckFailed, match="Race between stream"):
        doubling_call.check(lambda x: answer(x, waits=False))
