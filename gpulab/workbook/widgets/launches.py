"""The launch explorer: sliders for block and grid."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

from gpulab.analysis.trace import MAX_ACCESSES
from gpulab.core.kernel import Kernel
from gpulab.core.launch import Dimensions, sizes_of
from gpulab.errors import ArgumentError, LaunchError
from gpulab.workbook.widgets.arrays import KernelArray, array_arguments
from gpulab.workbook.widgets.controls import Menu, SizeSlider
from gpulab.workbook.widgets.coverage import Coverage
from gpulab.workbook.widgets.panel import Panel
from gpulab.workbook.widgets.recording import Recording
from gpulab.workbook.widgets.scene import Note, Scene

_MAX_THREADS = 2**20


def explore_launch(
    kernel: Kernel,
    *arguments: Any,
    grid: Dimensions,
    block: Dimensions,
    shared: int | Callable[[int], int] = 0,
    array: str | None = None,
) -> Panel:
    """Shows which thread covers which element, the idle threads and the missed elements.

    It takes the arguments of a launch, and has a slider for each size in `grid` and `block`.
    `shared` may be a function of the number of threads in a block. `array` names the array to show
    first, by default the first that is written. It runs on the emulator and changes no array.
    """
    return LaunchExplorer(kernel, arguments, grid, block, shared, array)


class LaunchExplorer(Panel):
    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[Any],
        grid: Dimensions,
        block: Dimensions,
        shared: int | Callable[[int], int],
        array: str | None,
    ) -> None:
        super().__init__("Launch explorer", kernel)
        self._arguments, self._shared = arguments, shared
        self._block, self._grid = _sliders("block", block), _sliders("grid", grid)
        self._array = Menu("array", [])
        self._array.value = array
        self._controls = {each.label.replace(".", "_"): each for each in self._block + self._grid}
        self._controls["array"] = self._array

        _keeps_memory_alive, context = kernel.launch_context(arguments, 1, 1)
        passed = list(array_arguments(context.kernel, arguments).values())
        names = [*(each.name for each in passed), *context.program.variables]
        if array is not None and array not in names:
            raise ArgumentError(f"{kernel.name} has no array {array}, only {', '.join(names)}.")
        self._array.options = [each.name for each in passed]
        self._extent = _extent([each.shape for each in passed], arguments, len(self._grid))
        if len(self._block) == 1 and self._extent > 256 * self._grid[0].high:
            self._block[0].high = max(self._block[0].high, 1024)
        self._least_highs = [each.high for each in self._grid]
        self._start()

    def _fit_grid(self) -> None:
        """The grid's sliders reach a little past what covers the data with this block."""
        block = [max(1, each.value) for each in self._block]
        per_axis = [math.prod(block)] if len(self._grid) == 1 else [*block, 1, 1]
        for slider, least, threads in zip(self._grid, self._least_highs, per_axis, strict=False):
            slider.high = max(least, math.ceil(1.25 * self._extent / threads))

    def _compose(self) -> Scene:
        self._fit_grid()
        block, grid = (tuple(each.value for each in axes) for axes in (self._block, self._grid))
        shared = self._shared(math.prod(block)) if callable(self._shared) else self._shared
        self._array.is_hidden = len(self._array.options) < 2
        try:
            _keeps_memory_alive, context = self._kernel.launch_context(
                self._arguments, grid, block, shared
            )
        except LaunchError as error:
            return Scene([Note.of_problem(f"Illegal: {error}")])
        threads = math.prod(grid) * math.prod(block)
        if threads > _MAX_THREADS:
            text = f"This launch has {threads:,} threads. Up to {_MAX_THREADS:,} can be drawn."
            return Scene([Note(text, "warning")])
        recording = Recording(context, self._arguments, None)
        if recording.is_truncated:
            text = f"Up to {MAX_ACCESSES:,} accesses can be drawn. Use less data."
            return Scene([Note(text, "warning")])
        return Coverage(recording, self._choose_array(recording)).scene()

    def _choose_array(self, recording: Recording) -> KernelArray | None:
        """At first it is an array that is written, or could have been, or else one that is read."""
        menu, accesses = self._array, recording.accesses
        arrays = {name: a for name, a in recording.arrays.items() if a.space == "global"}
        arrays |= recording.untouched
        written = set(accesses["array"][accesses["kind"] != "read"])

        def rank(name: str) -> tuple[bool, bool, bool]:
            is_const, is_touched = arrays[name].is_const, name in recording.arrays
            return name not in written, is_const, is_touched != is_const

        if menu.value is None:
            menu.value = min(arrays, key=rank, default=None)
        # A launch that stops early may not reach the chosen array, which stays chosen all the same.
        menu.options = list(dict.fromkeys([*menu.options, *arrays]))
        menu.is_hidden = len(menu.options) < 2
        return arrays.get(menu.value)


def _extent(shapes: list[tuple[int, ...]], arguments: Sequence[Any], axes: int) -> int:
    """A guess at how many threads an axis of the grid needs, with one for each element."""
    size = max(map(math.prod, shapes), default=1)
    if axes == 1:
        return size
    lengths = [length for shape in shapes if len(shape) > 1 for length in shape]
    lengths += [int(each) for each in arguments if isinstance(each, numbers.Integral)]
    return max([math.isqrt(size), *(each for each in lengths if each < size)])


def _sliders(name: str, value: Any) -> list[SizeSlider]:
    sizes = sizes_of(name, value)
    is_flat = len(sizes) == 1
    usual = {"block": 256 if is_flat else 64, "grid": 32 if is_flat else 16}[name]
    return [
        SizeSlider(name if is_flat else f"{name}.{axis}", size, min(1, size), max(usual, 2 * size))
        for axis, size in zip("xyz", sizes, strict=False)
    ]
