"""Keeps freed device memory for reuse, since cudaMalloc is slow and cudaFree waits for the device.

PyCUDA has a pool too, but it aborts the process if a block is dropped while no context is current.
Python may drop an array at any time, in any thread.
"""

import contextlib
import gc
from collections import defaultdict

import pycuda.driver as cuda

from gpulab.backends.gpu.context import Context
from gpulab.errors import OutOfMemory


class Block:
    """Goes back to its free list when the last reference to it is dropped."""

    def __init__(
        self, memory: cuda.DeviceAllocation, free_list: list[cuda.DeviceAllocation]
    ) -> None:
        self._memory, self._free_list = memory, free_list

    def __int__(self) -> int:
        return int(self._memory)

    def __del__(self) -> None:
        self._free_list.append(self._memory)


class Pool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._free_lists: defaultdict[int, list[cuda.DeviceAllocation]] = defaultdict(list)

    @property
    def cached_bytes(self) -> int:
        return sum(size * len(free_list) for size, free_list in list(self._free_lists.items()))

    def allocate(self, size: int) -> Block:
        # Sizes are rounded up by at most a sixteenth, so that similar arrays share a bin.
        granularity = max(512, 2 ** size.bit_length() // 32)
        size = max(granularity, size + -size % granularity)
        try:
            return self._take(size)
        except OutOfMemory:
            gc.collect()  # arrays in reference cycles may hold enough
            with self._context:
                for free_list in list(self._free_lists.values()):
                    free_list.clear()
            return self._take(size)

    def _take(self, size: int) -> Block:
        free_list = self._free_lists[size]
        with contextlib.suppress(IndexError):
            return Block(free_list.pop(), free_list)
        with self._context:
            return Block(cuda.mem_alloc(size), free_list)
