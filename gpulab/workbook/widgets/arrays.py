"""The arrays of a launch as the kernel sees them, and how each is laid out in a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.backends.compiler.types import Field, Pointer
from gpulab.backends.interface import Signature
from gpulab.core.values import write_value
from gpulab.workbook.widgets.scene import MAX_CELLS, row_length, wrapped


@dataclass(frozen=True)
class KernelArray:
    name: str
    space: str  # global, shared or constant
    shape: tuple[int, ...]
    itemsize: int
    is_const: bool = False
    start: int = 0  # of a slice: how many bytes of its allocation come before it

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def element_at(self, offset: Any) -> Any:
        """The flat index at a byte of the allocation. It may lie outside a slice."""
        return (offset - self.start) // self.itemsize

    def element_name(self, index: int) -> str:
        return self.name + "".join(f"[{each}]" for each in np.unravel_index(index, self.shape))

    def layout(self, focus: int = 0) -> tuple[str, np.ndarray, list[str], list[str]]:
        """A title, the elements in rows, and the rows' and columns' labels.

        Of a large array, it is the part around the element `focus`.
        """
        title = f"{self.name}[{']['.join(map(str, self.shape))}], {self.space}"
        title += " (a part)" * (self.size > MAX_CELLS)
        rows, columns = self.size // self.shape[-1], self.shape[-1]
        if len(self.shape) == 1 or (max(rows, columns) > 128 and self.size <= MAX_CELLS):
            items = wrapped(self.size, min(row_length(self.size), self.size), focus)
            return title, items, [str(each) for each in items[:, 0]], []
        down, across = np.arange(rows), np.arange(columns)
        if self.size > MAX_CELLS:
            top, left = focus // columns // 32 * 32, focus % columns // 64 * 64
            down, across = down[top : top + 32], across[left : left + 64]
        return title, down[:, None] * columns + across, list(map(str, down)), list(map(str, across))


def array_arguments(kernel: Signature, values: Sequence[Any]) -> dict[int, KernelArray]:
    """The arrays that are passed, also inside structs, by their pointer's offset in the arguments.

    A pointer has no shape, but the array that was passed for it has.
    """
    arrays = {}

    def add(field: Field, pointer: Pointer, value: Any) -> None:
        if value is None:
            return
        if isinstance(getattr(value, "dtype", None), np.dtype):
            shape, dtype = value.shape, value.dtype
        else:
            interface = value.__cuda_array_interface__
            shape, dtype = interface["shape"], np.dtype(interface["typestr"])
        if math.prod(shape):
            shape = tuple(shape) or (1,)
            arrays[field.offset] = KernelArray(
                field.name, "global", shape, dtype.itemsize, pointer.const
            )

    for parameter, value in zip(kernel.parameters, values, strict=True):
        write_value(parameter, value, bytearray(kernel.size), add)
    return arrays
