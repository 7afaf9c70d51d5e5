"""Builds and runs the whole programs in tests/programs/corpus, outside the test suite.

    python -m benchmarks.programs record [NAME ...]
    python -m benchmarks.programs build FOLDER [NAME ...]
    python -m benchmarks.programs compare FOLDER [NAME ...]

`record` needs nvcc and a GPU. It stores what each program prints, which the tests compare with.
`build` makes executables for a GPU with gpulab, and needs no GPU. `compare` runs them on a machine
that has one, with libcudart on its library path, and shows where they differ from what is stored.
The exit status is 1 if any program fails or differs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpulab import Error
from gpulab.files import atomic_write
from gpulab.programs.build import copy_out
from tests.programs.transcripts import Example, differences, examples

TIME_LIMIT = 40  # seconds for one run


def transcript(example: Example, folder: Path) -> str:
    def run(arguments: list[str], working_folder: Path) -> tuple[str, int]:
        finished = subprocess.run(
            [folder.resolve() / example.name, *arguments],
            input=example.input,
            cwd=working_folder,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT,
        )
        return finished.stdout, finished.returncode

    return example.transcript(run)


def record(example: Example) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["nvcc", "-arch=native", *example.nvcc_arguments, "-o", example.name]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        text = transcript(example, Path(folder))
    with atomic_write(example.expected) as path:
        path.write_text(text, encoding="utf-8")
    return []


def problems(example: Example, options: argparse.Namespace) -> list[str]:
    try:
        if options.action == "record":
            return record(example)
        if options.action == "build":
            options.folder.mkdir(parents=True, exist_ok=True)
            copy_out(example.program().build(for_gpu=True), options.folder / example.name)
            return []
        expected = example.expected.read_text(encoding="utf-8")
        return differences(transcript(example, options.folder), expected)
    except subprocess.CalledProcessError as error:
        return [error.stdout + error.stderr]
    except (Error, subprocess.TimeoutExpired, OSError) as error:
        return [str(error)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    actions = parser.add_subparsers(dest="action", required=True)
    for name in ["record", "build", "compare"]:
        action = actions.add_parser(name)
        if name != "record":
            action.add_argument("folder", type=Path, help="where the executables are")
        action.add_argument("names", nargs="*", help="the programs (all)")
    options = parser.parse_args()
    known = {example.name: example for example in examples()}
    if unknown := set(options.names) - set(known):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")

    names, failures = options.names or list(known), 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda name: problems(known[name], options), names)
        for name, found in zip(names, results, strict=True):
            if found:
                failures += 1
                print(f"{name}:", *found, sep="\n", flush=True)
    print(f"{len(names) - failures} of {len(names)} programs succeeded")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
