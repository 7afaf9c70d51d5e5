"""`gpulab run` and `gpulab check`."""

import contextlib
import os
import subprocess
import sys
import textwrap

import psutil
import pytest

from gpulab.cli import check, main

START = """\
import numpy as np, pycuda.autoinit, pycuda.driver as drv
from pycuda.compiler import SourceModule
"""
each_command = pytest.mark.parametrize("command", ["run", "check"])


@pytest.fixture
def script(tmp_path):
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


RACE = """\
import numpy as np, pycuda.autoinit, pycuda.driver as drv
from pycuda.compiler import SourceModule
def launch(name, body="x[0] = threadIdx.x;"):
    kernel = SourceModule(f"// {name}\\n__global__ void k(int *x) {{ {body} }}").get_function("k")
    kernel(drv.InOut(np.zeros(1, np.int32)), block=(2, 1, 1))
    return name
"""
WAYS_TO_START = ["fork", "spawn", "forkserver"] if os.name == "posix" else ["spawn"]


@each_command
def test_children_and_threads_launch_too(command, script, tmp_path):
    (tmp_path / "racy.py").write_text(RACE)
    text = f"""
        import concurrent.futures as futures, multiprocessing, os, subprocess, sys, threading
        from racy import launch
        if __name__ == "__main__":
            import joblib
            for method in {WAYS_TO_START}:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(launch, [method]))
            for executor in futures.ProcessPoolExecutor, futures.ThreadPoolExecutor:
                with executor(1) as pool:
                    print(pool.submit(launch, executor.__name__).result())
            print(*joblib.Parallel(2)([joblib.delayed(launch)("joblib")]))
            child = [sys.executable, "-c", "import racy; racy.launch('subprocess')"]
            subprocess.run(child, cwd=os.path.dirname(__file__), capture_output=True, check=True)
            threading.Timer(0.1, launch, ["after the main thread"]).start()
        """
    done = gpulab(command, script(text, start=""))
    pools = [*WAYS_TO_START, "ProcessPoolExecutor", "ThreadPoolExecutor", "joblib"]
    assert (done.returncode, done.stdout.split()) == (command == "check", pools), done.stderr
    if command == "check":
        count = len(pools) + 2
        assert done.stderr.count("racy.py, line 5, launches k:\nRace on x[0]") == count
        assert done.stderr.endswith(f"gpulab: {count} problems in {count} launches\n")


def test_a_pool_whose_worker_cannot_finish_is_ended(script, capfd, monkeypatch):
    monkeypatch.setattr(check, "_SECONDS_TO_CLEAN_UP", 0.2)
    text = """
        import multiprocessing
        if __name__ == "__main__":
            multiprocessing.Pool(1).apply(launch, ["wild", "x[9] = 1;"])
        """
    assert main(["check", script(text, start=RACE)]) == 1
    assert "1 problem in 1 launch; the script was stopped" in capfd.readouterr().err


def test_a_child_that_outlives_the_script_is_checked(script, capfd):
    text = "import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', sys.argv[1]])"
    assert main(["check", script(text, start=""), RACE + "launch('orphan')"]) == 1
    assert capfd.readouterr().err.endswith("1 problem in 1 launch\n")


def test_a_child_that_never_ends_is_no_pass(script, capfd, monkeypatch):
    monkeypatch.setattr(check, "_SECONDS_FOR_CHILDREN", 0.2)
    text = """
        import subprocess, sys
        launch("right", "")
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"]).pid)
        """
    assert main(["check", script(text, start=RACE)]) == 1
    out, err = capfd.readouterr()
    assert "no problems in 1 launch; the check is incomplete" in err
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(out))
        psutil.wait_procs([child], timeout=1)
        assert child.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("text", "status", "summary"),
    [
        ("", 1, "nothing was checked: 0 launches"),
        ("gl.arange(3), gl.compile(CODE)", 1, "0 launches of the script's own kernels"),
        ("gl.arange(3)", 0, "no problems in 1 launch"),
        ("gl.compile(CODE).k.time(grid=1, block=1, repeat=2)", 0, "no problems in 1 launch"),
    ],
)
def test_only_a_script_that_launches_passes(script, capfd, text, status, summary):
    start = "import gpulab as gl\nCODE = '__global__ void k() {}'\n"
    assert main(["check", script(text, start)]) == status
    assert capfd.readouterr().err.endswith(f"{summary}\n")


@pytest.mark.parametrize(
    "launch",
    [
        "SourceModule(CODE).get_function('k')(block=(1, 1, 1))",
        "gl.compile(CODE).k(grid=1, block=1)",
        "gl.compile('template <class T> ' + CODE.replace('1LL', 'T(1)')).k['long long'](grid=1, block=1)",  # noqa: E501
    ],
)
def test_check_shows_a_compiler_warning_once(script, capfd, launch):
    path = script(f"""\
        import gpulab as gl
        CODE = '__global__ void k() {{ printf("%d", 1LL); }}'
        for _ in range(2): {launch}
        """)
    assert main(["check", path]) == 0
    err = capfd.readouterr().err
    assert "line 5, compiles with warnings" in err and err.count("format specifies") == 1
    assert err.endswith("no problems in 2 launches; compiler warnings in 1 source\n")


def test_budget_ends_an_endless_loop(script):
    path = script("""
        k = SourceModule("__global__ void k(int n) { while (n) {} }").get_function("k")
        k(np.int32(1), block=(1, 1, 1))
        """)
    done = gpulab("run", "--budget", "0.01", path)
    assert done.returncode == 1 and "budget of 0.01 seconds" in done.stderr


@each_command
def test_what_is_no_script_is_refused(command, tmp_path, capfd):
    (tmp_path / "lesson.IPYNB").write_text("{}")
    for name, message in [("absent.py", "no script"), ("lesson.IPYNB", "use_pycuda")]:
        assert main([command, str(tmp_path / name)]) == 1
        assert message in capfd.readouterr().err


def test_check_reports_reinterpreted_bytes_once_with_the_line(script, capfd):
    path = script("""\
        k = SourceModule("__global__ void k(float *x, int n) { x[0] = n; }").get_function("k")
        for _ in range(3):
            k(drv.InOut(np.ones(4)), np.int64(4), block=(1, 1, 1))
        print("went on")
        """)
    assert main(["check", path]) == 1
    out, err = capfd.readouterr()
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
def test_check_finds_mistakes_in_kernels(script, capfd, body, argument, report, goes_on):
    path = script(f"""\
        from pycuda import gpuarray
        x = np.ones(4, np.float32)
        k = SourceModule("__global__ void k(float *x) {{ {body} }}").get_function("k")
        k({argument}, block=(4, 1, 1))
        print("went on")
        """)
    assert main(["check", path]) == 1
    out, err = capfd.readouterr()
    assert "line 6, launches k" in err and report in err
    assert ("went on" in out) == goes_on


def test_check_finds_a_second_array_that_is_too_short(script, capfd):
    path = script("""
        from pycuda import elementwise, gpuarray
        copy = elementwise.ElementwiseKernel("double *to, double *of", "to[i] = of[i]")
        copy(gpuarray.zeros(5), gpuarray.zeros(4))
        """)
    assert main(["check", path]) == 1
    assert "of[4]" in capfd.readouterr().err


def test_check_also_takes_a_gpulab_script(script, capfd):
    text = """
        import gpulab as gl
        gl.compile("__global__ void k(int *x) { *x = threadIdx.x; }").k(gl.zeros(1, "i4"), grid=1, block=2)
        """  # noqa: E501
    assert main(["check", script(text, start="")]) == 1
    assert "Race on x[0]" in capfd.readouterr().err


def test_a_missing_autoinit_is_warned_of_once(script, capfd):
    path = script("import pycuda.driver as drv\ndrv.mem_alloc(4)\ndrv.mem_alloc(4)", start="")
    assert main(["check", path]) == 1  # as it launches nothing
    assert capfd.readouterr().err.count("Import pycuda.autoinit") == 1
