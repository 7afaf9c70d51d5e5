"""Show which exercises of the workbook you have passed."""

import argparse
import sys
from pathlib import Path

from gpulab.cli.lab import DEFAULT_FOLDER
from gpulab.errors import DataError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR",
        help=f"where you work (default: {DEFAULT_FOLDER} if it exists, or else this folder)",
    )  # fmt: skip


def run(options: argparse.Namespace) -> int:
    from gpulab.workbook import editions, outline, progress

    folder = options.folder or (DEFAULT_FOLDER if DEFAULT_FOLDER.is_dir() else Path.cwd())
    if not folder.expanduser().is_dir():
        raise DataError(f"There is no folder {folder}. `gpulab lab` makes a workbook.")
    found = []
    for path in editions.notebooks(folder):
        try:
            if (notebook := outline.read(path)).entries:
                found.append(progress.of(notebook))
        except (DataError, OSError) as problem:
            print(f"gpulab: {problem}", file=sys.stderr)
    if not found:
        raise DataError(f"No notebook in {folder} has exercises.")
    width = max(len(each.notebook.path.name) for each in found)
    for each in found:
        print(f"{each.notebook.path.name:{width}}  {each.summary}")
        for entry, state in zip(each.notebook.entries, each.states, strict=True):
            if each.to_do:  # the notebook is begun, and not finished
                print(f"{f'  {entry.number}. {entry.name}':{width}}    {state}")
    print(progress.total(found))
    return 0
