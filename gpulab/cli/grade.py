"""Marks submitted notebooks with the original checks, and writes a CSV file."""

import argparse
import csv
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from gpulab.errors import DataError
from gpulab.files import atomic_write

if TYPE_CHECKING:
    from gpulab.workbook.grading.marking import Marks

COLUMNS = ("student", "notebook", "points", "possible", "failed", "feedback", "file")
_LONGEST_MESSAGE, _LONGEST_FIELD = 1500, 30_000  # a spreadsheet's cell holds 32,767 characters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "submissions", nargs="+", type=Path, metavar="PATH",
        help="notebooks, or folders that hold notebooks or one folder for each student",
    )  # fmt: skip
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("grades.csv"), help="(default: %(default)s)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    parser.add_argument(
        "--source", type=Path, metavar="FOLDER", help="your own solved notebooks, not the course's"
    )
    for option, default, text in [
        ("--timeout", 600, "seconds for each notebook"),
        ("--cell-timeout", 120, "seconds for each cell"),
        ("--jobs", 1, "how many notebooks run at once"),
    ]:
        text += " (default: %(default)s)"
        parser.add_argument(option, type=positive_integer, default=default, metavar="N", help=text)
    parser.epilog = "This runs the students' code with your rights. It is not a sandbox."


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def run(options: argparse.Namespace) -> int:
    import psutil

    from gpulab.workbook import editions
    from gpulab.workbook.grading.marking import Original, mark
    from gpulab.workbook.grading.session import Limits

    originals = [Original(path) for path in editions.notebooks(options.source)]
    if not any(original.points for original in originals):
        raise DataError(f"No notebook in {options.source} has a cell that is marked as a test.")
    submissions = dict(_find(options.submissions))
    if not submissions:
        raise DataError(f"There are no notebooks in {', '.join(map(str, options.submissions))}.")
    output = options.output.expanduser()
    if output.suffix.lower() == ".ipynb":
        raise DataError(f"The output is a CSV file, so it cannot be {output}.")
    if output.exists() and not options.overwrite:
        raise DataError(f"{output} exists. Choose another file with -o, or add --overwrite.")

    memory = psutil.virtual_memory().total // (options.jobs + 1)
    limits = Limits(options.timeout, options.cell_timeout, memory)
    # The byte order mark tells Excel that this is UTF-8.
    with (
        atomic_write(output) as temporary,
        temporary.open("w", newline="", encoding="utf-8-sig") as file,
        ThreadPoolExecutor(options.jobs) as pool,
    ):
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(COLUMNS)
        try:
            results = pool.map(lambda path: mark(path, originals, limits), submissions)
            for (path, student), marks in zip(submissions.items(), results, strict=True):
                table.writerow(_row(student, path, marks))
                line = f"{marks.points:3g} of {marks.possible:<3g} {path}  {marks.problem}"
                print(_printable(line).replace("\n", " ").rstrip(), flush=True)
        except KeyboardInterrupt:
            print(f"gpulab: Interrupted, so {output} was not written.", file=sys.stderr)
            raise
        finally:
            limits.cancelled.set()
            pool.shutdown(cancel_futures=True)
    print(f"The marks are in {output}.")
    return 0


def _find(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each notebook, with the name of its student: that of the top folder, or else of the file."""
    for path in (each.expanduser() for each in paths):
        if not path.exists():
            raise DataError(f"There is no file or folder {path}.")
        if not path.is_dir():
            yield path, path.stem
            continue
        for entry in sorted(filter(_is_visible, path.iterdir())):
            found = sorted(_notebooks_in(entry))
            if not found:
                print(_printable(f"gpulab: No notebook, so no marks: {entry}"), file=sys.stderr)
            yield from ((each, entry.name if entry.is_dir() else entry.stem) for each in found)


def _notebooks_in(path: Path) -> Iterator[Path]:
    if path.is_file() and path.suffix.lower() == ".ipynb":
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if _is_visible(Path(name))]
        for file in filter(_is_visible, (Path(folder, name) for name in names)):
            yield from _notebooks_in(file)


def _is_visible(path: Path) -> bool:
    """Jupyter's checkpoints and the by-products of a Mac's archives are nobody's work."""
    return not path.name.startswith((".", "__MACOSX"))


def _row(student: str, path: Path, marks: "Marks") -> list[object]:
    reasons = (f"{name}: {why[:_LONGEST_MESSAGE]}" for name, why in marks.failures.items())
    notebook = marks.original.path.stem if marks.original else ""
    texts = [student, notebook, " ".join(marks.failures), marks.problem or "\n\n".join(reasons)]
    student, notebook, failed, feedback, file = map(_as_text, [*texts, str(path)])
    return [student, notebook, marks.points, marks.possible, failed, feedback, file]


def _as_text(text: str) -> str:
    """A spreadsheet would run a field such as `=1+1`, even in quotes."""
    text = _printable(text)[:_LONGEST_FIELD]
    return f"'{text}" if re.match(r"\s*[-=+@]", text) else text


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
