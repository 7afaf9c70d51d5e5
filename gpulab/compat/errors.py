"""PyCUDA's exceptions, and how the stand-in objects to what PyCUDA would let pass."""

import dis
import inspect
import re
import struct
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from traceback import walk_stack
from typing import NoReturn

import numpy as np

from gpulab import errors
from gpulab.core.host_arrays import has_masked

_PACKAGE = Path(errors.__file__).parent

# `gpulab check` listens here. Each is called with the description of bytes that change their type.
mismatch_listeners: list[Callable[[str], None]] = []


class Error(errors.Error):
    """The base of the driver's errors."""


class LogicError(Error):
    """The program asked for something invalid. A kernel's bad access is one too, as in PyCUDA."""


class LaunchError(Error):
    pass


class RuntimeError(Error):
    pass


class MemoryError(Error, errors.OutOfMemory):
    pass


class CompileError(Error, errors.CompileError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message, line)
        self.msg = self.stderr = message
        self.stdout, self.command_line = "", list[str]()


class PackError(errors.ArgumentError, struct.error):
    """A number does not fit the type that it must be converted to."""


class NotCovered(Error, AttributeError):
    """A part of PyCUDA that the stand-in lacks. `hasattr` can still ask for it."""


def not_covered(name: str) -> str:
    is_texture = re.search(r"tex(?!t)|texture|surf|_to_array|driver.array|_mode$|TRS", name, re.I)
    return (
        f"gpulab's stand-in for PyCUDA does not cover {name}"
        f"{' (textures and surfaces)' if is_texture else ''}. "
        "Unless the name is misspelled, the program needs a GPU and the real PyCUDA."
    )


def refuse(owner: str, name: str) -> NoReturn:
    """The `__getattr__` of the stand-in's modules and classes."""
    if name.startswith("_"):
        raise AttributeError(name)
    caller = sys._getframe(1)
    # `from pycuda.driver import name` would put a message of its own on an AttributeError.
    is_import = caller.f_code.co_code[caller.f_lasti] == dis.opmap["IMPORT_FROM"]
    raise (ImportError if is_import else NotCovered)(not_covered(f"{owner}.{name}"))


def report_mismatch(message: str) -> None:
    for listener in mismatch_listeners:
        listener(message)
    if not mismatch_listeners:
        warn(message)


def warn_of_numpy_integers(name: str, *values: object) -> None:
    if any(isinstance(each, np.integer) for each in values):
        warn(f"The real PyCUDA refuses a NumPy integer in {name}. Wrap it in int().")


def warn_of_masked(values: object) -> None:
    if has_masked(values):
        report_mismatch(
            "A masked array is copied to the device.\n"
            "PyCUDA copies the values under the mask too. Replace them with .filled(value)."
        )


def warn(message: str) -> None:
    """A warning at the user's own line."""
    files = [Path(frame.f_code.co_filename) for frame, _ in walk_stack(inspect.currentframe())]
    outside = (n for n, file in enumerate(files) if not file.is_relative_to(_PACKAGE))
    warnings.warn(message, stacklevel=1 + next(outside, 0))
