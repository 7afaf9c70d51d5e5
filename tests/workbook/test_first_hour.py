"""A real browser makes a student's mistakes in JupyterLab."""

import nbformat
import pytest

from gpulab.cli import main
from gpulab.workbook import editions, progress
from tests.workbook.browser import expect, lab_in_a_browser
from tests.workbook.student import source

pytestmark = pytest.mark.xdist_group("first_hour")

FIRST = "01_first_kernel"
SETUP = """%load_ext gpulab
import numpy as np
from gpulab.workbook.course import first_kernel as exercises"""
SHOW = "from gpulab.workbook.progress import show_progress\nshow_progress(exercises)"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("workbook")
    assert main(["lab", str(home), "--copy-only"]) == 0
    with lab_in_a_browser(home) as lab:
        yield lab


def cell(lab, number):
    panel = lab.page.evaluate("jupyterapp.shell.currentWidget.id")
    return lab.page.locator(f"[id='{panel}'] .jp-Cell").nth(number)


def output(lab, number):
    return cell(lab, number).locator(".jp-OutputArea")


def run(lab, number):
    lab.page.evaluate("n => jupyterapp.shell.currentWidget.content.activeCellIndex = n", number)
    lab.command("notebook:run-cell")


def edit(lab, number, text):
    script = """([n, text]) =>
        jupyterapp.shell.currentWidget.model.cells.get(n).sharedModel.setSource(text)"""
    lab.page.evaluate(script, [number, text])


def test_run_all_goes_past_a_skipped_exercise_and_the_contents_page_follows(lab):
    notebook = editions.read(lab.home / f"{FIRST}.ipynb")
    notebook.cells = [cell for cell in notebook.cells if editions.role(cell)][:7]
    notebook.cells[0].source, notebook.cells[3].source = SETUP, source(FIRST, "relu")
    notebook.cells.append(nbformat.v4.new_code_cell(SHOW))
    nbformat.write(notebook, lab.home / f"{FIRST}.ipynb")

    progress.write_contents(lab.home)
    lab.command("docmanager:open", path="contents.md")
    row = lab.page.locator(".jp-MarkdownViewer tr", has_text=FIRST)
    expect(row).to_contain_text("not started")
    row.get_by_role("link").click()
    lab.open(f"{FIRST}.ipynb")
    lab.command("notebook:run-all-cells")
    expect(output(lab, 2)).to_contain_text("add is not started")
    expect(output(lab, 4)).to_contain_text("Passed relu")
    expect(output(lab, 7)).to_contain_text("1 of 3 passed")
    lab.command("docmanager:open", path="contents.md")
    expect(row).to_contain_text("1 of 3 passed")


def test_ones_own_cell_may_run_first_and_old_code_does_not_pass(lab):
    relu = f"// my answer\n{source(FIRST, 'relu')}"
    lab.write("next day.ipynb", [SETUP, relu, "exercises.relu.check(relu)"])
    lab.open("next day.ipynb")
    expect(cell(lab, 1).locator(".gpulab-word").first).to_have_text("__global__")
    for _ in range(2):
        run(lab, 1)
        run(lab, 2)
        expect(output(lab, 2)).to_contain_text("It comes from the first code")
        expect(output(lab, 1)).to_have_text("")
        run(lab, 0)
        run(lab, 2)
        expect(output(lab, 2)).to_contain_text("Passed relu")
        edit(lab, 1, relu.replace("relu", "clip"))
        run(lab, 1)
        run(lab, 2)
        expect(output(lab, 2)).to_contain_text("its cell no longer defines it")
        edit(lab, 1, relu)
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")


def test_a_launch_error_fits_on_the_screen(lab):
    unguarded = source(FIRST, "relu").replace("if (i < n)", "")
    launch = "x = np.ones(1000, 'f')\nrelu(x, x.copy(), 1000, grid=4, block=256)"
    lab.write("fault.ipynb", [SETUP, unguarded, launch])
    lab.open("fault.ipynb")
    lab.command("notebook:run-all-cells")
    expect(output(lab, 2)).to_contain_text("Out-of-bounds read of x[1000]")
    assert output(lab, 2).inner_text().lstrip().startswith("line 2:  relu(x, x.copy()")
    assert output(lab, 2).bounding_box()["height"] < 160
