"""Explains a NameError in a notebook with exercises: which cell to run, or to fix."""

import difflib
import textwrap

from gpulab.workbook import cells, history, outline


def advice(error: NameError) -> str | None:
    name, runs = error.name, history.current.runs
    if not name or isinstance(error, UnboundLocalError) or not runs:
        return None
    latest = list({run.cell: run for run in runs[:-1] if run.source}.values())
    for run in reversed(latest):
        if run.error and name in cells.defined_names(run.source):
            return f"The cell that defines it failed. Fix it, and run it again:\n{run.error}"

    declared = {each.lower(): each for run in latest for each in cells.declared_names(run.source)}
    if (spelled := declared.get(name.lower(), name)) != name:
        return f"There is {spelled}, but upper and lower case differ. Rename it to {name}."
    if place := _saved_cell_that_defines(name, runs[-1].source, {run.source for run in latest}):
        return (
            f"It comes from {place}, which has not run since Python was started. Run that cell. "
            "Or choose Run > Run All Above Selected Cell, which runs all that this one may need."
        )
    others = [each for each in declared.values() if each != name]
    for spelled in difflib.get_close_matches(name, others, 1, 0.7):
        return f"There is {spelled}. Is one of the two misspelt?"
    return None


def _saved_cell_that_defines(name: str, running: str, have_run: set[str]) -> str | None:
    notebooks = outline.in_folder(history.folder())
    with_this_cell = (n for n in notebooks if any(source == running for source, _ in n.code))
    notebook = next(with_this_cell, None) or next(filter(outline.is_running, notebooks), None)
    for number, (source, heading) in enumerate(notebook.code if notebook else []):
        if source != running and source not in have_run and name in cells.defined_names(source):
            if number == 0:
                return "the first code cell of this notebook"
            line = cells.split_magic(source)[1].strip().partition("\n")[0]
            start = textwrap.shorten(line, 50, placeholder=" ...")
            return f"the cell with `{start}`" + f' under "{heading}"' * bool(heading)
    return None
