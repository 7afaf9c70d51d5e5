"""Whole programs in cells and in exercises, in a real Jupyter kernel."""

import contextlib
import os

import nbformat
import psutil
import pytest

import gpulab as gl
from gpulab.workbook import cells, editions, outline, progress
from gpulab.workbook.exercises import Budget, Run, exercise, output
from tests.helpers import KERNELS
from tests.workbook.student import student_in
from tests.workbook.test_grade import program_homework

pytestmark = pytest.mark.xdist_group("workbook_programs")

MODES = (KERNELS / "cell_program.cu").read_text()
GIVEN, ANSWER, CHECK = (cell.source for cell in program_homework().cells)
LAUNCH = "import numpy as np; y = np.ones(1, 'i4'); twice(y, grid=1, block=1); print(y)"


def line_of(text):
    """As the editor counts, below the `%%cuda` line."""
    return f"line {MODES[: MODES.index(text)].count(chr(10)) + 2}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("programs")
    nbformat.write(editions.student_edition(program_homework()), home / "scaling.ipynb")
    return home


@pytest.fixture(scope="module")
def student(home):
    with student_in(home, GPULAB_HANG_SECONDS="1") as student:
        assert not student.run(GIVEN).error
        yield student


def test_a_cell_runs_main_and_keeps_its_kernels_and_its_program(student):
    student.run("word = 'a b'")
    shown = student.run(f'%%cuda --program p --input "21" -- echo "{{word}}" -n\n{MODES}')
    assert (shown.printed, shown.error) == ("[echo][a b][-n] 42\n", "")
    assert student.run(LAUNCH).printed == "[2]\n"
    assert student.run("p.run('x', input='4', quiet=True).stdout").printed == r"'[x] 8\n'"
    assert "no problems in 1 launch" in student.run(f"%%cuda --check\n{MODES}").printed
    assert student.run(f"%%cuda --no-run\n{MODES}").words == ""


def test_a_define_overrides_the_one_in_the_source_for_the_program_too(student):
    assert student.run(f"%%cuda -D FACTOR=3 --input 5\n{MODES}").words == "15"
    assert student.run(LAUNCH).printed == "[3]\n"


@pytest.mark.parametrize(
    ("mode", "message", "code"),
    [
        ("crash", "The host dereferences a device pointer", "*on_device = 1"),
        ("loop", "Host code that does not seem to end", "while (true)"),
        ("wide", "Out-of-bounds", "y[threadIdx.x] *="),
        ("status", "status 3", None),
    ],
)
def test_problems_are_shown_and_raise_only_under_check(student, mode, message, code):
    plain, checked = (student.run(f"%%cuda {x} -- {mode}\n{MODES}") for x in ("", "--check"))
    assert (plain.error_name, checked.error_name) == ("", "CheckFailed")
    for text in (plain.printed, checked.error):
        assert message in text and (not code or f"{line_of(code)} " in text)
    assert student.run(LAUNCH).printed == "[2]\n"


def test_stop_names_the_line_and_leaves_nothing(student, home):
    files = set(home.iterdir())
    shown = student.run(f"%%cuda -- loop\n{MODES}", stop_after="looping")
    assert shown.error_name == "KeyboardInterrupt" and len(shown.words) < 300
    assert "interrupted, at line" in shown.printed
    kernel = psutil.Process(int(student.run("import os; os.getpid()").printed))
    assert kernel.children() == [] and set(home.iterdir()) == files


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_what_a_program_leaves_in_the_background_is_ended(student):
    pid = int(student.run(f"%%cuda -- background\n{MODES}").printed)
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(pid).status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


def test_a_cell_whose_host_code_does_not_compile_still_gives_its_kernels(student):
    broken = MODES.replace("return 3;", "return three;")
    student.run(f"%%cuda --program p\n{MODES}")
    student.run("del twice")
    shown = student.run(f"%%cuda\n{broken}")
    assert shown.goes_on and f"{line_of('return 3')}: use of undeclared" in shown.printed
    assert student.run(LAUNCH).printed == "[2]\n"
    for options in ("--check", "--program p"):
        assert student.run(f"%%cuda {options}\n{broken}").error_name == "CompileError"
    assert "p cannot be used" in student.run("p.run()").error


def test_a_program_runs_even_if_its_kernels_need_its_host_code(student):
    needy = MODES.replace("#define FACTOR 2", "char host[4];\n#define FACTOR sizeof host")
    assert student.run(f"%%cuda --input 5\n{needy}").words == "20"
    assert "compiles only as a whole program" in student.run(LAUNCH).words


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("#include <stdio.h>\nint\nmain (void) {}", True),
        ("#include <stdio.h>\nmain() {}", True),
        ("auto main() -> int {}", True),
        ('// int main() {}\nchar s[] = "int main(";', False),
        ("__global__ void main() {} __device__ int domain(int main) {}", False),
    ],
)
def test_what_counts_as_main(source, expected):
    assert cells.has_main(source) == expected


def test_an_exercise_is_not_started_then_passed_then_out_of_date(student, home):
    assert "not written yet" in student.run(editions.stubbed(ANSWER), "answer").printed
    shown = student.run(CHECK)
    assert shown.goes_on and "scaling is not started" in shown.error
    assert "exercise 1 (scaling), which is not started" in student.run("scaler.run(2)").words

    assert "x[2] = 40.0" in student.run(ANSWER, "answer").printed
    assert "Passed scaling: right on 3 inputs" in student.run(CHECK).printed
    assert "1 of 1" in repr(progress.of(outline.read(home / "scaling.ipynb")))

    student.run(ANSWER.replace("--program scaler", "--no-run"), "answer")
    assert "its cell no longer defines it" in student.run(CHECK).words
    assert "takes one program" in student.run("scaling.check(scale)").words


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            "(n + 255) / 256,",
            "1,",
            "fails for n=1000. Line 257 of the output is wrong: yours x[256]",
        ),
        ("if (i < n) x[i]", "x[i]", "fails for n=3. Out-of-bounds"),
        ("cudaFree(d_x);", "cudaMemcpy(x, d_x, 4, cudaMemcpyDefault);", "Copy once in each"),
        (
            "cudaMemcpy(x, d_x, n * sizeof(float), cudaMemcpyDeviceToHost);",
            "for (int i = 0; i < n; i++) x[i] *= factor;",
            "right even if launches do nothing",
        ),
    ],
)
def test_wrong_programs_fail(student, right, wrong, message):
    assert not student.run(ANSWER.replace(right, wrong), "answer").error
    shown = student.run(CHECK)
    assert not shown.goes_on and message in shown.words and "scaling.hint()" in shown.words


def test_an_exercise_with_a_status_a_judge_and_a_counter(student):
    student.run(f"%%cuda --program p --no-run\n{MODES}")
    definition = """
@exercise(sizes=["good", "status"])
def doubling(rng, mode):
    def verify(text):
        assert text.split()[-1] == str(wanted), "Not twice."
    if mode == "status":
        return Run(mode, prints="", status=3)
    return Run(input="4", verify=verify, budgets=[Budget("bytes", at_most=most)], kernels=names)
wanted, most, names = 8, 8, ["twice"]
doubling.check(p)"""
    assert "Passed doubling" in student.run(definition).printed
    for change, message in {
        "wanted = 9": "Not twice.",
        "wanted, most = 8, 7": f"8 from {line_of('y[threadIdx.x] *=')} of twice",
        "names = ['thrice']": "the kernel thrice must compute it",
    }.items():
        assert message in student.run(f"{change}\ndoubling.check(p)").words


def test_an_exercise_on_each_device(device, capsys):
    doubling = exercise(sizes=[7])(lambda rng, n: Run(input=str(n), prints=str(2 * n)))
    doubling.check(gl.Program(source=f"\n{MODES}"))
    assert device.emulated or device.name in capsys.readouterr().out


@pytest.mark.parametrize(
    ("got", "expected", "message"),
    [
        ("\n sum=3.00001\r\n\n", "sum = 3", None),
        ("1e-9 -0.000 +2", "0 0 2.0", None),
        ("took 3 ms\nok", "took ...\nok", None),
        ("1000001", "1000000", "Line 1"),
        ("a\nnan", "a\n1.5", "Line 2"),
        ("1e999", "1.5", "Line 1"),
        ("-1.5", "1.5", "Line 1"),
        ("1 2", "1 2 3", "Line 1"),
        ("1 2 3", "1 2", "Line 1"),
        ("", "1", "prints nothing"),
        ("1", "1\n2", "ends too soon"),
        ("1\ndebug", "1", "ended before its line 2"),
        ("1 " * 999 + "7 " + "1 " * 999, "1 " * 1999, "1 7 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_how_output_is_compared(got, expected, message):
    found = output.difference(got, expected, (1e-4, 1e-5))
    assert found is None if message is None else message in found and len(found) < 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "checks nothing"),
        ({"prints": 3}, "prints= takes text"),
        ({"prints": "", "budgets": [Budget("peak_bytes", at_most=1)]}, "peak_bytes"),
    ],
)
def test_a_slip_in_a_run_is_named(options, message):
    with pytest.raises(gl.ArgumentError, match=message):
        Run(**options)
