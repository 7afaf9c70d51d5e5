"""A trace for drawing: it knows the arrays' shapes, and keeps what came before a fault."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpulab.analysis.context import LaunchContext
from gpulab.analysis.trace import Recorder, Step
from gpulab.backends.compiler.types import element_layout
from gpulab.backends.interface import Dim3
from gpulab.errors import KernelFault, LaunchError
from gpulab.workbook.widgets.arrays import KernelArray, array_arguments
from gpulab.workbook.widgets.scene import Note, counted

HANG_SECONDS = 3  # someone is waiting at a slider


class Recording:
    def __init__(
        self, context: LaunchContext, values: Sequence[Any], blocks: Sequence[int] | None
    ) -> None:
        self.shape = context.shape
        self.fault: KernelFault | None = None
        self.is_truncated = False
        recorder = Recorder()
        try:
            context.run(recorder, blocks, HANG_SECONDS)
        except KernelFault as fault:
            self.fault = fault.with_traceback(None)  # whose frames hold the launch's memory
        except LaunchError:  # the trace is full
            self.is_truncated = True

        self._arguments = [
            (int.from_bytes(context.arguments[offset : offset + 8], "little"), array)
            for offset, array in array_arguments(context.kernel, values).items()
        ]
        self._variables: dict[str | int, KernelArray] = {}
        self.arrays: dict[str, KernelArray] = {}  # those that are touched
        for step in recorder.steps:
            array = self._argument_of(step) or self._variable_of(step)
            step.accesses["array"], self.arrays[array.name] = array.name, array
        self.untouched = {a.name: a for _, a in self._arguments if a.name not in self.arrays}
        self.locations = [step.location for step in recorder.steps]
        self.accesses = recorder.accesses()

    def elements(self, accesses: np.ndarray, array: KernelArray) -> tuple[np.ndarray, np.ndarray]:
        """Each element of `array` that is touched, and by which access. A float4 touches four."""
        accesses = accesses[accesses["array"] == array.name]
        first = array.element_at(accesses["offset"])
        counts = array.element_at(accesses["offset"] + accesses["size"] - 1) - first + 1
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        elements = np.repeat(first, counts) + within
        is_inside = (elements >= 0) & (elements < array.size)
        return elements[is_inside], np.repeat(accesses, counts)[is_inside]

    def overruns(self) -> list[Note]:
        """A kernel may leave a slice without a fault, as long as it stays in the allocation."""
        notes = []
        for array in self.arrays.values():
            elements = array.element_at(self.accesses["offset"])
            is_outside = (elements < 0) | (elements >= array.size)
            outside = elements[is_outside][self.accesses["array"][is_outside] == array.name]
            if len(outside):
                text = f"{counted(len(outside), 'access')} outside the slice {array.name}, "
                text += f"in the rest of its array. The first is {array.name}[{outside[0]}]."
                notes.append(Note(text, "warning"))
        return notes

    def thread_name(self, thread: int) -> str:
        return self.shape.thread_name(_position(thread, self.shape.block))

    def block_name(self, block: int) -> str:
        return self.shape.block_name(_position(block, self.shape.grid))

    def _argument_of(self, step: Step) -> KernelArray | None:
        """Several arguments may be slices of one allocation. This is the one that fits best."""
        candidates = [
            replace(array, start=address - int(step.region))
            for address, array in self._arguments
            if 0 <= address - int(step.region) < step.region.size
        ]
        if len(candidates) < 2:
            return next(iter(candidates), None)
        is_read = "read" in step.accesses["kind"][:1]

        def misfit(array: KernelArray) -> tuple[bool, int, bool]:
            elements = array.element_at(step.accesses["offset"])
            distance = np.abs(elements - elements.clip(0, array.size - 1)).sum()
            return array.is_const and not is_read, distance, not array.is_const

        return min(candidates, key=misfit)

    def _variable_of(self, step: Step) -> KernelArray:
        """Two functions may each have a `tile`. The second is then `tile'`."""
        key = step.region.symbol or step.region.number
        if key not in self._variables:
            name, space = step.accesses[["array", "space"]][0]
            while name in self.arrays or any(name == each.name for _, each in self._arguments):
                name += "'"
            itemsize, inner = element_layout(step.variable.type) if step.variable else (1, [])
            shape = (-(-step.region.size // itemsize // math.prod(inner)), *inner)
            self._variables[key] = KernelArray(name, space, shape, itemsize)
        return self._variables[key]


def _position(number: int, sizes: Dim3) -> Dim3:
    z, y, x = map(int, np.unravel_index(number, sizes[::-1]))
    return x, y, z
