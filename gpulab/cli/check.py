"""Run a CUDA program or a Python script on the emulator, and check all that it does."""

import argparse
import collections
import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from gpulab.cli import run as run_command
from gpulab.programs import command_line
from gpulab.script_check import FOLDER_VARIABLE, Log

_POLL_SECONDS = 0.05
_SECONDS_TO_CLEAN_UP = 3  # for a script that was stopped, before it is killed
_SECONDS_FOR_CHILDREN = 20  # that outlive the script


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run_command.add_arguments(parser)
    parser.epilog = (
        "Exits with 1 if a launch has a problem or there is none, and otherwise as the script does."
    )


def run(options: argparse.Namespace) -> int:
    if command_line.is_program(options):
        return command_line.check(options)
    command, environment = run_command.command_for(options, emulate=True)
    with tempfile.TemporaryDirectory(prefix="gpulab-check-") as folder, exiting_on_sigterm():
        findings = _Findings(Log(Path(folder)))
        script = subprocess.Popen(command, env=environment | {FOLDER_VARIABLE: folder})

        def processes() -> list[psutil.Process]:
            return _python_processes(folder, since=started)

        started = psutil.Process(script.pid).create_time()
        try:
            findings.follow(lambda: script.poll() is None, math.inf)
            findings.follow(lambda: bool(processes()), _SECONDS_FOR_CHILDREN)
            status = script.returncode
        except KeyboardInterrupt:  # the script has had it too
            findings.follow(lambda: script.poll() is None, _SECONDS_TO_CLEAN_UP)
            status = 130
        finally:
            script.kill()
            script.wait()
            unfinished = _kill(processes())
        findings.print_new()
    return findings.conclude(status, unfinished)


class _Findings:
    """What the script's processes have logged."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._counts = collections.Counter[str]()
        self._printed: set[str] = set()
        self._kill_time = math.inf

    def follow(self, is_running: Callable[[], bool], seconds: float) -> None:
        """Prints findings as they come.

        A script that was stopped is not waited for: a Pool waits for ever for a worker that exited.
        """
        end = time.monotonic() + seconds
        while is_running() and time.monotonic() < min(end, self._kill_time):
            time.sleep(_POLL_SECONDS)
            self.print_new()

    def print_new(self) -> None:
        for kind, text, key in self._log.new_events():
            if key in self._printed:  # a launch in a loop makes the same mistake each time
                continue
            self._counts[kind] += 1
            if key:
                self._printed.add(key)
                print(text.removeprefix(f"{Path.cwd()}{os.sep}"), end="\n\n", file=sys.stderr)
            if kind == "stop":
                self._kill_time = min(self._kill_time, time.monotonic() + _SECONDS_TO_CLEAN_UP)

    def conclude(self, status: int | None, unfinished: int) -> int:
        """Prints the summary, and returns the command's exit status."""
        counts = self._counts
        launches = _count(counts["launch"] + counts["library launch"], "launch", "launches")
        # Making an array is a launch too. That must not pass for a check of the script's kernels.
        is_checked = counts["launch"] or (counts["library launch"] and not counts["compile"])
        if is_checked or counts["problem"]:
            problems = _count(counts["problem"] or "no", "problem", "problems")
            summary = [f"{problems} in {launches}"]
        else:
            whose = " of the script's own kernels" * bool(counts["library launch"])
            summary = [f"nothing was checked: 0 launches{whose}"]
        if counts["warning"]:
            summary.append(f"compiler warnings in {_count(counts['warning'], 'source', 'sources')}")
        if counts["stop"]:
            summary.append("the script was stopped at a launch that cannot finish")
        elif status:
            summary.append(f"the script failed with status {status}")
        elif unfinished:
            processes = _count(unfinished, "process", "processes")
            summary.append(f"the check is incomplete, as the script left {processes} running")
        print(f"gpulab: {'; '.join(summary)}", file=sys.stderr)
        if status and not counts["problem"]:
            return status if status > 0 else 128 - status  # as a shell reports a signal
        return int(bool(counts["problem"] or unfinished or not is_checked))


def _count(number: int | str, one: str, several: str) -> str:
    return f"{number} {one if number == 1 else several}"


def _python_processes(folder: str, since: float) -> list[psutil.Process]:
    """Those that the script started. An orphan has lost its parent, but not its environment."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):  # it has ended, or is another user's
            is_candidate = process.create_time() >= since and "python" in process.exe().lower()
            if is_candidate and process.environ().get(FOLDER_VARIABLE) == folder:
                found.append(process)
    return found


def _kill(processes: list[psutil.Process]) -> int:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    return len(processes)


@contextlib.contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """By an exception, so that the script does not outlive the command."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
