"""Keeps a notebook truthful when Run All goes on past an exercise that is not started.

A cell that stops at a stub leaves results unmade, and later cells must not show leftovers in
their place. So its variables are put aside, and a cell that asks for one is skipped in turn.
"""

import ast
import linecache
from dataclasses import dataclass

import numpy as np

from gpulab.arrays.array import Array
from gpulab.core.timing import StageTimer
from gpulab.workbook import cells, history, stubs
from gpulab.workbook.editions import STUB_MARKER
from gpulab.workbook.history import Run

_UNSET = object()
_FILLED_IN_PLACE = (np.ndarray, list, dict, set, StageTimer)


@dataclass
class _Missing:
    exercise: str  # that its cell needs
    run: Run
    old_value: object


_missing: dict[str, _Missing] = {}


def needed_exercise(error: BaseException) -> str | None:
    """The exercise that is not started, if that is why a cell failed. It is "" if unknown."""
    if not isinstance(error, NameError):
        return stubs.exercise_behind(error)
    if error.name in _missing:
        return _missing[error.name].exercise
    # A stub that is a whole cell does not even define the name that its check asks for.
    above = history.current.runs[-2].source if len(history.current.runs) > 1 else ""
    is_blank = cells.code(above) in ("", "raise NotImplementedError", "raise NotImplementedError()")
    return "" if STUB_MARKER in above and is_blank else None


def explain(error: BaseException) -> str | None:
    exercise = needed_exercise(error)
    if exercise is None:
        return None
    if not exercise:
        return f"This exercise is not started. Write your answer in place of {STUB_MARKER}."
    if isinstance(error, NameError):
        return (
            f"This cell needs {error.name}, from a cell above that needs {stubs.label(exercise)}. "
            "Once that is written, run both cells again."
        )
    return str(stubs.not_started(exercise) if isinstance(error, NotImplementedError) else error)


def unrepaired_exercises(source: str) -> list[str]:
    """Those whose faulty code, as it was handed out, a cell is about to use."""
    tree = None if cells.is_cuda(source) else cells.parse(source)
    if not tree or not history.current.definitions:
        return []
    names, variables = cells.used(tree.body) - cells.assigned(tree.body), history.variables()
    if any(name == "exercises" or hasattr(type(variables.get(name)), "hint") for name in names):
        return []  # a check speaks for itself
    used = history.current.used_by(variables.get(name) for name in names).values()
    sources = sorted({each.run.source for each in used if STUB_MARKER not in each.run.source})
    return [name for name in map(stubs.untouched_exercise, sources) if name]


def put_aside(error: BaseException, exercise: str, run: Run) -> None:
    """Removes the variables that the stopped cell had yet to set or to fill."""
    done, rest = _split_at(error)
    variables = history.variables()
    imports = [each for each in rest if isinstance(each, ast.Import | ast.ImportFrom)]
    unset = cells.assigned(rest) - (cells.assigned(imports) & {*variables})
    # What the cell has made, and anything on the device, may be an output of a launch to come.
    unfilled = {
        name
        for name in cells.used(rest)
        if _is_on_device(value := variables.get(name))
        or (name in cells.assigned(done) and isinstance(value, _FILLED_IN_PLACE))
    }
    for name in unset | unfilled | (cells.changed(rest) & {*variables}):
        _missing[name] = _Missing(exercise, run, variables.pop(name, _UNSET))


def note_missing(exercise: str, run: Run) -> None:
    for name in cells.defined_names(run.source) - {*history.variables()}:
        _missing[name] = _Missing(exercise, run, _UNSET)


def _is_on_device(value: object) -> bool:
    value = [*value.values()] if isinstance(value, dict) else value
    return any(isinstance(each, Array) for each in (value if isinstance(value, list) else [value]))


def bring_back(run: Run) -> None:
    """A cell that runs again finds its variables as they were, since it may build on them."""
    variables = history.variables()
    for name, each in list(_missing.items()):
        if name in variables or each.run.cell == run.cell:
            del _missing[name]
            if each.old_value is not _UNSET:
                variables.setdefault(name, each.old_value)


def _split_at(error: BaseException) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The cell's statements before the one that failed, and those from it on."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals is not history.variables():
        entry = entry.tb_next
    if not entry:
        return [], []
    tree = cells.parse("".join(linecache.getlines(entry.tb_frame.f_code.co_filename)))
    statements = tree.body if tree else []
    count = sum((each.end_lineno or 0) < entry.tb_lineno for each in statements)
    return statements[:count], statements[count:]
