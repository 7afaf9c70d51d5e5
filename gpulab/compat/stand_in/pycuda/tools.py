"""Contexts, pools, type names and the arithmetic of occupancy."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpulab.compat.devices import Context, Device
from gpulab.compat.dtypes import (  # noqa: F401
    ScalarArg,
    VectorArg,
    dtype_to_ctype,
    get_or_register_dtype,
    register_dtype,
)
from gpulab.compat.errors import refuse
from gpulab.compat.host import pagelocked_empty
from gpulab.compat.memory import DeviceAllocation

from . import driver  # noqa: F401  (programs count on it being imported with this)

__getattr__ = functools.partial(refuse, __name__)
_caches: list[Any] = []


def make_default_context(ctx_maker: Callable[[Device], Context] | None = None) -> Context:
    return (ctx_maker or Device.make_context)(Device(0))


def context_dependent_memoize(func: Callable[..., Any]) -> Callable[..., Any]:
    """All contexts share one memory here, so one result serves them all."""
    _caches.append(functools.cache(func))
    return _caches[-1]


def clear_context_caches() -> None:
    for cache in _caches:
        cache.cache_clear()


def init_cuda_context_fixture() -> Iterator[None]:
    context = make_default_context()
    try:
        yield
    finally:
        context.pop()


def mark_cuda_test(inner_f: Callable[..., None]) -> Callable[..., None]:
    return contextlib.contextmanager(init_cuda_context_fixture)()(inner_f)


class _Pool:
    """It holds nothing back, so that memory which is used after its release is noticed."""

    held_blocks = 0

    def __init__(self, allocator: object = None) -> None:
        self._blocks: weakref.WeakSet[Any] = weakref.WeakSet()

    @property
    def active_blocks(self) -> int:
        return sum(not each.is_freed for each in self._blocks)

    def free_held(self) -> None:
        pass

    stop_holding = free_held

    def __getattr__(self, name: str) -> Any:
        refuse(type(self).__name__, name)


class DeviceMemoryPool(_Pool):
    def allocate(self, size: int) -> DeviceAllocation:
        self._blocks.add(block := DeviceAllocation(size))
        return block


class PageLockedMemoryPool(_Pool):
    def allocate(self, shape: Any, dtype: Any, order: str = "C") -> np.ndarray:
        array: Any = pagelocked_empty(shape, dtype, order)
        self._blocks.add(array.base.allocation)
        return array


class DeviceData:
    def __init__(self, dev: Device | None = None) -> None:
        dev = dev or Device(0)
        self.max_threads, self.warp_size = dev.max_threads_per_block, dev.warp_size
        self.registers = dev.max_registers_per_block
        self.shared_memory = dev.max_shared_memory_per_block
        # PyCUDA gives these for every GPU since 2012, whatever it really has.
        self.warps_per_mp, self.thread_blocks_per_mp = 64, 8
        self.smem_granularity, self.smem_alloc_granularity = 32, 128

    def align_bytes(self, word_size: int = 4) -> int:
        return 64 if word_size == 4 else 128

    def align_words(self, word_size: int) -> int:
        return self.align_bytes(word_size) // word_size

    def align(self, bytes: int, word_size: int = 4) -> int:
        return bytes + -bytes % self.align_bytes(word_size)

    def align_dtype(self, elements: int, dtype_size: int) -> int:
        return elements + -elements % self.align_words(dtype_size)

    def __getattr__(self, name: str) -> Any:
        refuse("DeviceData", name)


class OccupancyRecord:
    def __init__(
        self, devdata: DeviceData, threads: int, shared_mem: int = 0, registers: int = 0
    ) -> None:
        warps = -(-threads // devdata.warp_size)
        shared_mem += -shared_mem % devdata.smem_alloc_granularity
        room_and_need = {
            "device": (devdata.thread_blocks_per_mp, 1),
            "warps": (devdata.warps_per_mp, warps),
            "regs": (devdata.registers, warps * devdata.warp_size * registers),
            "smem": (devdata.shared_memory, shared_mem),
        }
        self.tb_per_mp, self.limited_by = min(
            (room // need, name) for name, (room, need) in room_and_need.items() if need
        )
        if threads > devdata.max_threads or not self.tb_per_mp:
            raise ValueError(f"A block of {threads} threads with these needs does not fit.")
        self.warps_per_mp = self.tb_per_mp * warps
        self.occupancy = self.warps_per_mp / devdata.warps_per_mp
