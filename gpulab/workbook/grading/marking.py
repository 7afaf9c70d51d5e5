"""Puts an original's checks into a submitted notebook, runs it, and counts the points."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from gpulab.errors import DataError
from gpulab.workbook import editions
from gpulab.workbook.grading.session import Limits, Session

_VERDICTS = ("CheckFailed", "NotStarted")


class Original:
    """A solved notebook."""

    def __init__(self, path: Path) -> None:
        self.path = path
        notebook = editions.read(path)
        self.locked = [c for c in notebook.cells if editions.role(c) in ("given", "check")]
        self.points = {
            _exercise_name(cell): cell.metadata.nbgrader.get("points", 1)
            for cell in self.locked
            if editions.role(cell) == "check"
        }
        if not all(isinstance(_grade_id(cell), str) for cell in self.locked):
            raise DataError(f"Each check and each locked cell of {path.name} needs a grade_id.")
        if len(self.points) < sum(editions.role(cell) == "check" for cell in self.locked):
            raise DataError(f"Two checks of {path.name} have the same grade_id.")
        for name, points in self.points.items():
            if not isinstance(points, int | float):
                raise DataError(f"In {path.name}, {name} is worth {points!r}. Give a number.")
        try:
            self._handed_out = editions.student_edition(notebook).cells
        except DataError as error:
            raise DataError(f"{path.name}: {error}") from None

    def unchanged_cells(self, cells: Sequence[NotebookNode]) -> int:
        """How many cells are as they were handed out. Students rename their files."""
        known = {_text(cell) for cell in self._handed_out}
        return len(known & {_text(cell) for cell in cells} - {""})

    def place_of(self, cell: NotebookNode) -> int | None:
        """Which locked cell this is a copy of. Some editors drop the metadata."""
        for number, original in enumerate(self.locked):
            if _grade_id(cell) == _grade_id(original) or _is_unchanged(cell, original):
                return number
        return None


@dataclass
class Marks:
    original: Original | None = None
    failures: dict[str, str] = field(default_factory=dict)  # why, by the name of the exercise
    problem: str = ""  # why nothing could be run

    @property
    def possible(self) -> float:
        return sum(self.original.points.values()) if self.original else 0

    @property
    def points(self) -> float:
        if self.problem or not self.original:
            return 0
        return sum(each for name, each in self.original.points.items() if name not in self.failures)


def mark(submission: Path, originals: Sequence[Original], limits: Limits) -> Marks:
    named = next((o for o in originals if o.path.stem.lower() in submission.stem.lower()), None)
    try:
        cells = editions.read(submission).cells
    except (DataError, OSError) as problem:
        return Marks(named, problem=str(problem))
    original = max(originals, key=lambda each: (each.unchanged_cells(cells), each is named))
    if not (original.unchanged_cells(cells) or original is named):
        return Marks(problem="This is like none of the original notebooks, in name or in content.")

    marks, earlier_error = Marks(original), None
    with _session(original, limits) as session:
        for cell, is_original in _merged(cells, original):
            if is_original and editions.role(cell) == "check":
                if error := session.run(cell.source, is_needed_later=False):
                    is_explained = error.startswith(_VERDICTS) or earlier_error in (None, error)
                    cause = "" if is_explained else f"\nBefore that: {earlier_error}"
                    marks.failures[_exercise_name(cell)] = error + cause
                earlier_error = None
            else:
                earlier_error = session.run(cell.source) or earlier_error
    return marks


def _merged(cells: Sequence[NotebookNode], original: Original) -> list[tuple[NotebookNode, bool]]:
    """The student's code with the original's locked cells, each with whether it is the latter."""
    code = [(cell, original.place_of(cell)) for cell in cells if cell.cell_type == "code"]
    last_copy = {place: cell for cell, place in code}
    missing = [cell for place, cell in enumerate(original.locked) if place not in last_copy]

    merged = [(cell, True) for cell in missing if editions.role(cell) == "given"]
    for cell, place in code:
        locked = None if place is None else original.locked[place]
        # What a student added to a locked cell, such as an import, still counts.
        if not (locked and _is_unchanged(cell, locked)):
            merged.append((cell, False))
        if locked and (editions.role(locked) == "given" or cell is last_copy[place]):
            merged.append((locked, True))
    merged += [(cell, True) for cell in missing if editions.role(cell) == "check"]
    while merged and not merged[-1][1]:  # what comes after the last check cannot earn anything
        merged.pop()
    return merged


@contextlib.contextmanager
def _session(original: Original, limits: Limits) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for path in original.path.parent.iterdir():  # an instructor's own modules and data
            if path.is_file() and path.suffix.lower() != ".ipynb":
                shutil.copy(path, folder)
        with contextlib.closing(Session(Path(folder), limits)) as session:
            yield session


def _text(cell: NotebookNode) -> str:
    return cell.source.replace("\r\n", "\n").strip()


def _is_unchanged(cell: NotebookNode, original: NotebookNode) -> bool:
    return _text(cell) == editions.without_hidden_tests(_text(original)).strip() != ""


def _grade_id(cell: NotebookNode) -> object:
    return editions.nbgrader_marks(cell).get("grade_id", object())


def _exercise_name(check: NotebookNode) -> str:
    return str(check.metadata.nbgrader.get("grade_id", "")).removeprefix("check_")
