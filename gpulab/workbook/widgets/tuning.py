"""The tuner: a slider for each name in a space, with a verdict, and a heat map of the trials."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ipywidgets
import numpy as np
from numpy.typing import ArrayLike

from gpulab.core.kernel import Kernel
from gpulab.core.sweep import Sweep
from gpulab.errors import ArgumentError
from gpulab.workbook.widgets.heat_map import HeatMap
from gpulab.workbook.widgets.panel import Panel, reason
from gpulab.workbook.widgets.scene import Note, Scene
from gpulab.workbook.widgets.trials import Trials


def tuner(
    kernel: Kernel,
    args: Sequence[Any],
    space: Mapping[str, Iterable[Any]],
    launch: Callable[..., Mapping[str, Any]] | None,
    expected: ArrayLike | Mapping[str | int, ArrayLike],
    *,
    rtol: float = 1e-4,
    atol: float = 1e-6,
    gpu: str | None = None,
    start: Mapping[str, Any] | None = None,
    sweep: bool = False,
    check: bool = True,
) -> "Tuner":
    """Sliders for the names in `space`, with a verdict, a time or estimate, and the occupancy.

    It takes the arguments of `gl.tune`. `start` has the sliders' first values. `sweep` tries every
    setting at once. With `check`, each setting goes through the emulator's checker before it runs.
    """
    widget = Tuner(kernel)
    options = {"rtol": rtol, "atol": atol, "gpu": gpu}
    widget._fill(Trials(kernel, args, space, launch, expected, options, check), start or {})
    if sweep:
        widget.sweep()
    return widget


class Tuner(Panel):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__("Tuner", kernel)
        self._button = ipywidgets.Button(description="Sweep all", tooltip="Try every setting")
        self._button.on_click(lambda _: self._sweep_on_click())

    def sweep(self) -> Sweep:
        """Tries the settings that are left, and ranks all of them as `gl.tune` does."""
        count, outcomes = len(self._trials.configs), self._trials.outcomes
        try:
            with self._held():
                for number in range(count):
                    if number not in outcomes:
                        self._drawing.busy = f"Trying {len(outcomes) + 1} of {count}…"
                        self._trials.outcome(number)
                        self._show(self._compose())
        finally:
            self._drawing.busy = ""
        trials = [
            dataclasses.replace(each, reason=each.reason.partition("\n")[0])
            for each in (outcomes[number].trial for number in range(count))
        ]
        return Sweep(self._kernel.name, trials, self._trials.gpu.name, self._is_estimated)

    @property
    def _is_estimated(self) -> bool:
        return self._backend.device.emulated

    def _fill(self, trials: Trials, start: Mapping[str, Any]) -> None:
        self._trials = trials
        self._choices = {
            name: {str(config[name]): config[name] for config in trials.configs}
            for name in trials.configs[0]
        }
        if math.prod(map(len, self._choices.values())) != len(trials.configs):
            raise ArgumentError("A list in space has the same value twice.")
        for name, values in self._choices.items():
            self._controls[name] = ipywidgets.SelectionSlider(
                options=list(values.items()),
                description=name,
                continuous_update=False,
                disabled=len(values) == 1,
            )
        self._move(start)
        self._start(self._button)

    def _compose(self) -> Scene:
        number = 0
        for control in self._controls.values():
            number = number * len(control.options) + control.index
        self._trials.outcome(number)
        choices = {name: list(values) for name, values in self._choices.items()}
        return HeatMap(self._trials, choices, self._is_estimated).scene(number, self._go_to)

    def _go_to(self, number: int) -> None:
        sizes = [len(values) for values in self._choices.values()]
        with self._held():
            for control, index in zip(
                self._controls.values(), np.unravel_index(number, sizes), strict=True
            ):
                control.index = int(index)
        self._refresh()

    def _sweep_on_click(self) -> None:
        try:
            self.sweep()
        except KeyboardInterrupt:
            pass  # the settings that were tried stay on the map
        except Exception as error:
            self._show(Scene([Note.of_problem(reason(error))]))
