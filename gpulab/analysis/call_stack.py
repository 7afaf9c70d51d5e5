"""Finds the user's own Python code among the callers."""

import functools
import inspect
import linecache
import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

from gpulab.backends.compiler.source import Location

_PACKAGE = Path(__file__).parent.parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class PythonLine(Location):
    """A line of Python. Reports must not take its // for a comment."""


@functools.cache
def is_users(filename: str) -> bool:
    """Whether a file is neither gpulab's nor Python's."""
    file = Path(filename)
    is_pythons = file.is_relative_to(_STANDARD_LIBRARY) and "site-packages" not in file.parts
    return not (is_pythons or file.is_relative_to(_PACKAGE) or filename.startswith("<frozen"))


def user_frames() -> Iterator[FrameType]:
    """Those of this thread, the innermost first."""
    frame = inspect.currentframe()
    while frame:
        if is_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def user_line() -> Location | None:
    frame = next(user_frames(), None)
    if frame is None:
        return None
    file, line = frame.f_code.co_filename, frame.f_lineno
    is_cell = "ipykernel_" in file or file.startswith("<")
    name = "" if is_cell else os.path.basename(file)  # noqa: PTH119 (a Path takes far longer)
    return PythonLine(name, line, linecache.getline(file, line))
