"""Copy the workbook into a folder, and open JupyterLab there."""

import argparse
import os
import sys
from pathlib import Path

from gpulab.workbook import editions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path("gpulab-workbook"), metavar="DIR",
        help="where you work (default: %(default)s). Notebooks that are there stay as they are",
    )  # fmt: skip
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    parser.epilog = "Other options, such as --no-browser or --port=8890, go to JupyterLab."
    parser.allow_abbrev = False


def run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().resolve()
    added = editions.copy_into(folder)
    kept = len(editions.notebooks()) - len(added)
    print(
        f"The workbook is in {folder} ({len(added)} added, {kept} kept as you left them).",
        flush=True,
    )
    if options.copy_only:
        return 0

    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    first = editions.notebooks()[0]
    opening = (
        [f"--LabApp.default_url=/lab/tree/{first.name}"] if folder / first.name in added else []
    )
    # In this process, so that Ctrl-C reaches the server and its kernels use this Python.
    sys.argv = ["jupyter-lab", f"--ServerApp.root_dir={folder}", *opening, *options.jupyter_options]
    LabApp.launch_instance()
    return 0
