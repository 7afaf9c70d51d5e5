"""No check passes code that its cell no longer holds."""

import pytest

from gpulab.workbook import cells, editions
from tests.workbook.student import source, student_in

pytestmark = pytest.mark.xdist_group("old_code")

FIRST = "01_first_kernel"
SETUP = "import numpy as np\nfrom gpulab.workbook.course import first_kernel as exercises"
RELU, WRAPPER = source(FIRST, "relu"), source(FIRST, "apply_relu")
BROKEN = RELU.replace("fmaxf", "fminf")
CHECK, CHECK_WRAPPER = "exercises.relu.check(relu)", "exercises.apply_relu.check(apply_relu)"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with student_in(tmp_path_factory.mktemp("notebook")) as student:
        yield student


@pytest.fixture
def student(kernel):
    kernel.run("%reset -f\nimport gpulab.workbook.history as h\ndel h.current.runs[:-1]")
    assert kernel.run(SETUP).goes_on
    return kernel


def passes(student, check):
    shown = student.run(check)
    assert shown.goes_on == ("Passed" in shown.printed), shown
    return shown.goes_on


@pytest.mark.parametrize("cell_id", ["answer", None])
@pytest.mark.parametrize(
    "edited",
    [
        BROKEN.replace("relu", "ReLU"),
        BROKEN.replace("relu", "rectify"),
        RELU.replace("relu", "rleu").replace("0.0f)", "0.0f"),
        f"# my answer\n\n// second try\n{BROKEN}",
        BROKEN.replace("__global__", "__device__"),
        BROKEN.replace("__global__", "__global__ void other() {}\n"),
        f"{BROKEN}\n#endif".replace("%%cuda", "%%cuda\n__global__ void other() {}\n#if 0"),
        RELU.replace("%%cuda", "%cuda"),
        RELU.replace("%%cuda", "%%cdua"),
        RELU.replace("%%cuda\n", ""),
    ],
)
def test_an_edited_kernel(student, edited, cell_id):
    student.run(RELU, cell_id)
    assert passes(student, CHECK)
    student.run(edited, cell_id)
    assert not passes(student, CHECK)
    student.run(RELU, cell_id)
    assert passes(student, CHECK)


@pytest.mark.parametrize("cell_id", ["wrapper", None])
@pytest.mark.parametrize(
    "edit", [("apply_relu", "applyRelu"), ("apply_relu", "wrapper"), ("):", ")"), ("def ", "de ")]
)
def test_an_edited_function(student, edit, cell_id):
    student.run(RELU, "answer")
    student.run(WRAPPER, cell_id)
    assert passes(student, CHECK_WRAPPER)
    student.run(WRAPPER.replace(*edit), cell_id)
    assert "apply_relu cannot be used" in student.run(CHECK_WRAPPER).words


@pytest.mark.parametrize("emptied", ["", "%%cuda\n", "%%cuda\n// nothing", "# nothing"])
def test_an_emptied_or_deleted_cell(student, emptied):
    student.run(RELU, "answer")
    student.run(emptied or "1", "answer" if emptied else "other", ["answer"] * (not emptied))
    assert "relu cannot be used" in student.run(CHECK).words
    assert student.run("relu(np.ones(1, 'f'), np.ones(1, 'f'), 1, grid=1, block=1)").error


def test_an_old_helper_fails_a_check_but_stays_usable(student):
    student.run(RELU, "answer")
    student.run("def count(n, block): return -(-n // block)", "helper")
    student.run(WRAPPER.replace("(x.size + block - 1) // block", "count(x.size, block)"), "wrapper")
    assert passes(student, CHECK_WRAPPER)
    student.run("def blocks(n, block): return 1", "helper")
    assert "count cannot be used" in student.run(CHECK_WRAPPER).words
    assert student.run("count(9, 4)").printed == "3"


@pytest.mark.parametrize("has_ids", [True, False])
def test_other_cells_leave_an_answer_alone(student, has_ids):
    student.run(RELU, "answer" * has_ids)
    student.run(RELU.replace("relu", "relu2"), "copy" * has_ids)
    assert passes(student, CHECK)
    for _ in range(2):
        student.run("mine = relu", "alias" * has_ids)
    student.run(source(FIRST, "edges").replace(";", ""), "edges" * has_ids)
    assert passes(student, "exercises.relu.check(mine)") and passes(student, CHECK)


def test_a_kernel_may_move_to_another_cell(student):
    student.run(RELU, "old")
    student.run(RELU, "new")
    student.run("1", "old")
    assert passes(student, CHECK)


@pytest.mark.parametrize("above", ["\n\n", "# a\n# b\n", "// a\n\n", "/* a\n b */\n"])
def test_lines_above_the_magic_are_counted(student, above):
    assert "line 4" in student.run(f"{above}%%cuda\n__global__ void k() {{ oops(); }}").error


def test_a_define_above_the_magic_is_not_dropped(student):
    assert student.run("#define N 3\n%%cuda\n__global__ void k(int* y) { *y = N; }").goes_on


def test_a_typo_on_the_first_run_is_repeated_by_the_check(student):
    student.run(RELU.replace("fmaxf", "fmaxx"))
    shown = student.run(CHECK)
    assert shown.error_name == "CheckFailed" and "fmaxx" in shown.error
    student.run(WRAPPER.replace("):", ")"))
    assert "line 1: def apply_relu(x, block=256) SyntaxError" in student.run(CHECK_WRAPPER).words
    student.run(source(FIRST, "add").replace("add", "Add"))
    assert "There is Add, but upper and" in student.run("exercises.add.check(add)").words


def test_an_edition_keeps_what_is_above_the_magic():
    from nbformat.v4 import new_code_cell, new_notebook

    cell = new_code_cell("# Task 1\n%%cuda -D N=1\n__global__ void k() {}")
    cell.metadata.nbgrader = {"solution": True}
    (handed_out,) = editions.student_edition(new_notebook(cells=[cell])).cells
    assert handed_out.source == "# Task 1\n%%cuda -D N=1\n// YOUR CODE HERE (about 1 line)"
    assert not cells.is_cuda("x = 1\n%%cuda")
