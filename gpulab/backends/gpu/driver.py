"""Calls of the driver that PyCUDA lacks, through NVIDIA's own bindings."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import pycuda.driver as cuda
from cuda.bindings import driver

from gpulab.backends import tensor_maps
from gpulab.backends.gpu.context import Context, Owned

_NON_BLOCKING = 1
_CUDA_12 = 12000


def side_stream(context: Context) -> Owned:
    """A stream that neither waits for the default stream nor holds it up."""
    with context:
        return Owned(context, cuda.Stream(_NON_BLOCKING))


def capture(context: Context, steps: Sequence[Callable[[object], None]]) -> Callable[[], None]:
    """Makes a CUDA graph of what the steps put into a stream, and returns what launches it."""
    stream = side_stream(context)  # so that other threads may go on working meanwhile
    with context:
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        call(driver.cuStreamBeginCapture, stream.value.handle, mode)
        try:
            for step in steps:
                step(stream)
        finally:
            (graph,) = call(driver.cuStreamEndCapture, stream.value.handle)
        runnable = Owned(context, _Runnable(context, *call(driver.cuGraphInstantiate, graph, 0)))
        call(driver.cuGraphDestroy, graph)

    def replay() -> None:
        with context:
            call(driver.cuGraphLaunch, runnable.value.handle, 0)

    return replay


def encode_tensor_map(context: Context, address: int, layout: tensor_maps.TensorLayout) -> bytes:
    with context:
        (encoded,) = call(
            driver.cuTensorMapEncodeTiled,
            driver.CUtensorMapDataType(tensor_maps.ELEMENT_TYPES.index(layout.element)),
            len(layout.shape),
            address,
            [driver.cuuint64_t(each) for each in layout.shape],
            [driver.cuuint64_t(each) for each in layout.strides[1:] or [0]],  # never none
            [driver.cuuint32_t(each) for each in layout.box],
            [driver.cuuint32_t(each) for each in layout.steps],
            driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            driver.CUtensorMapSwizzle(tensor_maps.SWIZZLES.index(layout.swizzle)),
            driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            driver.CUtensorMapFloatOOBfill(int(layout.fills_with_nan)),
        )
    return ctypes.string_at(encoded.getPtr(), tensor_maps.SIZE)


def parameter_layout(cubin: bytes, symbol: str, count: int) -> list[list[int]]:
    """The offset and size of each parameter. The context must be current."""
    (module,) = call(driver.cuModuleLoadData, cubin)  # PyCUDA does not give out its own handles
    try:
        (function,) = call(driver.cuModuleGetFunction, module, symbol.encode())
        return [call(driver.cuFuncGetParamInfo, function, index) for index in range(count)]
    finally:
        call(driver.cuModuleUnload, module)


class _Runnable:
    def __init__(self, context: Context, handle: object) -> None:
        self._context, self.handle = context, handle

    def __del__(self) -> None:
        # At exit the context has taken the graph with it, and this call would never return.
        if not self._context.is_closed:
            driver.cuGraphExecDestroy(self.handle)


@functools.cache
def entry_point(name: str) -> Callable[..., int]:
    """The driver's function itself, which converts no arguments and returns its status."""
    address, _ = call(driver.cuGetProcAddress, name.encode(), _CUDA_12, 0)
    return ctypes.CFUNCTYPE(ctypes.c_int)(int(address))


def call(function: Any, *arguments: Any) -> list[Any]:
    """Raises as PyCUDA would, for the context to explain."""
    status, *results = function(*arguments)
    if status:
        raise cuda.Error(
            f"{function.__name__} failed: {driver.cuGetErrorString(status)[1].decode()}"
        )
    return results
