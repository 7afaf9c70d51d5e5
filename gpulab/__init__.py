"""Learn CUDA in Jupyter: one kernel source runs on a GPU and on any laptop.

The names here, in `gpulab.algorithms` and in `gpulab.datasets` are public. All else may change.
"""

import os
import sys
import types
from typing import TYPE_CHECKING

from gpulab.arrays import creation, linalg, namespace, random
from gpulab.arrays.array import Array
from gpulab.arrays.inspection import __array_api_version__ as __array_api_version__
from gpulab.arrays.inspection import __array_namespace_info__ as __array_namespace_info__
from gpulab.arrays.namespace import *
from gpulab.backends.interface import Device
from gpulab.core.device import device, synchronize, use
from gpulab.core.graph import Graph
from gpulab.core.kernel import Kernel
from gpulab.core.memory import empty_cache, memory, track_memory
from gpulab.core.module import Module, compile, load
from gpulab.core.streams import Event, Stream
from gpulab.core.tensor_maps import tensor_map
from gpulab.core.texture import Texture
from gpulab.core.timing import StageTimer, Timing, timeit
from gpulab.core.tuning import tune
from gpulab.debugger import debug
from gpulab.errors import (
    ArgumentError,
    CompileError,
    DataError,
    Error,
    HostCopyWarning,
    KernelFault,
    LaunchError,
    LaunchTypeError,
    OutOfMemory,
)
from gpulab.programs.program import Program

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__version__ = "0.1.0"
__all__ = [
    "ArgumentError", "Array", "CompileError", "DataError", "Device", "Error", "Event", "Graph",
    "HostCopyWarning", "Kernel", "KernelFault", "LaunchError", "LaunchTypeError", "Module",
    "OutOfMemory", "Program", "StageTimer", "Stream", "Texture", "Timing", "compile", "debug",
    "device", "empty_cache", "linalg", "load", "memory", "random", "synchronize", "tensor_map",
    "timeit", "track_memory", "tune", "use",
]  # fmt: skip
# `from gpulab import *` leaves alone the built-ins that any program is full of.
__all__ += sorted(
    {name for name in vars(namespace) if name[0] != "_"} - {"all", "any", "bool", "divmod", "round"}
)

# The pickles of version 0.1 rebuild each array with `gpulab.array.creation.asarray`.
sys.modules["gpulab.array"] = types.ModuleType("gpulab.array")
sys.modules["gpulab.array.creation"] = creation

if "GPULAB_CHECK_LOGS" in os.environ:  # this process is, or descends from, `gpulab check FILE.py`
    from gpulab import script_check

    script_check.install()

if "GPULAB_PROFILE_LOGS" in os.environ:  # and likewise for `gpulab profile FILE.py`
    from gpulab import script_profile

    script_profile.install()


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """`%load_ext gpulab` adds the `%%cuda` cell magic, and shortens gpulab's tracebacks."""
    from gpulab.workbook import extension

    extension.load(shell)


if (_ipython := sys.modules.get("IPython")) and (_shell := _ipython.get_ipython()):
    load_ipython_extension(_shell)  # so that `import gpulab` is enough
