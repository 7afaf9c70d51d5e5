"""Each program must print its .txt file: under the stand-in, and under the real PyCUDA."""

import difflib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpulab.cli import main

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.py"))
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)

# A PyCUDA that was built without cuRAND cannot import `curandom`, though `rand` does not use it.
WITHOUT_CURAND = """
import runpy, sys, pycuda._driver
pycuda._driver.get_curand_version = lambda: (0, 0, 0)
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def compare(printed, program):
    expected = program.with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    # PyCUDA prints where it keeps the compiler's files for `gpuarray.dot`.
    lines = [each for each in printed.splitlines() if not each.startswith("*** compiler output")]
    if lines != expected:
        pytest.fail("\n".join(difflib.unified_diff(expected, lines, "expected", "printed")))


def run(*arguments, device):
    done = subprocess.run(
        [sys.executable, "-m", "gpulab", "run", *arguments],
        env=os.environ | {"GPULAB_DEVICE": device},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@each_program
def test_under_the_stand_in(program):
    done = run(program, device="emulator")
    compare(done.stdout, program)
    assert len(done.stderr.splitlines()) == 1 and "stand-in" in done.stderr


@each_program
def test_under_the_real_pycuda(gpu, program, tmp_path):
    import pycuda._driver

    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    arguments = [program]
    if "curandom" in program.read_text() and not hasattr(pycuda._driver, "get_curand_version"):
        arguments.insert(0, tmp_path / "without_curand.py")
        arguments[0].write_text(WITHOUT_CURAND)
    done = run(*arguments, device="gpu")
    compare(done.stdout, program)
    assert "stand-in" not in done.stderr


@each_program
def test_check_finds_nothing(program, capfd):
    status = main(["check", str(program)])
    out, err = capfd.readouterr()
    assert status == 0, err
    compare(out, program)
    assert err.startswith("gpulab: no problems in")
