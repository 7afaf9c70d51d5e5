"""A word of pinned host memory, which a kernel writes across the bus while the host polls it."""

import numpy as np
import pycuda.driver as cuda

from gpulab.backends.gpu.context import Context
from gpulab.backends.gpu.driver import entry_point
from gpulab.errors import Error

_UNWRITTEN = -1
_NOT_READY = 600  # CUDA_ERROR_NOT_READY


class PinnedWord:
    def __init__(self, context: Context) -> None:
        with context:
            memory = cuda.pagelocked_empty(1, np.int64, mem_flags=cuda.host_alloc_flags.DEVICEMAP)
            self._address = int(memory.base.get_device_pointer())
        context.pinned.append(memory)
        self._context, self._word = context, memory.data
        self._word[0] = _UNWRITTEN
        self._query_stream = entry_point("cuStreamQuery")

    def __int__(self) -> int:
        return self._address

    def wait(self) -> int:
        word = self._word
        # The query ends the loop after a fault, and lets Python's other threads run.
        while word[0] == _UNWRITTEN and self._query_stream(None) == _NOT_READY:
            pass
        if word[0] == _UNWRITTEN:
            with self._context:  # which explains a fault, or was not current in this thread
                cuda.Context.synchronize()
        count, word[0] = word[0], _UNWRITTEN
        if count == _UNWRITTEN:
            raise Error("The GPU has finished, but the kernel that was to report has not run.")
        return count
