"""Learn CUDA in Jupyter: one kernel source runs on a GPU and on any laptop.

The names here, in `gpulab.algorithms` and in `gpulab.datasets` are public. All else may change.
"""

from typing import TYPE_CHECKING

from gpulab.array.array import Array
from gpulab.array.creation import asarray, empty, empty_like, zeros, zeros_like
from gpulab.backends.interface import Device
from gpulab.core.device import device, synchronize, use
from gpulab.core.kernel import Kernel
from gpulab.core.memory import memory, track_memory
from gpulab.core.module import Module, compile, load
from gpulab.core.streams import Event, Stream
from gpulab.core.timing import StageTimer, Timing, timeit
from gpulab.core.tuning import tune
from gpulab.errors import (
    ArgumentError,
    CompileError,
    DataError,
    Error,
    KernelFault,
    LaunchError,
    OutOfMemory,
)

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__version__ = "0.1.0"
__all__ = [
    "ArgumentError", "Array", "CompileError", "DataError", "Device", "Error", "Event", "Kernel",
    "KernelFault", "LaunchError", "Module", "OutOfMemory", "StageTimer", "Stream", "Timing",
    "asarray", "compile", "device", "empty", "empty_like", "load", "memory", "synchronize",
    "timeit", "track_memory", "tune", "use", "zeros", "zeros_like",
]  # fmt: skip


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """`%load_ext gpulab` adds the `%%cuda` cell magic."""
    from gpulab.workbook.magic import CudaMagics

    shell.register_magics(CudaMagics)
