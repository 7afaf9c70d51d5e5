"""A real browser drives the widgets and the extension in JupyterLab, with no network."""

import re

import nbformat
import pytest

from tests.helpers import KERNELS
from tests.workbook.browser import expect, lab_in_a_browser

SETUP = f"""%load_ext gpulab
import numpy as np, gpulab as gl
from gpulab.workbook.widgets import explore_launch, tuner, view_accesses
module = gl.load({str(KERNELS / "widgets.cu")!r})
x, a = np.ones(100, "f"), np.ones((32, 32), "f")"""
CELLS = {
    "setup": SETUP,
    "cuda": '%%cuda\n// a comment\n__global__ void odd(float* x) { x[0] = sizeof("<img src=x>"); }',
    "python": "7 // 2",
    "explorer": "explore_launch(module.twice, x, 0 * x, 100, grid=3, block=32)",
    "viewer": "view_accesses(module.transpose, a, 0 * a, 32, grid=1, block=(32, 8))",
    "tuner": 'tuner(module.twice, (x, 0 * x, 100), {"grid": [2, 4], "block": [32, 64, 2048]}, None, 2 * x)',  # noqa: E501
    "markup": "view_accesses(odd, x, grid=1, block=1)",
}
COMMENT = ".cm-line:has-text('a comment') > span"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with lab_in_a_browser(tmp_path_factory.mktemp("lab")) as lab:
        lab.write("widgets.ipynb", CELLS.values())
        lab.open("widgets.ipynb")
        lab.command("notebook:run-all-cells")
        yield lab


def cell(lab, name):
    return lab.cell(list(CELLS).index(name))


def slider(widget, label):
    handle = widget.locator(f".widget-slider:has(label:text-is('{label}')) [role=slider]")
    expect(handle).to_be_visible()  # a key pressed on a hidden one is lost
    return handle


def test_cuda_cells_are_highlighted_as_cpp_with_line_numbers(lab):
    cuda, python = cell(lab, "cuda"), cell(lab, "python")
    expect(cuda.locator(COMMENT)).to_have_text(["// a comment"])
    expect(cuda.locator(COMMENT)).to_have_css("font-style", "italic")
    expect(cuda.locator(".gpulab-word")).to_have_text(["__global__"])
    expect(cuda.locator(".cm-lineNumbers")).to_contain_text("123")
    expect(python.locator(".cm-line > span")).to_have_text(["7", "//", "2"])
    expect(python.locator(".cm-lineNumbers")).to_have_count(0)


def test_highlighting_follows_the_first_line_as_it_is_typed(lab):
    python, keyboard = cell(lab, "python"), lab.page.keyboard
    python.locator(".cm-content").click()
    keyboard.press("Home")
    keyboard.insert_text("%%cuda\n")
    expect(python.locator(".cm-line").last.locator("> span")).to_have_text(["7", "// 2"])
    expect(python.locator(".cm-lineNumbers")).to_be_visible()
    for _ in "%%cuda\n":
        keyboard.press("Backspace")
    expect(python.locator(".cm-line > span")).to_have_text(["7", "//", "2"])
    expect(python.locator(".cm-lineNumbers")).to_have_count(0)


def test_launch_explorer_by_keyboard_and_pointer(lab):
    widget, keyboard = cell(lab, "explorer"), lab.page.keyboard
    expect(widget).to_contain_text("Missed: 4 of 100 elements of y.")
    expect(widget.locator("figure text", has_text="\N{MULTIPLICATION SIGN}")).to_have_count(4)
    slider(widget, "grid").press("ArrowRight")
    expect(widget).to_contain_text("100 at work, 28 idle")
    expect(slider(widget, "grid")).to_have_attribute("aria-label", "grid")
    for _ in range(3):  # past the slider's number and the menu of arrays
        keyboard.press("Tab")
    keyboard.press("ArrowDown")
    keyboard.press("ArrowRight")
    expect(widget.locator(".answer")).to_have_text("y[33] is written by thread 1 of block 1.")
    expect(widget.locator(".marks").last).to_have_attribute("d", re.compile("^M"))
    widget.locator("figure").last.locator("g text", has_text="31").last.hover()
    expect(widget.locator(".answer")).to_have_text("Thread 31 of block 3 is idle.")
    widget.locator("select").select_option("x")
    expect(widget).to_contain_text("All 100 elements of x are read")


def test_access_viewer(lab):
    widget = cell(lab, "viewer")
    expect(widget).to_contain_text("Warp 0 of block 0, before any barrier: 128 reads, 128 writes.")
    slider(widget, "phase").press("ArrowRight")
    expect(widget.locator("tr.warning")).to_contain_text("32-way bank conflict")
    expect(widget.locator("figcaption").last).to_contain_text("Banks for")
    widget.locator("select").last.select_option(index=2)
    expect(widget.locator("figcaption").last).to_contain_text("4 sectors, coalesced")
    widget.locator("select").first.select_option("thread")
    slider(widget, "thread").press("ArrowRight")
    expect(widget).to_contain_text("Thread (1, 0) of block 0, after 1 barrier: 1 write.")


def test_tuner_by_keyboard_and_pointer(lab):
    widget, keyboard = cell(lab, "tuner"), lab.page.keyboard
    verdict = widget.locator(".note").first
    expect(verdict).to_contain_text("Wrong result: y[64]")
    slider(widget, "block").press("ArrowRight")
    expect(verdict).to_contain_text("Right result")
    expect(widget).to_contain_text("Occupancy on H100: 100%")
    keyboard.press("ArrowRight")
    expect(verdict).to_have_text("Illegal: block.x is 2048, but the limit is 1024.")
    widget.get_by_role("button", name="Sweep all").press("Space")
    expect(widget).to_contain_text("Best of 6 tried")
    for key in ("Tab", "ArrowDown", "ArrowLeft", "Enter"):
        keyboard.press(key)
    expect(widget.locator(".widget-readout")).to_have_text(["4", "64"])
    widget.locator("figure text", has_text="wrong").click()
    expect(widget.locator(".widget-readout")).to_have_text(["2", "32"])


def test_source_code_stays_text(lab):
    expect(cell(lab, "markup").locator("table")).to_contain_text("<img src=x>")
    expect(cell(lab, "markup").locator("img")).to_have_count(0)


def test_text_follows_the_theme(lab):
    caption = cell(lab, "explorer").locator(".heads text").first
    expect(caption).to_have_css("fill", re.compile(r"rgba?\(0, 0, 0"))
    lab.theme("Dark")
    expect(caption).to_have_css("fill", re.compile(r"rgba?\(255, 255, 255"))


def test_a_saved_notebook_shows_live_widgets_or_else_their_pictures(lab):
    def reopen():
        lab.command("application:close")
        lab.open("widgets.ipynb")

    lab.command("docmanager:save")
    saved = nbformat.read(lab.home / "widgets.ipynb", 4)
    (output,) = saved.cells[list(CELLS).index("tuner")].outputs
    assert output.data["text/plain"] == "<Tuner: twice>" and "image/png" in output.data
    reopen()
    expect(cell(lab, "tuner").locator("figure")).to_be_visible()
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    reopen()
    for name in ("explorer", "viewer", "tuner"):
        expect(cell(lab, name).locator(".jp-RenderedImage img")).to_be_visible()
    expect(cell(lab, "cuda").locator(COMMENT)).to_have_text(["// a comment"])
