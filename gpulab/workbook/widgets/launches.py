"""The launch explorer: sliders for block and grid."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets

from gpulab.analysis.trace import MAX_ACCESSES, MAX_THREADS
from gpulab.core.kernel import Kernel
from gpulab.core.launch import Dimensions, _whole
from gpulab.core.tuning import _pointers
from gpulab.errors import ArgumentError, LaunchError
from gpulab.workbook.widgets.coverage import Coverage
from gpulab.workbook.widgets.panel import Panel, slider
from gpulab.workbook.widgets.recording import Recording
from gpulab.workbook.widgets.scene import Note, Scene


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
    return LaunchExplorer(kernel, arguments, {"block": block, "grid": grid}, shared, array)


class LaunchExplorer(Panel):
    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[Any],
        sizes: dict[str, Any],
        shared: int | Callable[[int], int],
        array: str | None,
    ) -> None:
        super().__init__("Launch explorer", kernel)
        self._arguments, self._shared, self._wanted = arguments, shared, array
        self._sliders = {name: _sliders(name, value) for name, value in sizes.items()}
        for each in (*self._sliders["block"], *self._sliders["grid"]):
            self._controls[each.description.replace(".", "_")] = each
        self._controls["array"] = ipywidgets.Dropdown(
            description="array", layout={"display": "none"}
        )
        program = kernel.program
        names = [*_pointers(kernel.signature.parameters), *program.variables]
        if array is not None and array not in names:
            raise ArgumentError(f"{kernel.name} has no array {array}, only {', '.join(names)}.")
        self._start()

    def _compose(self) -> Scene:
        block, grid = (tuple(each.value for each in axes) for axes in self._sliders.values())
        shared = self._shared(math.prod(block)) if callable(self._shared) else self._shared
        try:
            _keeps_memory_alive, context = self._kernel.launch_context(
                self._arguments, grid, block, shared
            )
        except LaunchError as error:
            return Scene([Note.of_problem(f"Illegal: {error}")])
        threads = math.prod(grid) * math.prod(block)
        if threads > MAX_THREADS:
            text = f"This launch has {threads:,} threads. Up to {MAX_THREADS:,} can be drawn."
            return Scene([Note(text, "warning")])
        recording = Recording(context, self._arguments, None)
        if recording.is_truncated:
            text = f"Up to {MAX_ACCESSES:,} accesses can be drawn. Use less data."
            return Scene([Note(text, "warning")])
        return Coverage(recording, self._choose_array(recording)).scene()

    def _choose_array(self, recording: Recording) -> str | None:
        menu, accesses = self._controls["array"], recording.accesses
        names = [name for name, each in recording.arrays.items() if each.space == "global"]
        written = set(accesses["array"][accesses["kind"] != "read"])
        if menu.value is not None:
            self._wanted = menu.value
        elif not (self._wanted or recording.fault):
            self._wanted = min(names, key=lambda name: name not in written, default=None)
        # A launch that stops early may not reach the chosen array, which stays chosen all the same.
        menu.options = list(dict.fromkeys([*menu.options, *names]))
        menu.value = self._wanted if self._wanted in menu.options else None
        menu.layout.display = "none" if set(menu.options) <= {menu.value} else None
        return self._wanted if self._wanted in names else None


def _sliders(name: str, value: Any) -> list[Any]:
    several = isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0
    sizes = [_whole(name, each) for each in (value if several else [value])]
    if not 1 <= len(sizes) <= 3:
        raise ArgumentError(f"{name} needs one to three sizes, not {len(sizes)}.")
    is_flat = len(sizes) == 1
    usual = {"block": 256 if is_flat else 64, "grid": 32 if is_flat else 16}[name]
    return [
        slider(name if is_flat else f"{name}.{axis}", size, min(1, size), max(usual, 2 * size))
        for axis, size in zip("xyz", sizes, strict=False)
    ]
