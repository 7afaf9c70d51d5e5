"""The part of `gpulab profile` that runs inside the script, and in each process that it starts.

Each process writes its operations to a file of its own as it goes, so none is lost if it is killed.
"""

import contextlib
import functools
import itertools
import os
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from gpulab.analysis.profiler import Profiler
from gpulab.analysis.streams import Operation
from gpulab.backends.interface import Hardware
from gpulab.core.device import backend_named, pin
from gpulab.core.emulator import StreamEmulator
from gpulab.files import atomic_write

FOLDER_VARIABLE = "GPULAB_PROFILE_LOGS"
_GPU = "gpu"


def prepare(folder: Path, gpu: Hardware) -> dict[str, str]:
    """Returns the environment in which a script is profiled."""
    with atomic_write(folder / _GPU) as temporary:
        temporary.write_bytes(pickle.dumps(gpu))
    return {FOLDER_VARIABLE: str(folder)}


def install() -> None:
    """From now on, this process runs everything on the emulator, and logs it."""
    folder = Path(os.environ[FOLDER_VARIABLE])

    @functools.cache
    def writer(process: int) -> tuple[IO[bytes], pickle.Pickler]:
        """One pickler for all, so that it writes each stream and each profile only once."""
        file = (folder / f"{process}.log").open("wb")
        return file, pickle.Pickler(file)

    def log(operation: Operation) -> None:
        file, pickler = writer(os.getpid())
        pickler.dump(operation)
        file.flush()

    pin("emulator")
    emulator = cast(StreamEmulator, backend_named("emulator"))
    emulator.profiler = Profiler(pickle.loads((folder / _GPU).read_bytes()))
    emulator.tracker.log = log


def logged_operations(folder: Path) -> Iterator[Operation]:
    """One process after the other, as they would take turns on a GPU."""
    numbers = itertools.count()
    for path in sorted(folder.glob("*.log"), key=lambda each: int(each.stem)):
        with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
            reader = pickle.Unpickler(file)
            while True:
                operation = reader.load()
                operation.number = next(numbers)
                yield operation
