"""Says where a program's output differs from what was expected."""

import itertools
import math
import re

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|\w+|\S", re.ASCII)
_INTEGER = re.compile(r"[-+]?\d{1,40}")
_WIDTH, _BEFORE = 66, 30  # characters that are shown of a line, and before the difference


def difference(got: str, expected: str, tolerances: tuple[float, float]) -> str | None:
    """Spacing and blank lines do not count. An expected line's final `...` stands for any text."""
    lines = ((n, line) for n, line in enumerate(got.splitlines(), start=1) if line.strip())
    wanted_lines = filter(None, map(str.strip, expected.splitlines()))
    for found, wanted in itertools.zip_longest(lines, wanted_lines):
        if found is None:
            start = "The output ends too soon." if got.strip() else "The program prints nothing."
            return f"{start} This line is missing:\n  {_around(wanted, 0)}"
        number, line = found
        if wanted is None:
            return f"The output should have ended before its line {number}:\n  {_around(line, 0)}"
        if columns := _first_difference(line, wanted, tolerances):
            return (
                f"Line {number} of the output is wrong:\n"
                f"  yours     {_around(line, columns[0])}\n"
                f"  expected  {_around(wanted, columns[1])}"
            )
    return None


def _first_difference(
    line: str, wanted: str, tolerances: tuple[float, float]
) -> tuple[int, int] | None:
    """Its column in each of the two lines."""
    tokens = _TOKEN.finditer(line), _TOKEN.finditer(wanted.removesuffix("..."))
    for ours, theirs in itertools.zip_longest(*tokens):
        if theirs is None and wanted.endswith("..."):
            break
        if not (ours and theirs and _agree(ours, theirs, tolerances)):
            return ours.start() if ours else len(line), theirs.start() if theirs else len(wanted)
    return None


def _agree(got: re.Match[str], expected: re.Match[str], tolerances: tuple[float, float]) -> bool:
    if not (got["number"] and expected["number"]):
        return got[0] == expected[0]
    if _INTEGER.fullmatch(got[0]) and _INTEGER.fullmatch(expected[0]):
        return int(got[0]) == int(expected[0])
    rtol, atol = tolerances
    return math.isclose(float(got[0]), float(expected[0]), rel_tol=rtol, abs_tol=atol)


def _around(line: str, column: int) -> str:
    start = max(0, column - _BEFORE) if len(line) > _WIDTH else 0
    end = start + _WIDTH
    return "..." * (start > 0) + line[start:end].strip() + "..." * (end < len(line))
