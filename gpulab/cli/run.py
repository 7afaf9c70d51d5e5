"""Run a PyCUDA program: on the GPU if there is one, and else on the emulator."""

import argparse
import math
import os
import subprocess
import sys
from pathlib import Path

from gpulab.compat import switch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=_seconds,
        metavar="SECONDS",
        help="before a kernel on the emulator is said to hang (default: 10)",
    )
    # As two arguments, they would lose a `--` that follows the script.
    parser.add_argument(
        "argv", nargs=argparse.PARSER, metavar="FILE.py", help="the script, and its arguments"
    )


def prepare(options: argparse.Namespace) -> Path:
    """Acts on the options that `run` and `check` share, and returns the script."""
    script = Path(options.argv[0])
    if not script.is_file():
        raise FileNotFoundError(f"There is no script {script}.")
    if script.suffix.lower() in (".ipynb", ".cu"):  # a notebook would run, as a dict, and pass
        raise OSError(
            f"{script} is no Python script. A notebook can call gpulab.compat.use_pycuda(), "
            "and a script can load a .cu file with gl.load."
        )
    if options.budget is not None:
        os.environ["GPULAB_HANG_SECONDS"] = f"{options.budget:f}"
    return script


def run(options: argparse.Namespace) -> int:
    """A fresh Python runs the script, so that all else is just as with `python FILE.py`."""
    command = [sys.executable, "--", str(prepare(options)), *options.argv[1:]]
    environment = dict(os.environ)
    if reason := switch.reason_to_emulate():
        switch.announce(reason)
        folders = filter(None, [switch.FOLDER, environment.get("PYTHONPATH")])
        environment |= {"PYTHONPATH": os.pathsep.join(folders), "GPULAB_DEVICE": "emulator"}
    if os.name == "posix":  # in this process's place, it gets the signals too
        sys.stderr.flush()
        os.execve(sys.executable, command, environment)
    return subprocess.call(command, env=environment)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise argparse.ArgumentTypeError(f"must be a positive number or inf, not {text!r}")
    return seconds
