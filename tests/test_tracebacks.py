"""What a notebook shows of an error, after nothing but `import gpulab`."""

import pytest

from tests.workbook.student import student_in

pytestmark = pytest.mark.xdist_group("tracebacks")

SETUP = '''import numpy as np, gpulab as gl
module = gl.compile(r"""
__global__ void twice(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
__global__ void spin() { for (int i = 0; i < 45; i++) printf("begun\\n"); while (true) {} }""")
x = np.ones(1000, np.float32)'''


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    with student_in(tmp_path_factory.mktemp("notebook"), GPULAB_HANG_SECONDS="inf") as student:
        assert student.run(SETUP).goes_on
        yield student


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("module.twice(x, grid=4, block=256)", "KernelFault: Out-of-bounds read of x[1000]"),
        ("module.twice(x, grid=1, block=2000)", "LaunchError: block.x is 2000"),
        ("module.twice(x.astype(float), grid=1, block=1)", "ArgumentError: x is float*"),
        ("module.twice(x, grid=8 / 4, block=1)", "Error: grid needs integers"),
        ("gl.load('absent.cu')", "FileNotFoundError: There is no file absent.cu"),
        ("gl.compile('oops')", "CompileError: "),
    ],
)
def test_an_error_is_the_users_line_and_the_message(student, line, message):
    shown = student.run(f"y = 1\n{line}")
    own, first, *rest = shown.error.splitlines()
    assert own == f"  line 2:  {line}" and message in first and not first.startswith("_")
    assert ".py" not in shown.error and not shown.goes_on
    assert all(len(each) <= 80 for each in [first, *rest] if not each.startswith(" "))


def test_each_of_the_users_functions_is_quoted(student):
    student.run("def launch(x):\n    module.twice(x,\n                 grid=0, block=1)")
    assert student.run("launch(x)").error.splitlines()[:3] == [
        "  line 1:  launch(x)",
        "  line 2 of launch:  module.twice(x,",
        "                                  grid=0, block=1)",
    ]


def test_stop_during_a_launch(student):
    shown = student.run("module.spin(grid=1, block=1)", stop_after="begun")
    assert shown.error.splitlines() == [
        "  line 1:  module.spin(grid=1, block=1)",
        "KeyboardInterrupt: Stopped before it had finished.",
    ]


@pytest.mark.parametrize("line", ["module.twice(x, grid=0, block=1)", "gl.load('absent.cu')"])
def test_verbose_shows_the_rest(student, line):
    student.run("%xmode Verbose")
    shown = student.run(line)
    student.run("%xmode Context")
    assert "gpulab" in shown.error and ".py" in shown.error


@pytest.mark.parametrize("line", ["1 / 0", "gl.timeit(lambda: 1 / 0)", "undefined_name"])
def test_other_errors_look_as_they_always_do(student, line):
    assert "Traceback (most recent call last)" in student.run(line).error


def test_stop_during_a_function_that_gpulab_called(student):
    student.run("def endless():\n    while True: print('begun', flush=True); time.sleep(9)")
    shown = student.run("import time\ngl.timeit(endless)", stop_after="begun")
    assert [line.partition(":")[0] for line in shown.error.splitlines()] == [
        "  line 2",
        "  line 2 of endless",
        "KeyboardInterrupt",
    ]


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ("__global__ void f() {}", "make %%cuda its first line"),
        ("%cuda\n__global__ void f() {}", "make %%cuda its first line"),
        ("twice<<<4, 250>>>(x)", "twice(arguments, grid=..., block=...)"),
        ("gl.compile('__global__ void f() {}'", ""),
        ('gl.compile("""\n__global__ void f() { g<<<1, 1>>>(); }"""', ""),
    ],
)
def test_cuda_in_a_python_cell_gets_advice(student, cell, advice):
    shown = student.run(cell)
    assert shown.error_name == "SyntaxError"
    assert advice in shown.printed and bool(advice) == bool(shown.printed)
