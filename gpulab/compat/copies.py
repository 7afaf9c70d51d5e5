"""The memcpy and memset families. They move bytes, whatever the types on either side."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from gpulab.backends.lock import locked
from gpulab.compat import transfers
from gpulab.compat.devices import in_its_stream
from gpulab.compat.errors import LogicError, refuse, report_mismatch, warn_of_masked
from gpulab.compat.labels import is_reinterpreted, label, label_at, variable_at
from gpulab.compat.memory import DeviceAllocation, address_of, device_bytes, mem_alloc
from gpulab.compat.transfers import Side, on_device


def host_bytes(host: Any) -> np.ndarray:
    """The memory of a NumPy array or of any other buffer, in the order in which it lies."""
    if not isinstance(host, np.ndarray | np.generic):
        return np.frombuffer(host, np.uint8)
    if not host.flags.forc:
        raise ValueError("ndarray is not contiguous. Use np.ascontiguousarray.")
    return np.asarray(host).ravel("K").view(np.uint8)


def memcpy_htod(dest: Any, src: Any) -> None:
    _upload(dest, src, "memcpy_htod", is_async=False)


def memcpy_dtoh(dest: Any, src: Any) -> None:
    _download(dest, src, "memcpy_dtoh", is_async=False)


@in_its_stream
def memcpy_htod_async(dest: Any, src: Any, stream: object = None) -> None:
    _upload(dest, src, "memcpy_htod_async", is_async=True)


@in_its_stream
def memcpy_dtoh_async(dest: Any, src: Any, stream: object = None) -> None:
    _download(dest, src, "memcpy_dtoh_async", is_async=True)


@locked
def _upload(dest: Any, src: Any, name: str, is_async: bool) -> None:
    address, data = address_of(dest), host_bytes(src)
    warn_of_masked(src)
    transfers.copy(on_device(address, data.size), Side(data), name, is_async)
    label(address, data.size, getattr(src, "dtype", None))
    _compare_with_variable(address, src)


@locked
def _download(dest: Any, src: Any, name: str, is_async: bool) -> None:
    address, data = address_of(src), host_bytes(dest)
    transfers.copy(Side(data), on_device(address, data.size), name, is_async)
    held, dtype = label_at(address), getattr(dest, "dtype", None)
    if variable_at(address):
        _compare_with_variable(address, dest)
    elif held and dtype is not None and dtype.itemsize > 1 and is_reinterpreted(held.dtype, dtype):
        content = f"what a kernel wrote through {held.writer}" if held.writer else held.dtype
        report_mismatch(
            f"An array of {dtype} is filled from memory that holds {content}.\n"
            f"The bytes are not converted. Make the array with dtype={_spelled(held.dtype)}."
        )


@locked
def memcpy_dtod(dest: Any, src: Any, size: int) -> None:
    transfers.copy(on_device(dest, size), on_device(src, size), "memcpy_dtod")
    held = label_at(address_of(src))
    label(address_of(dest), size, held.dtype if held else None, held.writer if held else "")


@in_its_stream
def memcpy_dtod_async(dest: Any, src: Any, size: int, stream: object = None) -> None:
    memcpy_dtod(dest, src, size)


def to_device(bf_obj: Any) -> DeviceAllocation:
    warn_of_masked(bf_obj)
    is_array = isinstance(bf_obj, np.ndarray | np.generic)
    data = np.ascontiguousarray(bf_obj) if is_array else memoryview(bf_obj).tobytes()
    allocation = mem_alloc(host_bytes(data).size)
    memcpy_htod(allocation, data)
    return allocation


def from_device(devptr: Any, shape: Any, dtype: Any, order: Any = "C") -> np.ndarray:
    memcpy_dtoh(result := np.empty(shape, dtype, order), devptr)
    return result


def from_device_like(devptr: Any, other_ary: np.ndarray) -> np.ndarray:
    memcpy_dtoh(result := np.empty_like(other_ary), devptr)
    return result


def _memsets(bits: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Each serves as its own `_async` form."""
    unit = bits // 8

    @locked
    @in_its_stream
    def rows(dest: Any, pitch: int, data: int, width: int, height: int, stream: Any = None) -> None:
        if address_of(dest) % unit:
            raise LogicError(f"memset_d{bits} needs an address that is a multiple of {unit}.")
        value = np.array([data], f"u{unit}").view(np.uint8)
        transfers.fill(_box(address_of(dest), (height, width, unit), (pitch, unit, 1)), value)
        label(address_of(dest), pitch * height, None)

    def flat(dest: Any, data: int, size: int, stream: Any = None) -> None:
        rows(dest, size * unit, data, size, 1, stream)

    return flat, rows


memset_d8, memset_d2d8 = memset_d8_async, memset_d2d8_async = _memsets(8)
memset_d16, memset_d2d16 = memset_d16_async, memset_d2d16_async = _memsets(16)
memset_d32, memset_d2d32 = memset_d32_async, memset_d2d32_async = _memsets(32)


class Memcpy3D:
    """A copy of `depth` planes of `height` rows, with a pitch on either side."""

    src_x_in_bytes = src_y = src_z = src_pitch = src_height = 0
    dst_x_in_bytes = dst_y = dst_z = dst_pitch = dst_height = 0
    width_in_bytes = height = 0
    depth = 1

    def __init__(self) -> None:
        self._places: dict[str, int | np.ndarray] = {}

    def set_src_host(self, host: Any) -> None:
        self._places["src"] = host_bytes(host)

    def set_dst_host(self, host: Any) -> None:
        self._places["dst"] = host_bytes(host)

    def set_src_device(self, pointer: Any) -> None:
        self._places["src"] = address_of(pointer)

    def set_dst_device(self, pointer: Any) -> None:
        self._places["dst"] = address_of(pointer)

    @locked
    def __call__(self, stream: object = None, *, aligned: bool = True) -> None:
        """It is asynchronous if it is given a stream. PyCUDA takes `aligned` in that place too."""
        self._copy(None if isinstance(stream, bool) else stream)

    @in_its_stream
    def _copy(self, stream: object) -> None:
        transfers.copy(self._side("dst"), self._side("src"), type(self).__name__, bool(stream))
        if isinstance(address := self._places["dst"], int):
            label(address, self.dst_pitch * self.height * self.depth or self.width_in_bytes, None)

    def __getattr__(self, name: str) -> Any:
        refuse(type(self).__name__, name)

    def _side(self, side: str) -> Side:
        if side not in self._places:
            raise LogicError(f"Call set_{side}_host or set_{side}_device before the copy.")
        names = ("x_in_bytes", "y", "z", "pitch", "height")
        x, y, z, pitch, rows = (getattr(self, f"{side}_{name}") for name in names)
        pitch, rows = pitch or self.width_in_bytes, rows or self.height
        place, start = self._places[side], (z * rows + y) * pitch + x
        return _box(
            place + start if isinstance(place, int) else place[start:],
            (self.depth, self.height, self.width_in_bytes),
            (rows * pitch, pitch, 1),
        )


class Memcpy2D(Memcpy3D):
    pass


def _box(place: int | np.ndarray, shape: tuple[int, ...], strides: tuple[int, ...]) -> Side:
    """Bytes with gaps between their rows, at a device address or in the host's memory."""
    last = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    size = last + 1 if all(shape) else 0
    memory = device_bytes(place, size) if isinstance(place, int) else place
    if memory.size < size or min(strides) < 0:
        raise LogicError(
            f"Invalid argument: the copy spans {size} of the host's {memory.size} bytes."
        )
    return Side(as_strided(memory, shape, strides), place if isinstance(place, int) else None)


def _compare_with_variable(address: int, host: Any) -> None:
    variable, dtype = variable_at(address), getattr(host, "dtype", None)
    if variable and dtype is not None and dtype.itemsize > 1:
        name, type_ = variable
        if is_reinterpreted(dtype, type_.dtype.base):
            report_mismatch(
                f"{name} is {type_.name}, but the host's side of the copy is {dtype}.\n"
                f"The bytes are not converted. Make it with dtype={_spelled(type_.dtype.base)}."
            )


def _spelled(dtype: np.dtype) -> str:
    return str(dtype) if dtype.names else f"np.{dtype.base.name}"
