"""Packs a call's arguments as PyCUDA does: by their own types, without a look at the kernel."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.arrays.array import Array
from gpulab.compat.copies import (
    host_bytes,
    memcpy_dtoh,
    memcpy_dtoh_async,
    memcpy_htod,
    memcpy_htod_async,
)
from gpulab.compat.errors import PackError
from gpulab.compat.host import ManagedAllocation
from gpulab.compat.memory import DeviceAllocation, address_of, mem_alloc_like
from gpulab.core.values import describe


class ArgumentHandler:
    """A NumPy array that is copied for one launch."""

    def __init__(self, ary: Any) -> None:
        self.array = ary
        self.dev_alloc: DeviceAllocation | None = None

    def get_device_alloc(self) -> DeviceAllocation:
        if not hasattr(self.array, "nbytes"):
            kinds = type(self).__name__, type(self.array).__name__
            raise TypeError("{} takes a NumPy array, not a {}.".format(*kinds))
        self.dev_alloc = self.dev_alloc or mem_alloc_like(self.array)
        return self.dev_alloc

    def pre_call(self, stream: object) -> None:
        pass

    def post_call(self, stream: object) -> None:
        pass


class In(ArgumentHandler):
    def pre_call(self, stream: object) -> None:
        if stream is None:
            memcpy_htod(self.get_device_alloc(), self.array)
        else:
            memcpy_htod_async(self.get_device_alloc(), self.array, stream)


class Out(ArgumentHandler):
    def post_call(self, stream: object) -> None:
        if stream is None:
            memcpy_dtoh(self.array, self.get_device_alloc())
        else:
            memcpy_dtoh_async(self.array, self.get_device_alloc(), stream)


class InOut(In, Out):
    pass


@dataclass(frozen=True)
class Argument:
    value: np.ndarray  # its bytes, and their type
    alignment: int
    is_pointer: bool = False
    points_to: np.dtype | None = None


def by_own_type(position: int, value: Any) -> Argument:
    if isinstance(value, np.number):
        return Argument(np.asarray(value), value.dtype.alignment)
    if isinstance(value, ArgumentHandler):
        return pointer(value.get_device_alloc(), getattr(value.array, "dtype", None))
    if isinstance(value, np.ndarray) and isinstance(value.base, ManagedAllocation):
        return pointer(value.base, value.dtype)
    if isinstance(value, np.ndarray | np.void):
        return Argument(np.asarray(value), 1)  # PyCUDA does not align these
    if isinstance(value, DeviceAllocation):
        return pointer(value)
    if isinstance(value, Array) and value.device.emulated:
        return pointer(value.ptr, value.dtype)
    if interface := getattr(value, "__cuda_array_interface__", None):
        dtype = getattr(value, "dtype", None)
        return pointer(interface["data"][0], dtype if isinstance(dtype, np.dtype) else None)
    if hasattr(value, "gpudata"):
        return pointer(value.gpudata or 0)
    raise TypeError(
        f"invalid type on parameter #{position} (0-based): {type(value).__name__}. PyCUDA needs to "
        "know its size: use np.int32(n), np.float32(x), or np.uintp(address) for a pointer."
    )


def pointer(address: Any, target: np.dtype | None = None) -> Argument:
    return Argument(np.array(address_of(address), np.uint64), 8, True, target)


def format_of(arg_types: Iterable[Any]) -> str:
    """The codes of the `struct` module for what `prepare` takes. All that is no number is "P"."""
    codes = []
    for each in arg_types:
        if isinstance(each, np.dtype) or (isinstance(each, type) and issubclass(each, np.number)):
            dtype = np.dtype(each)
            codes.append(f"{dtype.itemsize}s" if dtype.kind == "V" else dtype.char)
        else:
            codes.append(each if isinstance(each, str) else "P")
    return "".join(codes)


def by_format(format_: str, values: Sequence[Any]) -> list[Argument]:
    codes = [
        each
        for count, code in re.findall(r"(\d*)([^\s\d@])", format_)
        for each in ([count + code] if code == "s" else [code] * int(count or 1))
    ]
    if len(codes) != len(values):
        raise PackError(
            f"prepare({format_!r}) asks for {len(codes)} arguments, but got {len(values)}."
        )
    pairs = enumerate(zip(codes, values, strict=True))
    return [by_code(code, value, f"Argument #{n} (0-based)") for n, (code, value) in pairs]


def by_code(code: str, value: Any, name: str) -> Argument:
    """Converts a value to the type that a code of the `struct` module names."""
    if code == "P":
        return pointer(value)
    if code[-1] in "sc":
        size = int(code[:-1] or 1)
        return Argument(np.array(host_bytes(value).tobytes(), f"V{size}"), 1)
    dtype = np.dtype(code)
    convert: Any = {"f": float, "c": complex, "b": bool}.get(dtype.kind, operator.index)
    try:
        with np.errstate(over="ignore"):
            return Argument(np.array(convert(value), dtype), dtype.alignment)
    except (TypeError, OverflowError):
        raise PackError(f"{name} must be {dtype}, and cannot be {describe(value)}.") from None


def pack(arguments: Sequence[Argument]) -> tuple[bytes, list[int]]:
    """The bytes, and where in them each argument starts."""
    packed, offsets = b"", []
    for each in arguments:
        packed += bytes(-len(packed) % each.alignment)
        offsets.append(len(packed))
        packed += host_bytes(each.value).tobytes()
    return packed, offsets
