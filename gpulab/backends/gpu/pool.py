"""Keeps freed device memory for reuse, since cudaMalloc is slow and cudaFree waits for the device.

PyCUDA has a pool too, but it aborts the process if a block is dropped while no context is current.
Python may drop an array at any time, in any thread.
"""

import contextlib
import functools
import gc
from collections import defaultdict

import pycuda.driver as cuda

from gpulab.backends.gpu.context import Context
from gpulab.errors import OutOfMemory


class Block(int):
    """An address, which goes back to its free list when the last reference to it is dropped."""

    free_list: list[int]

    def __del__(self) -> None:
        self.free_list.append(int(self))


class Pool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._memory: dict[int, cuda.DeviceAllocation] = {}  # by address
        self._free_lists: defaultdict[int, list[int]] = defaultdict(list)  # by size

    @property
    def cached_bytes(self) -> int:
        return sum(size * len(free_list) for size, free_list in list(self._free_lists.items()))

    def allocate(self, size: int) -> Block:
        free_list = self._free_lists[_rounded(size)]
        try:
            block = Block(free_list.pop())
        except IndexError:
            block = Block(self._new_address(_rounded(size)))
        block.free_list = free_list
        return block

    def release(self) -> None:
        """Gives the free blocks back to the driver."""
        with self._context:
            for free_list in list(self._free_lists.values()):
                with contextlib.suppress(IndexError):
                    while True:
                        del self._memory[free_list.pop()]

    def _new_address(self, size: int) -> int:
        try:
            with self._context:
                memory = cuda.mem_alloc(size)
        except OutOfMemory:
            gc.collect()  # arrays in reference cycles may hold enough
            self.release()
            with self._context:
                memory = cuda.mem_alloc(size)
        self._memory[int(memory)] = memory
        return int(memory)


@functools.lru_cache(maxsize=1024)
def _rounded(size: int) -> int:
    """Up by at most a sixteenth, so that similar arrays share a free list."""
    granularity = max(512, 2 ** size.bit_length() // 32)
    return max(granularity, size + -size % granularity)
