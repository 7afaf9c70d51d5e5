"""Launches that are set up once, and then cost one call of the driver.

PyCUDA and NVIDIA's bindings convert every argument in every call, and the context is pushed and
popped around them. Together that takes as long as the launch itself.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from gpulab.backends.gpu.context import Context
from gpulab.backends.gpu.driver import call, entry_point
from gpulab.backends.interface import Launch, Signature


class _Config(ctypes.Structure):
    """cuda.h's CUlaunchConfig."""

    _fields_ = [
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.c_void_p),
        ("attribute_count", ctypes.c_uint),
    ]


def launcher(
    context: Context,
    cubin: bytes,
    kernel: Signature,
    arguments: bytearray,
    shape: Launch,
    plain_launch: Callable[[], None],
) -> Callable[[], None]:
    """For a kernel without variables, since this is another copy of its module."""
    with context:
        function = ctypes.c_void_p(_function(cubin, kernel.symbol, shape.shared))
    config = ctypes.byref(_Config(shape.grid, shape.block, shape.shared))
    memory = (ctypes.c_char * len(arguments)).from_buffer(arguments)
    addresses = [ctypes.addressof(memory) + each.offset for each in kernel.parameters]
    parameters = (ctypes.c_void_p * len(addresses))(*addresses)
    start = entry_point("cuLaunchKernelEx")

    def launch() -> None:
        # The driver refuses if the context is not current in this thread, or has had a fault. The
        # plain launch sees to the one, and explains the other.
        if start(config, function, parameters, None):
            plain_launch()
            _stay_current(context)
        context.last_kernel = kernel.name

    return launch


def _stay_current(context: Context) -> None:
    """In a thread that has no context, as CUDA's runtime does. Then the next launch is taken."""
    if not int(call(driver.cuCtxGetCurrent)[0]):
        with context:
            (handle,) = call(driver.cuCtxGetCurrent)
        call(driver.cuCtxSetCurrent, handle)


def _function(cubin: bytes, symbol: str, shared: int) -> int:
    (function,) = call(driver.cuModuleGetFunction, _module(cubin), symbol.encode())
    limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    if shared > call(driver.cuFuncGetAttribute, limit, function)[0]:
        call(driver.cuFuncSetAttribute, function, limit, shared)
    return int(function)


@functools.cache
def _module(cubin: bytes) -> Any:
    """PyCUDA does not give out its own handles."""
    return call(driver.cuModuleLoadData, cubin)[0]
