"""`gpulab run` and `gpulab check`."""

import os
import subprocess
import sys
import textwrap

import pytest

from gpulab.cli import main

START = """\
import numpy as np, pycuda.autoinit, pycuda.driver as drv
from pycuda.compiler import SourceModule
"""
each_command = pytest.mark.parametrize("command", ["run", "check"])


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", sys.argv[:])
    monkeypatch.setattr(sys, "path", sys.path[:])

    def write(text, start=START):
        path = tmp_path / "mon devoir é.PY"
        path.write_text(start + textwrap.dedent(text), encoding="utf-8-sig", newline="\r\n")
        return str(path)

    return write


def gpulab(*arguments, stdin=""):
    return subprocess.run(
        [sys.executable, "-m", "gpulab", *arguments],
        env=os.environ | {"GPULAB_DEVICE": "emulator"},
        input=stdin,
        capture_output=True,
        text=True,
        timeout=240,
    )


@each_command
def test_a_script_runs_as_under_python(command, script, tmp_path):
    (tmp_path / "neighbour.py").write_text("import pycuda.driver\nNAME = 'neighbour'")
    path = script("""
        import atexit, sys, neighbour
        atexit.register(drv.Device(0).make_context().pop)
        print(__name__, neighbour.NAME, input(), sys.argv[1:])
        sys.exit(7)
        """)
    arguments = ["--", "-h", "--budget", "a b", "--", "--version"]
    done = gpulab(command, path, *arguments, stdin="typed\n")
    assert (done.returncode, done.stdout) == (7, f"__main__ neighbour typed {arguments}\n")
    (line,) = done.stderr.splitlines()
    assert (
        "stand-in" if command == "run" else "0 launches; the script failed with status 7"
    ) in line


@each_command
def test_an_exception_gives_a_traceback_and_status_1(command, script):
    done = gpulab(command, script("raise KeyError('lost')"))
    assert done.returncode == 1
    assert "line 3, in <module>" in done.stderr and "KeyError: 'lost'" in done.stderr
    assert "runpy" not in done.stderr


def test_children_get_the_stand_in_too(script):
    path = script("""
        import multiprocessing
        def count(_):
            return drv.Device.count()
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(count, [0]))
        """)
    done = gpulab("run", path)
    assert (done.returncode, done.stdout) == (0, "[1]\n"), done.stderr


def test_budget_ends_an_endless_loop(script):
    path = script("""
        k = SourceModule("__global__ void k(int n) { while (n) {} }").get_function("k")
        k(np.int32(1), block=(1, 1, 1))
        """)
    done = gpulab("run", "--budget", "0.01", path)
    assert done.returncode == 1 and "budget of 0.01 seconds" in done.stderr


@each_command
def test_what_is_no_script_is_refused(command, tmp_path, capsys):
    (tmp_path / "lesson.IPYNB").write_text("{}")
    for name, message in [("absent.py", "no script"), ("lesson.IPYNB", "use_pycuda")]:
        assert main([command, str(tmp_path / name)]) == 1
        assert message in capsys.readouterr().err


def test_check_reports_reinterpreted_bytes_once_with_the_line(script, capsys):
    path = script("""\
        k = SourceModule("__global__ void k(float *x, int n) { x[0] = n; }").get_function("k")
        for _ in range(3):
            k(drv.InOut(np.ones(4)), np.int64(4), block=(1, 1, 1))
        print("went on")
        """)
    assert main(["check", path]) == 1
    out, err = capsys.readouterr()
    assert out == "went on\n"
    assert "line 5:\nIn the call of k, x is float*, but got an array of float64" in err
    assert "n is int, but got an np.int64" in err
    assert err.endswith("2 problems in 3 launches\n")


@pytest.mark.parametrize(
    ("body", "argument", "report", "goes_on"),
    [
        ("x[0] = threadIdx.x;", "drv.InOut(x)", "Race on x[0]", True),
        ("x[threadIdx.x] += 1;", "drv.Out(x)", "Use InOut", True),
        ("x[threadIdx.x] += 1;", "drv.mem_alloc(16)", "Use InOut", True),
        ("x[threadIdx.x] += 1;", "gpuarray.empty(4, 'f4')", "gpuarray.zeros", True),
        ("x[threadIdx.x + 1] = 1;", "drv.InOut(x)", "x[4]", False),
    ],
)
def test_check_finds_mistakes_in_kernels(script, capsys, body, argument, report, goes_on):
    path = script(f"""\
        from pycuda import gpuarray
        x = np.ones(4, np.float32)
        k = SourceModule("__global__ void k(float *x) {{ {body} }}").get_function("k")
        k({argument}, block=(4, 1, 1))
        print("went on")
        """)
    assert main(["check", path]) == 1
    out, err = capsys.readouterr()
    assert "line 6, launches k" in err and report in err
    assert ("went on" in out) == goes_on


def test_check_finds_a_second_array_that_is_too_short(script, capsys):
    path = script("""
        from pycuda import elementwise, gpuarray
        copy = elementwise.ElementwiseKernel("double *to, double *of", "to[i] = of[i]")
        copy(gpuarray.zeros(5), gpuarray.zeros(4))
        """)
    assert main(["check", path]) == 1
    assert "of[4]" in capsys.readouterr().err


def test_check_also_takes_a_gpulab_script(script, capsys):
    text = """
        import gpulab as gl
        gl.compile("__global__ void k(int *x) { *x = threadIdx.x; }").k(gl.zeros(1, "i4"), grid=1, block=2)
        """  # noqa: E501
    assert main(["check", script(text, start="")]) == 1
    assert "Race on x[0]" in capsys.readouterr().err


def test_a_missing_autoinit_is_warned_of_once(script, capsys):
    assert main(["check", script("")]) == 0  # whose context must not stay current
    path = script("import pycuda.driver as drv\ndrv.mem_alloc(4)\ndrv.mem_alloc(4)", start="")
    assert main(["check", path]) == 0
    assert capsys.readouterr().err.count("Import pycuda.autoinit") == 1
