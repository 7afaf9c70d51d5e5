"""Run a Python script on the emulator, and check every kernel that it launches."""

import argparse
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from gpulab.core.device import pinned
from gpulab.core.kernel import Kernel, launch_listeners


class _Stop(BaseException):
    """Ends the script at a launch that cannot finish. The script's own `except` lets it pass."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="before a kernel is said to hang (default: 10)",
    )
    parser.add_argument("script", type=Path, metavar="FILE.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    parser.epilog = "Exits with 1 if a launch has a problem, and otherwise as the script does."


def run(options: argparse.Namespace) -> int:
    script: Path = options.script
    if not script.is_file():
        raise FileNotFoundError(f"There is no script {script}.")
    launches = 0
    seen: set[tuple[object, ...]] = set()

    def check(kernel: Kernel, *arguments: Any, **shape: Any) -> None:
        nonlocal launches
        launches += 1
        report = kernel.check(*arguments, **shape)
        frames = (frame for frame in traceback.extract_stack() if frame.filename == str(script))
        place = "".join([f", line {frame.lineno}," for frame in frames][-1:])
        for problem in report.problems:
            key = (kernel._compilation, kernel.name, problem.kind, problem.lines)
            if key not in seen:  # a launch in a loop makes the same mistake each time
                seen.add(key)
                print(
                    f"{script}{place} launches {kernel.name}:\n{problem}\n",
                    file=sys.stderr,
                )
        if report.stopped_early:
            raise _Stop

    if options.budget is not None:
        os.environ["GPULAB_HANG_SECONDS"] = f"{options.budget:f}"
    sys.argv = [str(script), *options.arguments]
    sys.path.insert(0, str(script.resolve().parent))
    launch_listeners.append(check)
    try:
        with pinned("emulator"):
            status = _run_script(script)
    finally:
        launch_listeners.remove(check)
    found = f"{len(seen) or 'no'} problem{'s' * (len(seen) != 1)}"
    print(f"gpulab: {found} in {launches} launch{'es' * (launches != 1)}", file=sys.stderr)
    return 1 if seen else status


def _run_script(script: Path) -> int:
    """The exit status that Python itself would give."""
    try:
        runpy.run_path(str(script), run_name="__main__")
    except _Stop:
        print("gpulab: the script was stopped at that launch", file=sys.stderr)
    except SystemExit as exit_:
        if isinstance(exit_.code, int | None):
            return exit_.code or 0
        print(exit_.code, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    else:
        return 0
    return 1
