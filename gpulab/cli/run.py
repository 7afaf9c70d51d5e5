"""Run a CUDA program or a PyCUDA script: on the GPU if there is one, and else on the emulator."""

import argparse
import math
import os
import subprocess
import sys
from pathlib import Path

from gpulab.compat import switch
from gpulab.programs import command_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=_seconds,
        metavar="SECONDS",
        help="before a kernel on the emulator is said to hang (default: 10)",
    )
    command_line.add_build_options(parser)
    # As two arguments, they would lose a `--` that follows the script.
    parser.add_argument(
        "argv",
        nargs=argparse.PARSER,
        metavar="FILE",
        help="FILE.cu [MORE.cu|.cpp|.c ...] [-- ARGS], what `gpulab nvcc` built, or FILE.py [ARGS]",
    )


def command_for(options: argparse.Namespace, emulate: bool) -> tuple[list[str], dict[str, str]]:
    """The command and the environment with which a fresh Python runs the script.

    The script's children inherit the environment, and with it the stand-in.
    """
    script = Path(options.argv[0])
    if not script.is_file():
        raise FileNotFoundError(f"There is no script {script}.")
    if script.suffix.lower() == ".ipynb":  # a notebook would run, as a dict, and pass
        raise OSError(
            f"{script} is no Python script. A notebook can call gpulab.compat.use_pycuda()."
        )
    environment = dict(os.environ)
    if options.budget is not None:
        environment["GPULAB_HANG_SECONDS"] = f"{options.budget:f}"
    if emulate:
        folders = filter(None, [switch.FOLDER, environment.get("PYTHONPATH")])
        environment |= {"PYTHONPATH": os.pathsep.join(folders), "GPULAB_DEVICE": "emulator"}
    return [sys.executable, "--", str(script), *options.argv[1:]], environment


def run(options: argparse.Namespace) -> int:
    if command_line.is_program(options):
        return command_line.run(options)
    reason = switch.reason_to_emulate()
    command, environment = command_for(options, emulate=bool(reason))
    if reason:
        switch.announce(reason)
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
