"""Device memory as PyCUDA has it: bytes behind an integer, with no type."""

import operator
from typing import Any, SupportsIndex

import numpy as np

from gpulab.backends.emulator.events import Region
from gpulab.compat.devices import emulator, expect_context
from gpulab.compat.errors import LogicError, MemoryError, warn_of_numpy_integers
from gpulab.core.buffer import Buffer
from gpulab.errors import OutOfMemory

_PITCH_UNIT = 512


class PointerHolderBase:
    """Anything that stands for an address. A subclass gives `get_pointer`."""

    def get_pointer(self) -> int:
        raise NotImplementedError

    def __index__(self) -> int:
        return int(self.get_pointer())

    def __int__(self) -> int:
        return self.__index__()

    def as_buffer(self, size: int, offset: int = 0) -> memoryview:
        return device_bytes(int(self) + offset, size).data


class DeviceAllocation(PointerHolderBase):
    def __init__(self, size: int) -> None:
        expect_context()
        try:
            self._buffer = Buffer(emulator(), (size,), np.dtype(np.uint8), "mem_alloc")
        except OutOfMemory as error:
            raise MemoryError(str(error)) from None
        self._address, self.is_freed = self._buffer.address, False

    def get_pointer(self) -> int:
        return self._address

    def free(self) -> None:
        if self.is_freed:
            raise LogicError("This allocation was freed before.")
        self.is_freed = True
        self._buffer.free()


def mem_alloc(size: SupportsIndex) -> DeviceAllocation:
    if operator.index(size) <= 0:
        raise LogicError(f"mem_alloc needs a positive number of bytes, not {size}.")
    warn_of_numpy_integers("mem_alloc", size)
    return DeviceAllocation(operator.index(size))


def mem_alloc_like(ary: Any) -> DeviceAllocation:
    return mem_alloc(ary.nbytes)


def mem_alloc_pitch(width: int, height: int, access_size: int) -> tuple[DeviceAllocation, int]:
    pitch = width + -width % _PITCH_UNIT
    return mem_alloc(pitch * height), pitch


def mem_get_info() -> tuple[int, int]:
    return emulator().free_memory(), emulator().device.total_memory


def mem_get_address_range(pointer: SupportsIndex) -> tuple[int, int]:
    region = _live_region(address_of(pointer))
    return int(region), region.size


def address_of(pointer: Any) -> int:
    try:
        return operator.index(pointer)
    except TypeError:
        advice = "Pass its .gpudata." if hasattr(pointer, "gpudata") else "Are two swapped?"
        raise TypeError(
            f"An argument must be a device pointer, but is a {type(pointer).__name__}. {advice}"
        ) from None


def region_at(address: int) -> Region | None:
    return emulator().region_at(address)


def device_bytes(pointer: Any, size: SupportsIndex) -> np.ndarray:
    """The memory itself, not a copy of it."""
    address, size = address_of(pointer), operator.index(size)
    if size == 0:
        return np.empty(0, np.uint8)
    region = _live_region(address)
    offset = address - int(region)
    if size < 0 or not 0 <= offset <= region.size - size:
        raise LogicError(
            f"Invalid argument: {size} bytes from byte {offset} on do not fit an allocation of "
            f"{region.size} bytes. Sizes are in bytes: check the dtype, and use .nbytes."
        )
    return region.bytes[offset : offset + size]


def _live_region(address: int) -> Region:
    if (region := region_at(address)) is None:
        raise LogicError(
            f"Invalid argument: no allocation is at {address:#x}. Memory is freed with the last "
            "reference to what mem_alloc returned, and its int() is no such reference."
        )
    return region
