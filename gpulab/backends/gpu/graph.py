"""CUDA graphs. PyCUDA has none, but NVIDIA's bindings can capture one of its streams."""

from collections.abc import Callable, Sequence
from typing import Any

import pycuda.driver as cuda
from cuda.bindings import driver

from gpulab.backends.gpu.context import Context, Owned

_NON_BLOCKING = 1  # so that other threads may go on using the default stream meanwhile


def capture(context: Context, steps: Sequence[Callable[[object], None]]) -> Callable[[], None]:
    with context:
        stream = Owned(context, cuda.Stream(_NON_BLOCKING))
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _call(driver.cuStreamBeginCapture, stream.value.handle, mode)
        try:
            for step in steps:
                step(stream)
        finally:
            (graph,) = _call(driver.cuStreamEndCapture, stream.value.handle)
        runnable = Owned(context, _Runnable(*_call(driver.cuGraphInstantiate, graph, 0)))
        _call(driver.cuGraphDestroy, graph)

    def replay() -> None:
        with context:
            _call(driver.cuGraphLaunch, runnable.value.handle, 0)

    return replay


class _Runnable:
    def __init__(self, handle: object) -> None:
        self.handle = handle

    def __del__(self, destroy: Any = driver.cuGraphExecDestroy) -> None:
        destroy(self.handle)


def _call(function: Any, *arguments: Any) -> list[Any]:
    """Raises as PyCUDA would, for the context to explain."""
    status, *results = function(*arguments)
    if status:
        raise cuda.Error(
            f"{function.__name__} failed: {driver.cuGetErrorString(status)[1].decode()}"
        )
    return results
