"""Brings a kernel's printf to Python's stdout. The driver writes it to the process's own."""

import contextlib
import ctypes
import os
import sys
import tempfile
import threading
from collections.abc import Iterator

from gpulab.errors import KernelFault

_STDOUT, _STDERR = 1, 2
_one_at_a_time = threading.Lock()


@contextlib.contextmanager
def forwarded() -> Iterator[None]:
    """Output inside the block goes to `sys.stdout`, and failed assertions into the fault."""
    printed: list[str] = []
    complaints: list[str] = []
    try:
        with _one_at_a_time, _captured(_STDOUT, printed), _captured(_STDERR, complaints):
            yield
    except KernelFault as fault:
        first_line = "".join(complaints).partition("\n")[0]
        raise KernelFault(f"{first_line}\n{fault}".lstrip(), fault.kind) from None
    finally:
        sys.stdout.write("".join(printed))
    sys.stderr.write("".join(complaints))


@contextlib.contextmanager
def _captured(descriptor: int, texts: list[str]) -> Iterator[None]:
    c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    original = os.dup(descriptor)
    with tempfile.TemporaryFile() as file:
        c_library.fflush(None)
        os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            c_library.fflush(None)
            os.dup2(original, descriptor)
            os.close(original)
            file.seek(0)
            texts.append(file.read().decode(errors="replace"))
