"""The part of `gpulab check` that runs inside the script, and inside every process that it starts.

The command names a folder in an environment variable, which all those processes inherit. Each one
that imports gpulab checks its own launches, and logs what it finds there. So nothing is lost when
a child's output is captured, its exit status is ignored, or it is killed.
"""

import hashlib
import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gpulab.analysis.call_stack import user_frames
from gpulab.analysis.report import Problem
from gpulab.analysis.stream_tracker import race_listeners
from gpulab.backends.compiler.source import Source
from gpulab.backends.interface import Program
from gpulab.compat.errors import mismatch_listeners
from gpulab.core.compilation import compile_listeners
from gpulab.core.device import pin
from gpulab.core.kernel import Kernel, launch_listeners

FOLDER_VARIABLE = "GPULAB_CHECK_LOGS"

Kind = Literal["compile", "launch", "library launch", "problem", "warning", "stop"]


class Event(NamedTuple):
    kind: Kind
    text: str = ""
    key: str = ""  # the same for each repetition of one mistake


class Log:
    """A file of JSON lines for each thread of each process, so that writers need no lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._positions: dict[Path, int] = {}

    def append(self, event: Event) -> None:
        with (self._folder / f"{os.getpid()}-{threading.get_ident()}").open("ab") as file:
            file.write(json.dumps(event).encode() + b"\n")

    def new_events(self) -> Iterator[Event]:
        for path in sorted(self._folder.iterdir()):
            with path.open("rb") as file:
                file.seek(self._positions.get(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):  # it is still being written
                        break
                    self._positions[path] = file.tell()
                    yield Event(*json.loads(line))


def install() -> None:
    """From now on, this process runs every launch on the emulator, and checks it first."""
    checker = _Checker(Log(Path(os.environ[FOLDER_VARIABLE])))
    pin("emulator")
    compile_listeners.append(checker.note_compilation)
    launch_listeners.append(checker.check_launch)
    mismatch_listeners.append(checker.note_mismatch)
    race_listeners.append(checker.note_race)


class _Checker:
    def __init__(self, log: Log) -> None:
        self._log = log

    def note_compilation(self, source: Source, program: Program) -> None:
        if source.trusted:
            return
        self._log.append(Event("compile"))
        if program.warnings:
            text = f"{_place()}, compiles with warnings:\n{program.warnings}"
            self._report("warning", text, program.warnings)

    def check_launch(self, kernel: Kernel, *arguments: Any, **shape: Any) -> None:
        report, source = kernel.check(*arguments, **shape), kernel.source
        self._log.append(Event("library launch" if source.trusted else "launch"))
        for problem in report.problems:
            text = f"{_place()}, launches {kernel.name}:\n{problem}"
            code = source.lines_of(source.name)
            self._report("problem", text, code, kernel.name, problem.kind, problem.lines)
        if report.stopped_early:
            self._log.append(Event("stop"))
            sys.exit(1)  # the launch itself would fail too, or never end

    def note_mismatch(self, message: str) -> None:
        self._report("problem", f"{_place()}:\n{message}", _place(), message)

    def note_race(self, problem: Problem, identity: object) -> None:
        self._report("problem", problem.message, identity)

    def _report(self, kind: Kind, text: str, *identity: object) -> None:
        print(end="", flush=True)  # so that the report follows what the script printed before
        self._log.append(Event(kind, text, hashlib.sha256(ascii(identity).encode()).hexdigest()))


def _place() -> str:
    """The innermost line on this thread's stack that is neither gpulab's nor Python's."""
    for frame in user_frames():
        return f"{frame.f_code.co_filename}, line {frame.f_lineno}"
    return f"The thread {threading.current_thread().name}"  # whose target is the kernel itself
