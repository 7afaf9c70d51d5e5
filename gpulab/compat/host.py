"""Page-locked, aligned and managed NumPy arrays. The emulator's memory is the host's own, so they
simply lie in it, and a kernel can reach them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.compat.errors import refuse
from gpulab.compat.labels import label
from gpulab.compat.memory import DeviceAllocation, device_bytes


class _Base:
    """The `.base` of an array, which keeps its memory alive."""

    def __init__(self, layout: np.ndarray) -> None:
        self._layout = layout
        self.__array_interface__ = layout.__array_interface__ | {"descr": layout.dtype}

    def free(self) -> None:
        """The memory goes with the array, so that using it later cannot crash Python."""

    unregister = free

    def __getattr__(self, name: str) -> Any:
        refuse(type(self).__name__, name)


class RegisteredHostMemory(_Base):
    pass


class PagelockedHostAllocation(_Base):
    def __init__(self, shape: Any, dtype: Any, order: Any, flags: int) -> None:
        size = np.broadcast_to(np.empty((), dtype), shape).nbytes
        self.allocation, self._flags = DeviceAllocation(size), flags
        super().__init__(np.ndarray(shape, dtype, device_bytes(self.allocation, size), order=order))
        label(int(self.allocation), size, self._layout.dtype)

    def get_device_pointer(self) -> int:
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
    return np.asarray(RegisteredHostMemory(ary))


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
