"""A source that is far too much for a compiler is refused, and a merely large one works."""

import numpy as np
import pytest

import gpulab as gl
from gpulab.backends.compiler import clang

MACRO_BOMB = "#define A0 x\n" + "".join(f"#define A{n + 1} A{n} + A{n}\n" for n in range(40))


def kernel(value, before=""):
    return f"{before}\n__global__ void k(int* y) {{ int x = *y; *y = {value}; }}"


def result_of(text):
    y = np.ones(1, np.int32)
    gl.compile(text).k(y, grid=1, block=1)
    return y[0]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPULAB_CACHE", str(tmp_path))


def test_brackets_nest_as_deep_as_the_standard_asks(device):
    assert result_of(kernel("(" * 250 + "x" + ")" * 250)) == 1
    with pytest.raises(gl.CompileError, match="line 2: brackets are nested more than 256 deep"):
        gl.compile(kernel("(" * 5000 + "x" + ")" * 5000))


LARGE = {
    "terms": kernel("N", "constexpr int N = " + " + ".join(["1"] * 5000) + ";"),
    "macros": kernel(
        "A0", "".join(f"#define A{n} A{n + 1}\n" for n in range(5000)) + "#define A5000 5000"
    ),
    "constants": kernel(
        "c5000",
        "constexpr int c0 = 0;"
        + "".join(f"constexpr int c{n + 1} = c{n} + 1;" for n in range(5000)),
    ),
    "initial values": kernel(
        "a[x << 15].m", "struct P { float m = 5000, v = 0; }; __device__ P a[1 << 16];"
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_source_works(device, name):
    assert result_of(LARGE[name]) == 5000


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_SECONDS", 0.2, "more than 0.2 seconds"), ("MAX_MEMORY", 2**20, "of memory")],
)
def test_clang_is_stopped_at_its_limits(device, monkeypatch, limit, value, message):
    monkeypatch.setattr(clang, limit, value)
    with pytest.raises(gl.CompileError, match=f"{message}.*a macro"):
        gl.compile(kernel("A40", MACRO_BOMB))


@pytest.mark.parametrize("limit", ["MAX_OUTPUT_BYTES", "MAX_OUTPUT_LINES"])
def test_too_much_compiled_code_is_refused(emulator, monkeypatch, limit):
    monkeypatch.setattr(clang, limit, 1000)
    with pytest.raises(gl.CompileError, match="more code or data than the emulator can load"):
        gl.compile(kernel("A10", MACRO_BOMB))


def test_a_crash_of_clang_is_a_compile_error(device):
    with pytest.raises(gl.CompileError, match=r"crashed.*thousands of terms"):
        gl.compile("#pragma clang __debug crash")


def test_structs_that_nest_too_deeply(device):
    structs = "".join(f"struct S{n + 1} {{ S{n} inner; }};" for n in range(1000))
    with pytest.raises(gl.CompileError, match="too deep"):
        gl.compile(f"struct S0 {{ int x; }}; {structs} __global__ void k(S1000 s) {{}}")


def test_messages_stay_short(emulator):
    with pytest.raises(gl.CompileError, match=r"oops.*\n.*x \+ oops") as error:
        gl.compile(kernel("x + " * 2000 + "oops"))
    assert len(str(error.value)) < 500
    many = "__global__ void k(int* y) {" + "\n{ int unset; *y = unset; }" * 100 + "}"
    assert gl.compile(many).warnings.count("Warning") == 20
