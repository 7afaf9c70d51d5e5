"""Remembers what type was put where in device memory, to notice when it is used as another."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from gpulab.backends.compiler.types import CType
from gpulab.backends.emulator.events import Region
from gpulab.compat.memory import region_at
from gpulab.core.values import scalars_in


@dataclass(frozen=True)
class Label:
    dtype: np.dtype
    size: int
    writer: str = ""  # the parameter through which a kernel may have written. Else the host did.


_labels: WeakKeyDictionary[Region, dict[int, Label]] = WeakKeyDictionary()
_variables: WeakKeyDictionary[Region, tuple[str, CType]] = WeakKeyDictionary()


def declare(address: int, name: str, type_: CType) -> None:
    """Notes a `__constant__` or `__device__` variable, whose type no copy can change."""
    if region := region_at(address):
        _variables[region] = name, type_


def variable_at(address: int) -> tuple[str, CType] | None:
    """The variable, unless the address is inside a struct, where the type is some member's."""
    region = region_at(address)
    found = _variables.get(region) if region else None
    is_inside = region and found and found[1].dtype.base.names and address != int(region)
    return None if is_inside else found


def label(address: int, size: int, dtype: np.dtype | None, writer: str = "") -> None:
    """Notes that these bytes now hold `dtype`, or with None that they have no type."""
    if (region := region_at(address)) is None:
        return
    labels = _labels.setdefault(region, {})
    if size >= region.size:
        labels.clear()
    labels.pop(address, None)  # so that the newest comes last
    labels[address] = Label(np.dtype("V1") if dtype is None else dtype, size, writer)


def label_at(address: int) -> Label | None:
    region = region_at(address)
    labels = {} if region is None else _labels.get(region, {})
    for start, found in reversed(list(labels.items())):
        if start <= address < start + found.size:
            # A pointer to one member of a record says nothing about the record.
            return found if found.dtype.names is None or start == address else None
    return None


def is_reinterpreted(given: np.dtype, wanted: np.dtype) -> bool:
    """Whether an array of `given` holds other numbers than one of `wanted`, whatever their sign.

    float4 and float agree. So does anything with raw bytes, and an array of bytes with a struct.
    """
    both = (given, wanted)
    if any(each.names for each in both) and any(each.itemsize == 1 for each in both):
        return False
    layouts = [numbers_in(each) for each in both]
    if any(kind[0] in "VS" for layout in layouts for _, kind in layout):
        return False
    size = math.lcm(given.itemsize, wanted.itemsize)
    first, second = (
        {(start + at, kind) for start in range(0, size, each.itemsize) for at, kind in layout}
        for each, layout in zip(both, layouts, strict=True)
    )
    return not (first <= second or second <= first)  # one side may spell out its padding


def numbers_in(dtype: np.dtype) -> list[tuple[int, str]]:
    """The offset and kind of each number in a type. All integers of a size are of one kind."""
    return [(offset, _kind_of(part)) for offset, part in scalars_in(dtype)]


def _kind_of(number: np.dtype) -> str:
    kind = "i" if number.kind in "bu" else number.kind
    return f"{kind}{number.itemsize}{'' if number.isnative else ' swapped'}"
