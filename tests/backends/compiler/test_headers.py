"""Each compiler's own preprocessor joins the headers, so all this runs with both."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import gpulab as gl
from gpulab.backends.compiler import clang
from gpulab.backends.compiler.source import Source
from tests.helpers import HAS_NVRTC, nvrtc_output

KERNEL = "\n__global__ void k(int* y) { *y = N; }\n"
HOST_CODE = "\n#include <iostream>\nvoid show() { std::cout << 1; }\n"
STRING = "#define QUOTE(x) #x\n#define STRING(x) QUOTE(x)\n"
needs_nvrtc = pytest.mark.skipif(not HAS_NVRTC, reason="needs NVRTC")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def stored_by_nvrtc(path, defines=None, architecture=75):
    source = Source(path.read_text(encoding="utf-8"), defines or {}, [], path)
    return int(re.search(r"mov\.\w32\s+%r\d+, (\d+);", nvrtc_output(source, architecture).ptx)[1])


def stored_by_a_launch(path, defines=None):
    y = np.zeros(1, np.int32)
    gl.load(path, defines).k(y, grid=1, block=1)
    return y[0]


@pytest.fixture(
    params=[
        "emulator",
        pytest.param("gpu", marks=pytest.mark.gpu),
        pytest.param("nvrtc", marks=needs_nvrtc),
    ]
)
def stored(request):
    """A function that tells what the kernel `k` of a file stores."""
    if request.param == "nvrtc":
        yield stored_by_nvrtc
    else:
        with gl.use(request.param):
            yield stored_by_a_launch


INCLUDES = {
    "plain": ("n.h", '#include "n.h"'),
    "no suffix": ("params", '#include "params"'),
    "named as a standard header": ("set", '#include <set>\n#include "set"'),
    "comments": ("n.h", '# /* a */ include /* b\n */ \\\n "n.h" // c'),
    "macro": ("é d/params", '#define CFG "é d/params"\n#include CFG // a comment'),
    "macro in angle brackets": ("n.h", "#define CFG <n.h>\n#include CFG"),
    "stringified": ("sub/n_3.h", STRING + "#define OF(x) STRING(sub/n_##x.h)\n#include OF(3)"),
    "absolute": ("n.h", '#include "FOLDER/n.h"'),
    "absolute macro": ("n.h", '#define CFG "FOLDER/n.h"\n#include CFG'),
}


@pytest.mark.parametrize("form", INCLUDES)
def test_a_changed_header_is_never_missed(stored, tmp_path, form):
    name, include = INCLUDES[form]
    write(tmp_path, {"k.cu": include.replace("FOLDER", tmp_path.as_posix()) + KERNEL})
    for value in (11, 12):
        write(tmp_path, {name: f"constexpr int N = {value};{HOST_CODE}"})
        os.utime(tmp_path / name, (0, 0))
        assert stored(tmp_path / "k.cu") == value


@pytest.mark.parametrize("operand", ['"n.h"', "CFG"])
def test_has_include_follows_the_disk(stored, tmp_path, operand):
    text = f"#if __has_include({operand})\n#include {operand}\n#else\n#define N 5\n#endif"
    write(tmp_path, {"k.cu": '#define CFG "n.h"\n' + text + KERNEL})
    assert stored(tmp_path / "k.cu") == 5
    write(tmp_path, {"n.h": "#define N 6" + HOST_CODE})
    assert stored(tmp_path / "k.cu") == 6
    (tmp_path / "n.h").unlink()
    assert stored(tmp_path / "k.cu") == 5


PROGRAMS = {
    "each of many headers includes all earlier ones": {
        "k.cu": '#include "h39.h"\n#define N v39' + KERNEL,
        **{
            f"h{i}.h": "#pragma once\n"
            + "".join(f'#include "h{j}.h"\n' for j in range(i))
            + f"constexpr int v{i} = {f'v{i - 1} + 1' if i else 3};"
            for i in range(40)
        },
    },
    "a cycle, and two paths to one header": {
        "k.cu": '#include "a/a.h"\n#include "b/../a/a.h"\n#define N a + b' + KERNEL,
        "a/a.h": '#pragma once\n#include "../b/b.h"\nconstexpr int a = 40;',
        "b/b.h": '#pragma once\n#include "../a/a.h"\nconstexpr int b = 2;',
    },
    "a header includes itself": {
        "k.cu": '#include "n.h"' + KERNEL,
        "n.h": "#ifndef AGAIN\n#define AGAIN\n#include __FILE__\n#else\n#define N 42\n#endif",
    },
    "one macro include means several files, beside the file that it is in": {
        "k.cu": '#define F "a"\n#include "d/each.h"\n#undef F\n#define F "b"\n'
        '#include "d/each.h"\n#include G\n#define N a + b + c' + KERNEL,
        "d/each.h": "#include F",
        "d/a": "constexpr int a = 30;",
        "d/b": 'constexpr int b = 10;\n#define G "a"',
        "a": "constexpr int c = 2;",
    },
    "skipped branches name what cannot be read": {
        "k.cu": '#ifdef X\n#include "absent.h"\n#include X\n#include "binary"\n#endif\n'
        "#define N 42" + KERNEL,
        "binary": "\0",
    },
    "headers in the middle of declarations": {
        "k.cu": 'constexpr int FACTOR = 2;\nconstexpr int table[] = {\n#include "table"\n};\n'
        'constexpr int one =\n#include "one"\n;\nstruct Pair {\n#include "members"\n};\n'
        'void on_the_host(int* y) {\n#include "body"\n}\n'
        '__global__ void k(int* y) {\n#define BODY "body"\n#include BODY\n}',
        "table": "1, 20, 3",
        "one": "1",
        "members": "int first; int second;",
        "body": "constexpr Pair pair = {one, table[1]};\n*y = FACTOR * (pair.first + pair.second);",
    },
    "headers that open and close a namespace": {
        "k.cu": '#include "begin.h"\nconstexpr int v = 42;\n#include "end.h"\n#define N a::b::v'
        + KERNEL
        + HOST_CODE,
        "begin.h": "namespace a { namespace b {",
        "end.h": "} }",
    },
    "headers in host code": {
        "k.cu": '#define F "call"\nint main() {\n#include "n.h"\n#include F\n}' + KERNEL,
        "n.h": "#define N 42",
        "call": "cudaDeviceSynchronize();",
    },
    "absent headers that only host code needs": {
        "k.cu": "#include <fcntl.h>\n#include <strings.h>\n#include <GL/gl.h>\n"
        '#include <cufftXt.h>\n#include "book.h"\n#include "../common/timer.h"\n'
        '#include "n.h"\n#ifdef WIN32\nHANDLE h;\n#endif\nGLuint texture;\n'
        "using namespace cv;\nnamespace po = boost::program_options;\n" + KERNEL + HOST_CODE,
        "n.h": "#ifndef N_H\n#define N_H\n#define N 42\n#endif",
    },
    "a header in a namespace": {
        "k.cu": 'namespace n {\n#include "n.h"\n}\n#define N n::f()' + KERNEL,
        "n.h": "__device__ int f() { return 42; }" + HOST_CODE,
    },
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_of_several_files(stored, tmp_path, name):
    write(tmp_path, PROGRAMS[name])
    assert stored(tmp_path / "k.cu") == 42


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#include <my/size.h>", r"(?s)\bN\b.*not found: my/size\.h"),
        ('#include "size.h"\n#ifndef N\n#define N 4\n#endif', r"line 1.*size\.h, which may set N"),
        ('#include "a.h"\n#if BIG\n#define N 9\n#else\n#define N 4\n#endif', r"a\.h.*may set BIG"),
        ("__device__ int t[4] = {\n#include <t.inc>\n};\n#define N t[0]", r"line 2.*file t\.inc"),
    ],
)
def test_an_absent_header_that_device_code_needs_is_named(device, text, message):
    with pytest.raises(gl.CompileError, match=message):
        gl.compile(text + KERNEL + HOST_CODE)


def test_an_absent_header_is_named_where_a_kernel_is_not_found(device):
    module = gl.compile('\n#include "kernels.cuh"' + HOST_CODE)
    assert "line 2: there is no header file kernels.cuh" in module.warnings
    with pytest.raises(LookupError, match=r"no kernel k\b.*not found: kernels\.cuh"):
        module["k"]


def test_a_link_is_the_same_header(stored, tmp_path):
    text = '#include "n.h"\n#include "link.h"' + KERNEL
    write(tmp_path, {"k.cu": text, "n.h": "#pragma once\nconstexpr int N = 7;"})
    (tmp_path / "link.h").hardlink_to(tmp_path / "n.h")
    assert stored(tmp_path / "k.cu") == 7


def test_a_define_chooses_the_header(stored, tmp_path):
    files = {
        "choice.h": '#define CFG "a.h"\n#include CFG',
        "a.h": "#define N 7",
        "b.h": "#define N 8",
    }
    write(tmp_path, {"k.cu": '#include "choice.h"' + KERNEL, **files})
    assert stored(tmp_path / "k.cu") == 7
    assert stored(tmp_path / "k.cu", {"CFG": '"b.h"'}) == 8


@needs_nvrtc
def test_includes_follow_the_architecture_without_clang(tmp_path, monkeypatch):
    monkeypatch.setattr(clang, "run", None)
    text = STRING + '#if __CUDA_ARCH__ >= 800\n#include "new.h"\n#else\n#define NEW 0\n#endif\n'
    write(
        tmp_path,
        {
            "k.cu": text + "#include STRING(__CUDA_ARCH__)" + KERNEL,
            "new.h": "#define NEW 100",
            "750": "#define N NEW + 75",
            "900": "#define N NEW + 90" + HOST_CODE,
        },
    )
    assert [stored_by_nvrtc(tmp_path / "k.cu", {}, each) for each in (75, 90)] == [75, 190]


def test_a_second_compile_runs_no_compiler(emulator, tmp_path, monkeypatch):
    write(tmp_path, {"k.cu": '#define CFG "n.h"\n#include CFG' + KERNEL, "n.h": "#define N 3"})
    gl.load(tmp_path / "k.cu")
    monkeypatch.setattr(clang, "run", None)
    assert stored_by_a_launch(tmp_path / "k.cu") == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('#include "a/n.h"\n#include "b/n.h"', r"^b/n\.h, line 2.*oops"),
        ('#define F "b/n.h"\n#include F', r"^n\.h, line 2.*oops"),
        ('#define F "a/n.h"\n#include \\\nF\n__device__ int x = oops;', r"^k\.cu, line 4.*oops"),
        ('#define F "absent.h"\n#include F', r"^k\.cu, line 2.*absent\.h"),
        ("\n#include UNDEFINED", r"^k\.cu, line 2.*expected"),
        ('\n#include "../absent.h"', r"^k\.cu, line 2.*no header file \.\./absent\.h"),
        ('\n#include "/dev/zero"', r"^k\.cu, line 2.*no header file /dev/zero"),
        ('\n#include "huge.h"', r"^k\.cu, line 2.*huge\.h.*4 MiB"),
        ('\n#include "utf16.h"', r"^k\.cu, line 2.*utf16\.h.*UTF-16"),
        ('\n#include "k.cu"', r"^k\.cu, line 2.*(too deeply|includes itself)"),
    ],
)
def test_an_error_names_its_file_and_line(device, tmp_path, text, message):
    write(
        tmp_path, {"k.cu": text, "a/n.h": "\n\n", "b/n.h": "\n__device__ int f() { return oops; }"}
    )
    (tmp_path / "utf16.h").write_text("#define N 1", encoding="utf-16")
    with (tmp_path / "huge.h").open("wb") as file:
        file.truncate(5_000_000)
    with pytest.raises(gl.CompileError, match=message) as error:
        gl.load(tmp_path / "k.cu")
    assert "gpulab-" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_in_utf_16_is_named_as_such(emulator, tmp_path, encoding):
    Path(tmp_path, "k.cu").write_text(KERNEL, encoding=encoding)
    with pytest.raises(gl.DataError, match=r"k\.cu.*UTF-16.*Save it as UTF-8"):
        gl.load(tmp_path / "k.cu")
