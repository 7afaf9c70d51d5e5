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
    """Goes back on its shelf when the last reference to it is dropped."""

    def __init__(self, memory: cuda.DeviceAllocation, shelf: list[cuda.DeviceAllocation]) -> None:
        self._memory, self._shelf = memory, shelf

    def __int__(self) -> int:
        return int(self._memory)

    def __del__(self) -> None:
        self._shelf.append(self._memory)


class Pool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._shelves: defaultdict[int, list[cuda.DeviceAllocation]] = defaultdict(list)

    @property
    def spare_bytes(self) -> int:
        return sum(size * len(shelf) for size, shelf in list(self._shelves.items()))

    def allocate(self, size: int) -> Block:
        # Sizes are rounded up by at most a sixteenth, so that similar arrays share a shelf.
        step = max(512, 2 ** size.bit_length() // 32)
        size = max(step, size + -size % step)
        try:
            return self._take(size)
        except OutOfMemory:
            gc.collect()  # arrays in reference cycles may hold enough
            with self._context:
                for shelf in list(self._shelves.values()):
                    shelf.clear()
            return self._take(size)

    def _take(self, size: int) -> Block:
        shelf = self._shelves[size]
        with contextlib.suppress(IndexError):
            return Block(shelf.pop(), shelf)
        with self._context:
            return Block(cuda.mem_alloc(size), shelf)
