"""Page-locked, aligned and managed NumPy arrays. The emulator's memory is the host's own, so they
simply lie in it, and a kernel can reach them."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.analysis import streams
from gpulab.analysis.stream_tracker import race_listeners
from gpulab.compat.devices import emulator
from gpulab.compat.errors import refuse
from gpulab.compat.labels import label
from gpulab.compat.memory import DeviceAllocation, device_bytes


class _Base:
    """The `.base` of an array, which keeps its memory alive."""

    is_mapped = False  # kernels can reach it

    def __init__(self, layout: np.ndarray, address: int) -> None:
        self._layout = layout
        self._start, self._address = layout.ctypes.data, address  # in the process; for the device
        _page_locked.add(self)
        self.__array_interface__ = layout.__array_interface__ | {"descr": layout.dtype}

    def free(self) -> None:
        """The memory goes with the array, so that using it later cannot crash Python."""

    unregister = free

    def __getattr__(self, name: str) -> Any:
        refuse(type(self).__name__, name)


_page_locked: weakref.WeakSet[_Base] = weakref.WeakSet()


def is_page_locked(array: np.ndarray) -> bool:
    return _memory_of(array) is not None


def _memory_of(array: np.ndarray) -> _Base | None:
    start = array.ctypes.data
    return next((x for x in _page_locked if 0 <= start - x._start < x._layout.nbytes), None)


def mapped_arrays() -> list[np.ndarray]:
    return [each._layout for each in _page_locked if each.is_mapped]


def ranges_of(array: np.ndarray, address: int | None = None) -> np.ndarray:
    """The addresses of an array's bytes, as the device knows them if it does."""
    if address is None:
        memory = _memory_of(array)
        address = array.ctypes.data + (memory._address - memory._start if memory else 0)
    if array.flags.forc:
        return streams.rows(address, array.nbytes)
    axes, width = sorted(zip(array.strides, array.shape, strict=True)), array.itemsize
    while axes and axes[0][0] == width:
        width *= axes.pop(0)[1]
    starts = np.array([address])
    for stride, length in axes:
        starts = np.add.outer(stride * np.arange(length), starts).ravel()
    return streams.merged(np.stack([starts, starts + width], axis=1))


class RegisteredHostMemory(_Base):
    pass


class PagelockedHostAllocation(_Base):
    def __init__(self, shape: Any, dtype: Any, order: Any, flags: int) -> None:
        size = np.broadcast_to(np.empty((), dtype), shape).nbytes
        self.allocation, self._flags = DeviceAllocation(size), flags
        layout = np.ndarray(shape, dtype, device_bytes(self.allocation, size), order=order)
        super().__init__(layout, int(self.allocation))
        label(int(self.allocation), size, self._layout.dtype)

    def get_device_pointer(self) -> int:
        self.is_mapped = True
        if race_listeners:
            emulator().tracker.beside_default.add(self)
        return int(self.allocation)

    def get_flags(self) -> int:
        return self._flags


class ManagedAllocation(PagelockedHostAllocation):
    __int__ = __index__ = PagelockedHostAllocation.get_device_pointer

    def attach(self, mem_flags: int, stream: object = None) -> None:
        pass


def pagelocked_empty(shape: Any, dtype: Any, order: str = "C", mem_flags: int = 0) -> np.ndarray:
    return np.asarray(PagelockedHostAllocation(shape, dtype, order, mem_flags))


def managed_empty(shape: Any, dtype: Any, order: str = "C", mem_flags: int = 0) -> np.ndarray:
    return np.asarray(ManagedAllocation(shape, dtype, order, mem_flags))


def aligned_empty(shape: Any, dtype: Any, order: Any = "C", alignment: int = 4096) -> np.ndarray:
    roomy = np.empty(np.broadcast_to(np.empty((), dtype), shape).nbytes + alignment, np.uint8)
    return np.ndarray(shape, dtype, roomy, -roomy.ctypes.data % alignment, order=order)


def register_host_memory(ary: np.ndarray, flags: int = 0) -> np.ndarray:
    return np.asarray(RegisteredHostMemory(ary, ary.ctypes.data))


_Maker = Callable[..., np.ndarray]


def _relatives(empty: _Maker) -> tuple[_Maker, _Maker, _Maker]:
    def cleared(array: np.ndarray) -> np.ndarray:
        array[...] = np.zeros((), array.dtype)
        return array

    def empty_like(array: Any, *more: Any, **options: Any) -> np.ndarray:
        order = "C" if array.flags.c_contiguous else "F"
        return empty(array.shape, array.dtype, order, *more, **options)

    return (
        empty_like,
        lambda *arguments, **options: cleared(empty(*arguments, **options)),
        lambda *arguments, **options: cleared(empty_like(*arguments, **options)),
    )


pagelocked_empty_like, pagelocked_zeros, pagelocked_zeros_like = _relatives(pagelocked_empty)
managed_empty_like, managed_zeros, managed_zeros_like = _relatives(managed_empty)
aligned_empty_like, aligned_zeros, aligned_zeros_like = _relatives(aligned_empty)
