"""Missing waits in PyCUDA programs."""

import importlib
import runpy
import sys
import textwrap

import numpy as np
import pytest

from gpulab.analysis.stream_tracker import race_listeners
from gpulab.compat.switch import stand_in
from gpulab.core.kernel import listening

SOURCE = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"
START = """\
s, t = drv.Stream(), drv.Stream()
x, h = gpuarray.to_gpu(np.ones(8, np.float32)), drv.pagelocked_zeros(8, np.float32)
"""
DOWNLOAD = "drv.memcpy_dtoh_async(h[:4], x.gpudata, s)\n"


@pytest.fixture(scope="module")
def names():
    with stand_in():
        importlib.import_module("pycuda.autoinit")
        drv, gpuarray, cumath, compiler = (
            importlib.import_module(f"pycuda.{name}")
            for name in ("driver", "gpuarray", "cumath", "compiler")
        )
        twice = compiler.SourceModule(SOURCE).get_function("twice")
        modules = {"np": np, "drv": drv, "gpuarray": gpuarray, "cumath": cumath}
        yield {**modules, "twice": twice, "B": (8, 1, 1)}


@pytest.fixture
def run(names, tmp_path):
    def run(code):
        (path := tmp_path / "program.py").write_text(START + textwrap.dedent(code))
        try:
            return runpy.run_path(str(path), names)
        finally:
            names["drv"].Context.synchronize()

    return run


@pytest.fixture
def check(run):
    def check(code):
        problems, tracer = [], sys.gettrace()
        with listening(race_listeners, lambda problem, _: problems.append(problem)):
            run(code)
        assert sys.gettrace() is tracer
        return problems

    return check


@pytest.mark.parametrize(
    ("wait", "expected"),
    [
        ("pass", 0),
        ("t.synchronize()", 0),
        ("early.synchronize()", 0),
        ("s.is_done()", 0),
        ("s.synchronize()", 1),
        ("drv.Context.synchronize()", 1),
        ("drv.Event().record(s).synchronize()", 1),
        ("drv.Event().record().synchronize()", 1),
        ("t.wait_for_event(drv.Event().record(s)); t.synchronize()", 1),
        ("while not s.is_done(): pass", 1),
        ("x.get()", 1),
    ],
)
def test_a_copy_to_the_host_arrives_with_the_wait(run, check, wait, expected):
    code = f"early = drv.Event().record(s)\n{DOWNLOAD}{wait}\nseen = float(h[0])"
    assert run(code)["seen"] == expected
    assert {each.lines for each in check(code)} == (set() if expected else {(4, 6)})


@pytest.mark.parametrize(
    "later",
    [
        "x.set_async(h, s)",
        "x.set(h)",
        "twice(np.uintp(h.base.get_device_pointer()), block=B); x.set(h / 2 if x.get()[0] else h)",
    ],
)
def test_later_work_of_the_device_sees_a_held_copy(run, later):
    result = run(f"x.get_async(s, h)\nx.fill(5, s)\n{later}\nseen = x.get()")
    assert result["seen"].tolist() == [1] * 8


@pytest.mark.parametrize(
    "use",
    [
        "print(h)", "h[1] = 2", "h[:] = 0", "h += 1", "h[3] += 1", "h.sum()", "h.fill(0)", "-h",
        "np.allclose(h, 1)", "np.testing.assert_array_less(h, 9)", "np.array(h)", "f'{h}'",
        "'{}'.format(h)", "'%s' % h", "[v for v in h]", "h == 1", "list(h)", "h[len(h) - 5]",
        "a = np.empty(8); a[:] = h", "np.concatenate([h, h])", "np.add(1, np.ones(8), out=h)",
        "h.reshape(2, 4)[0].tolist()", "(lambda a: a[0])(h)", "h[::3].max()",
        "d = {'k': [h]}; d['k'][0][2]", "print(h[0]); s.synchronize()",
    ],
)  # fmt: skip
def test_the_host_uses_a_target_too_early(check, use):
    problems = check(DOWNLOAD + use)
    assert {each.lines for each in problems} == {(3, 4)}
    assert "before it has waited for memcpy_dtoh_async" in problems[0].message


@pytest.mark.parametrize(
    "use",
    [
        "len(h), h.shape, h.nbytes", "h[4:] = 1", "print(h[4])", "[].append(h)", "a = h[:2]",
        "np.empty_like(h)", "h is None", "np.split(h, 2)", "for a in h.reshape(2, 4): pass",
        "s.synchronize(); print(h)", "np.allclose(h, x.get())", "len(h) or h[0]", "h[-1]",
        "np.asarray(h)", "list(zip([h], [s]))", "x.set_async(h, s)", "d = {}; d[0] = h",
        "h.reshape(2, 4)[1, :].sum()", "isinstance(h, np.ndarray)",
    ],
)  # fmt: skip
def test_what_is_no_early_use(check, use):
    assert check(DOWNLOAD + use) == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x.set_async(h, s)", "h[0] = 1"),
        ("out = x.get_async(s)", "assert out[0] == 1"),
        ("twice(drv.InOut(h), block=B, stream=s)", "h.sum()"),
        ("m = drv.managed_zeros(8, np.float32); twice(m, block=B)", "print(m)"),
        ("twice(np.uintp(h.base.get_device_pointer()), block=B)", "h[7]"),
        ("r = drv.register_host_memory(a := np.ones(8, 'f')); x.set_async(r, s)", "a[0] = 1"),
        ("twice(x, block=B, stream=s)", "x.get_async(t, h)"),
        ("x.set_async(h, s)", "twice.prepare('P').prepared_async_call((1, 1), B, t, x.ptr)"),
        ("drv.memset_d32_async(x.gpudata, 0, 1, s)", "gpuarray.sum(x, stream=t)"),
        ("x.fill(1, s)", "cumath.exp(x, stream=t)"),
        ("x.get_async(s, h)", "x.get_async(t, h)"),
        ("u = drv.Stream(1); twice(x, block=B)", "twice(x, block=B, stream=u)"),
    ],
)
def test_both_lines_are_named_unless_there_is_a_wait(check, first, second):
    assert {each.lines for each in check(f"{first}\n{second}")} == {(3, 4)}
    assert check(f"{first}\ndrv.Context.synchronize()\n{second}") == []


def test_the_source_of_an_upload_may_be_read_and_if_pageable_written(check):
    assert check("x.set_async(h, s); h.sum(); x.set_async(a := np.ones(8, 'f'), s); a[0] = 2") == []


def test_a_plain_memset_of_managed_memory_is_waited_for(check):
    code = "m = drv.managed_zeros(8, 'i'); drv.memset_d32{}(m.base, 1, 8{})\nm.sum()"
    assert check(code.format("", "")) == [] and check(code.format("_async", ", s"))


def test_a_2d_copy_touches_only_its_rows(check):
    code = """
        c = drv.Memcpy2D(); c.set_src_device(x.gpudata); c.set_dst_host(h)
        c.width_in_bytes, c.height, c.src_pitch, c.dst_pitch = 8, 2, 16, 16
        c(s)
        h[2], h[7]
        h[5]
        """
    assert [each.lines for each in check(code)] == [(6, 8)]


def test_an_event_is_timed_too_early(run):
    code = "a = drv.Event().record(); twice(x, block=B); drv.Event().record(){}.time_since(a)"
    with pytest.warns(UserWarning, match="timed before the host has waited"):
        run(code.format(""))
    run(code.format(".synchronize()"))
