"""Run a gpulab or PyCUDA script on the emulator, and check every kernel that it launches."""

import argparse
import runpy
import sys
import threading
import traceback
import warnings
from pathlib import Path
from typing import Any

from gpulab.cli import run as run_command
from gpulab.compat.errors import mismatch_listeners
from gpulab.compat.switch import stand_in
from gpulab.core.device import pinned
from gpulab.core.kernel import Kernel, launch_listeners, listening


class _Stop(BaseException):
    """Ends the script at a launch that cannot finish. The script's own `except` lets it pass."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run_command.add_arguments(parser)
    parser.epilog = "Exits with 1 if a launch has a problem, and otherwise as the script does."


def run(options: argparse.Namespace) -> int:
    script = run_command.prepare(options)
    checker = _Checker(script)
    sys.argv = [str(script), *options.argv[1:]]
    with (
        listening(launch_listeners, checker.check_launch),
        listening(mismatch_listeners, checker.note_mismatch),
        pinned("emulator"),
        stand_in(),
    ):
        sys.path.insert(0, str(script.resolve().parent))
        status = _run_script(script)
    problems, launches = len(checker.seen), checker.launches
    found = f"{problems or 'no'} problem{'s' * (problems != 1)}"
    ending = f"; the script failed with status {status}" if status else ""
    print(f"gpulab: {found} in {launches} launch{'es' * (launches != 1)}{ending}", file=sys.stderr)
    return 1 if problems else status


class _Checker:
    def __init__(self, script: Path) -> None:
        self._script = str(script)
        self.launches = 0
        self.seen: set[tuple[object, ...]] = set()

    def check_launch(self, kernel: Kernel, *arguments: Any, **shape: Any) -> None:
        self.launches += 1
        report = kernel.check(*arguments, **shape)
        for problem in report.problems:
            key = (kernel.compilation, kernel.name, problem.kind, problem.lines)
            self._print_once(key, f"{self._place(',')} launches {kernel.name}:\n{problem}")
        if report.stopped_early:
            raise _Stop

    def note_mismatch(self, message: str) -> None:
        self._print_once((self._place(), message), f"{self._place()}:\n{message}")

    def _place(self, ending: str = "") -> str:
        frames = [each for each in traceback.extract_stack() if each.filename == self._script]
        return f"{self._script}, line {frames[-1].lineno}{ending}" if frames else self._script

    def _print_once(self, key: tuple[object, ...], text: str) -> None:
        if key not in self.seen:  # a launch in a loop makes the same mistake each time
            self.seen.add(key)
            sys.stdout.flush()  # so that it follows what the script printed before
            print(f"{text}\n", file=sys.stderr)


def _run_script(script: Path) -> int:
    """The exit status that Python itself would give."""
    threads_before = set(threading.enumerate())
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            runpy.run_path(str(script), run_name="__main__")
            for thread in set(threading.enumerate()) - threads_before:
                # A pool's idle workers end only when Python does.
                if not (thread.daemon or thread.name.startswith("ThreadPoolExecutor")):
                    thread.join()
    except _Stop:
        print("gpulab: the script was stopped at that launch", file=sys.stderr)
        return 0  # the problem that stopped it decides the status
    except SystemExit as exit_:
        if isinstance(exit_.code, int | None):
            return exit_.code or 0
        print(exit_.code, file=sys.stderr)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
    else:
        return 0
    return 1


def _show_warning(
    message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    """The script's warnings keep their place, unlike those of gpulab's commands."""
    sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))
