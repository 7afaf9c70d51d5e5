"""A trace for drawing: it knows the arrays' shapes, and keeps what came before a fault."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.analysis.context import LaunchContext
from gpulab.analysis.trace import _RECORD, _SPACES, _Recorder
from gpulab.backends.compiler.source import Location
from gpulab.backends.compiler.types import element_layout
from gpulab.backends.emulator.events import Access, Batch, Region
from gpulab.backends.interface import Dim3
from gpulab.errors import KernelFault, LaunchError
from gpulab.workbook.widgets.scene import wrapped

HANG_SECONDS = 3  # someone is waiting at a slider
_MOST_CELLS = 128 * 128


@dataclass(frozen=True)
class Memory:
    """An array that a kernel touched."""

    name: str
    space: str
    shape: tuple[int, ...]
    element: int  # its size in bytes

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def spell(self, index: int) -> str:
        return self.name + "".join(f"[{each}]" for each in np.unravel_index(index, self.shape))

    def layout(self, first: int = 0) -> tuple[str, np.ndarray, list[str], list[str]]:
        """A title, the elements in rows, and the rows' and columns' labels.

        Of a large array, it is the part where the element `first` is.
        """
        title = f"{self.name}[{']['.join(map(str, self.shape))}], {self.space}"
        columns = self.shape[-1]
        rows = self.size // columns
        is_matrix = len(self.shape) > 1 and (max(rows, columns) <= 128 or self.size > _MOST_CELLS)
        if not is_matrix:
            columns = 32 if self.size <= 512 else 64 if self.size <= 2048 else 128
            columns = min(columns, self.size)
        if self.size <= _MOST_CELLS:
            items = wrapped(self.size, columns)
        else:
            top, left = first // columns // 32 * 32, first % columns // 64 * 64
            across = np.arange(left, min(left + 64 if is_matrix else columns, columns))
            down = np.arange(top, min(top + 32, -(-self.size // columns)))
            items = down[:, None] * columns + (across if is_matrix else np.arange(columns))
            items[items >= self.size] = -1
            title += " (a part)"
        starts = items[:, 0] // columns if is_matrix else items[:, 0]
        heads = items[0] % columns if is_matrix else []
        return title, items, [str(each) for each in starts], [str(each) for each in heads]


class Recording(_Recorder):
    def __init__(
        self, context: LaunchContext, values: Sequence[Any], blocks: Sequence[int] | None
    ) -> None:
        super().__init__()
        self.shape = context.shape
        self.arrays: dict[str, Memory] = {}
        self.places: list[Location | None] = []  # of each step
        self.fault: KernelFault | None = None
        self.is_cut_short = False
        self._names: dict[str | int, str] = {}
        self._values = {
            each.name: value for each, value in zip(context.kernel.parameters, values, strict=True)
        }
        try:
            context.run(self, blocks, HANG_SECONDS)
        except KernelFault as fault:
            self.fault = fault
        except LaunchError:  # the trace is full
            self.is_cut_short = True
        self.accesses = np.concatenate([np.zeros(0, _RECORD), *self.steps])

    def access(self, access: Access) -> None:
        for target in access.targets:
            super().access(access._replace(targets=[target]))
            if len(self.steps) > len(self.places):
                self.places.append(access.site.location)
                self.steps[-1]["array"] = self._name(self._batch, target.region)

    def elements(self, accesses: np.ndarray, array: Memory) -> tuple[np.ndarray, np.ndarray]:
        """Each element of `array` that is touched, and by which access. A float4 touches four."""
        accesses = accesses[accesses["array"] == array.name]
        first = accesses["offset"] // array.element
        counts = (accesses["offset"] + accesses["size"] - 1) // array.element - first + 1
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        return np.repeat(first, counts) + within, np.repeat(accesses, counts)

    def thread_name(self, thread: int) -> str:
        return self.shape.thread_name(_position(thread, self.shape.block))

    def block_name(self, block: int) -> str:
        return self.shape.block_name(_position(block, self.shape.grid))

    def _name(self, batch: Batch, region: Region) -> str:
        """Two functions may each have a `tile`. The second is then `tile'`."""
        key = region.symbol or region.number
        if key not in self._names:
            name = batch.region_name(region)
            while name in self.arrays:
                name += "'"
            self._names[key], self.arrays[name] = name, self._describe(batch, region, name)
        return self._names[key]

    def _describe(self, batch: Batch, region: Region, name: str) -> Memory:
        variable = batch.variable(region)
        element, inner = element_layout(variable.type) if variable else (1, [])
        shape = (-(-region.size // element // math.prod(inner)), *inner)
        # A pointer has no shape, but the array that was passed for it has.
        value = self._values.get(name) if region.space == "global" else None
        if value is not None and getattr(value, "nbytes", 0) == region.size and value.shape:
            shape, element = tuple(value.shape), region.size // math.prod(value.shape)
        return Memory(name, _SPACES[region.space], shape, element)


def _position(number: int, sizes: Dim3) -> Dim3:
    z, y, x = map(int, np.unravel_index(number, sizes[::-1]))
    return x, y, z
