"""The exercises that a notebook holds, read from its file."""

import contextlib
import functools
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpulab.errors import DataError
from gpulab.workbook import cells, editions

_HEADING = re.compile(r"^#+[ \t]+(.+?)\s*$", re.MULTILINE)
_EXERCISE_TITLE = re.compile(r"Exercise\b[^:]*:\s*(.+)")
_MODULE = re.compile(r"\bimport\s+(?:\w+\.)*(\w+)\s+as\s+exercises\b")
_COURSE_IMPORT = "from gpulab.workbook.course import "
_CHECK = re.compile(r"^(?:exercises\.)?(\w+)\.check\((?!.*\bgrid\s*=)", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """One exercise."""

    name: str
    number: int
    title: str
    answer: str  # the source of the cell that the student fills in
    stub: str | None  # the fingerprint of that cell as it was handed out
    outputs: list[dict[str, Any]]  # of its check

    def __str__(self) -> str:
        return f"exercise {self.number} ({self.name})"


@dataclass(frozen=True)
class Outline:
    path: Path
    title: str
    module: str  # the last name of the module that it imports as `exercises`, or else its own name
    entries: list[Entry]
    code: list[tuple[str, str]]  # each code cell's source, and the heading above it

    def entry(self, name: str) -> Entry | None:
        return next((each for each in self.entries if each.name == name), None)


def read(path: Path) -> Outline:
    status = path.stat()
    return _read(path, (status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=64)
def _read(path: Path, version: object) -> Outline:
    # This runs during a student's first check, and importing nbformat would add over a second.
    try:
        return _outline(json.loads(path.read_bytes())["cells"], path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{path.name} is not a readable notebook: {error}") from None


def _outline(notebook: list[dict[str, Any]], path: Path) -> Outline:
    headings: list[str] = []
    code: list[tuple[str, str]] = []
    entries: dict[str, Entry] = {}
    answer, stub, is_marked = "", None, False
    has_graded_checks = any(_marks(cell).get("grade") for cell in notebook)
    is_course = any(_COURSE_IMPORT in "".join(cell["source"]) for cell in notebook)
    expects_check = False  # whether the latest answer has a check without nbgrader's marks to come
    for cell in notebook:
        source, metadata = "".join(cell["source"]), cell.get("metadata", {})
        if cell["cell_type"] == "markdown":
            headings += _HEADING.findall(re.sub(r"(?s)```.*?```", "", source))
        if cell["cell_type"] != "code":
            continue
        heading = headings[-1] if headings else ""
        name = _checked_exercise(source, [each for each, _ in code])
        if is_course and (own := re.fullmatch(r"check_(\w+)", _marks(cell).get("grade_id", ""))):
            name = own[1]  # even if the student has commented the check out
        stub_here = metadata.get(editions.STUB_FINGERPRINT)
        is_answer = bool(stub_here or _marks(cell).get("solution"))
        if is_answer:
            expects_check = not _marks(cell).get("solution")
        if has_graded_checks and not (_marks(cell).get("grade") or expects_check):
            name = None  # a check in a cell that the student added, perhaps with a typo
        if is_answer or not (name or is_marked):  # without marks, it is the cell above the check
            answer, stub, is_marked = source, stub_here, is_answer
        if name and name not in entries:
            title = match[1] if (match := _EXERCISE_TITLE.match(heading)) else name
            outputs = [dict(each) for each in cell.get("outputs", [])]
            entries[name] = Entry(name, len(entries) + 1, title, answer, stub, outputs)
            is_marked = expects_check = False
        code.append((source, heading))
    module = _MODULE.search("\n".join(source for source, _ in code))
    title = headings[0] if headings else path.stem
    return Outline(path, title, module[1] if module else path.stem, [*entries.values()], code)


def _marks(cell: dict[str, Any]) -> dict[str, Any]:
    return cell.get("metadata", {}).get("nbgrader") or {}


def _checked_exercise(source: str, above: list[str]) -> str | None:
    for match in _CHECK.finditer(source):  # kernels have a method `check` too
        is_inline = any(match[1] in cells.declared_names(s) for s in above if "@exercise" in s)
        if is_inline or match[0].startswith("exercises."):
            return match[1]
    return None


def in_folder(folder: Path) -> list[Outline]:
    """The readable notebooks with exercises. The one that this process serves comes first."""
    found = []
    with contextlib.suppress(DataError, OSError):
        for path in editions.notebooks(folder):
            with contextlib.suppress(DataError, OSError):
                found.append(read(path))
    return sorted((each for each in found if each.entries), key=is_running, reverse=True)


def is_running(notebook: Outline) -> bool:
    """Jupyter's server tells each Python that it starts which notebook it is for."""
    return notebook.path.name == Path(os.environ.get("JPY_SESSION_NAME", "")).name


@functools.cache
def of_course() -> list[Outline]:
    """The course's notebooks, as students get them."""

    def handed_out(entry: Entry) -> Entry:
        stub = editions.stubbed(entry.answer)
        return replace(entry, answer=stub, stub=cells.fingerprint(stub), outputs=[])

    solved = map(read, editions.notebooks())
    return [replace(each, entries=[*map(handed_out, each.entries)]) for each in solved]
