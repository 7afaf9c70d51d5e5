"""Decides which package `import pycuda` gets. Nothing changes until someone asks."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from gpulab.core.device import device

# A folder on the path, unlike an import hook, also reaches the children of `multiprocessing`.
_FOLDER = str(Path(__file__).resolve().parent / "stand_in")
NOTICE = "PyCUDA is a stand-in here, and its kernels run on the emulator."


def use_pycuda(*, emulate: bool = False) -> None:
    """Makes `import pycuda` work. Call it before that import.

    With a GPU it does nothing, and the real PyCUDA is used. Without one, or with `emulate`, it
    turns the stand-in on for the rest of this process, and says so on stderr.
    """
    if _FOLDER not in sys.path and (emulate or device().emulated):
        _turn_on()
        print(f"gpulab: {NOTICE}", file=sys.stderr)


@contextlib.contextmanager
def stand_in() -> Iterator[None]:
    """The stand-in, for a block only."""
    hidden = _turn_on()
    try:
        yield
    finally:
        sys.path[:] = [each for each in sys.path if each != _FOLDER]
        _forget_pycuda()
        sys.modules.update(hidden)


def _turn_on() -> dict[str, ModuleType]:
    with contextlib.suppress(ImportError):  # gpulab's own GPU back end must get the real one
        importlib.import_module("gpulab.backends.gpu.backend")
    sys.path.insert(0, _FOLDER)
    return _forget_pycuda()


def _forget_pycuda() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == "pycuda"]
    return {name: sys.modules.pop(name) for name in names}
