"""What an answer prints for one input."""

import contextlib
import io
import os
from collections import deque
from collections.abc import Iterator

from gpulab.core.kernel import Kernel
from gpulab.errors import Error
from gpulab.workbook.exercises.watching import HANG_SECONDS, Stop

_WIDTH = 1000  # characters that are kept of a line
_HANG_VARIABLE = "GPULAB_HANG_SECONDS"


class Transcript(io.TextIOBase):
    """A stream that keeps only its first and last lines."""

    def __init__(self, head: int = 50, tail: int = 15) -> None:
        self._most_head = head
        self._head: list[str] = []
        self._tail: deque[str] = deque(maxlen=tail)
        self._line, self._count = "", 0

    def write(self, text: str) -> int:
        *lines, unfinished = (self._line + text).split("\n")
        for line in lines:
            (self._head if len(self._head) < self._most_head else self._tail).append(line[:_WIDTH])
        self._line, self._count = unfinished[:_WIDTH], self._count + len(lines)
        return len(text)

    def __str__(self) -> str:
        dropped = self._count - len(self._head) - len(self._tail)
        gap = [f"[{dropped:,} lines are left out.]"] * (dropped > 0)
        return "\n".join([*self._head, *gap, *self._tail, self._line]).rstrip()


@contextlib.contextmanager
def printing_faulty_launch() -> Iterator[None]:
    """The fault checker prints nothing, so a launch that it refuses is run for its printf alone."""
    try:
        yield
    except Stop as stop:
        kernel = stop.launch and stop.launch.func
        if stop.launch and isinstance(kernel, Kernel) and kernel.source.mentions("printf"):
            with contextlib.suppress(Error), hang_budget(hang_seconds()):
                stop.launch()
        raise


def hang_seconds() -> float:
    return float(os.environ.get(_HANG_VARIABLE, HANG_SECONDS))


@contextlib.contextmanager
def hang_budget(seconds: float | None) -> Iterator[None]:
    """Sets the budget of every launch on the emulator, also of those that an answer makes."""
    before = os.environ.get(_HANG_VARIABLE)
    if seconds is not None:
        os.environ[_HANG_VARIABLE] = f"{seconds:f}"
    try:
        yield
    finally:
        os.environ.pop(_HANG_VARIABLE, None)
        if before is not None:
            os.environ[_HANG_VARIABLE] = before
