"""Tries one setting of a tuner: first the checker, then `gl.tune`, then the occupancy."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpulab.analysis import hardware, occupancy
from gpulab.analysis.check import check
from gpulab.analysis.context import LaunchContext
from gpulab.analysis.report import Problem
from gpulab.arrays.array import Array
from gpulab.backends.emulator.events import Observer
from gpulab.core import tuning
from gpulab.core.buffer import view_of
from gpulab.core.device import current_backend, device
from gpulab.core.kernel import Kernel
from gpulab.core.sweep import Trial
from gpulab.errors import ArgumentError, CompileError, KernelFault, LaunchError
from gpulab.workbook.widgets.panel import reason

_CHECK_ALL_UP_TO = 2**16  # threads


@dataclass
class Outcome:
    trial: Trial
    failure: str = ""  # in a word: illegal, wrong, race, ...
    occupancy: "occupancy.Occupancy | None" = None
    checked: str = ""  # what the checker covered, if it ran

    def fail(self, failure: str, message: str) -> "Outcome":
        self.failure, self.trial.reason = failure, message
        return self


class Trials:
    """Keeps its own copy of the arguments and launches, since later cells change variables."""

    def __init__(
        self,
        kernel: Kernel,
        args: Sequence[Any],
        space: Mapping[str, Iterable[Any]],
        launch: Callable[..., Mapping[str, Any]] | None,
        expected: Any,
        options: dict[str, Any],
        checks: bool,
    ) -> None:
        if options["gpu"] is not None and not device().emulated:
            raise ArgumentError('gpu= asks for an estimate: use `with gl.use("emulator"):`.')
        self.gpu = hardware.choose(options["gpu"], current_backend().hardware)
        self.configs = tuning._configurations(kernel, space)
        self.outcomes: dict[int, Outcome] = {}
        self._kernel, self._options, self._checks = kernel, options, checks
        self._expected: Any = copy.deepcopy(tuning._outputs(kernel, expected))
        copies = {id(each): _snapshot(each) for each in args}  # an array passed twice stays one
        self._args = [copies[id(each)] for each in args]
        self._launches = [_launch_or_error(launch, config) for config in self.configs]
        if all(isinstance(each, Exception) for each in self._launches):
            raise self._launches[0]  # type: ignore[misc]
        self._variants: dict[str, Kernel] = {}

    def outcome(self, number: int) -> Outcome:
        if number not in self.outcomes:
            self.outcomes[number] = self._try(self.configs[number], self._launches[number])
        return self.outcomes[number]

    def _try(self, config: dict[str, Any], launch: dict[str, Any] | Exception) -> Outcome:
        if isinstance(launch, Exception):
            return Outcome(Trial(config, {})).fail("illegal", reason(launch))
        outcome = Outcome(Trial(config, launch))
        try:
            kernel = outcome.trial.kernel = self._variant(config)
            shape = {"shared": 0, **launch}
            outcome.occupancy = self._occupancy(kernel, shape)
            if self._checks:
                outcome.checked, problems = self._check(kernel, shape)
                if problems:
                    failure = "race" if problems[0].kind == "race" else "fault"
                    return outcome.fail(failure, problems[0].message)
            space = {name: [value] for name, value in launch.items()}
            sweep = tuning.tune(
                kernel, self._args, space, None, self._expected, progress=False, **self._options
            )
        except (CompileError, LaunchError) as error:
            return outcome.fail("illegal", str(error))
        except KernelFault as fault:
            return outcome.fail("fault", str(fault))
        if sweep.ranked:
            outcome.trial.seconds = sweep.best.seconds
            return outcome
        why = sweep.skipped[0].reason
        words = {"wrong": "wrong", "line": "fault"}
        return outcome.fail(words.get(why.split()[0], "illegal"), why)

    def _variant(self, config: dict[str, Any]) -> Kernel:
        defines = {name: value for name, value in config.items() if name.isupper()}
        if repr(defines) not in self._variants:
            self._variants[repr(defines)] = self._kernel.with_defines(defines)
        return self._variants[repr(defines)]

    def _occupancy(self, kernel: Kernel, launch: dict[str, Any]) -> occupancy.Occupancy:
        if device().emulated:
            return occupancy.of_launch(
                kernel.launch_context(self._args, **launch)[1], self.gpu, None
            )
        kernel.prepare(self._args, **launch)  # which refuses an illegal launch
        program = kernel.program
        uses = program.resources(kernel.signature)
        threads, shared = int(np.prod(launch["block"])), uses.static_shared + launch["shared"]
        return occupancy.occupancy(self.gpu, threads, shared, uses.registers or 1, "NVRTC")

    def _check(self, kernel: Kernel, launch: dict[str, Any]) -> tuple[str, Sequence[Problem]]:
        """What was checked, and what was found there.

        A race may give the right result, and on a GPU a bad access would force a restart.
        """
        try:
            bound, context = kernel.launch_context(self._args, **launch)
            covered = "this launch"
            is_large = math.prod([*context.shape.grid, *context.shape.block]) > _CHECK_ALL_UP_TO
            if is_large and not context.program.may_wait_for_other_blocks(context.kernel):
                context, covered = _Corners(**vars(context)), "the grid's corner blocks"
            filled = [each.address for each in bound.buffers if each.is_filled]
            return covered, check(context, filled, None).problems
        except CompileError:
            return "", ()  # only a GPU runs this kernel


class _Corners(LaunchContext):
    """Runs the first two and the last two blocks of each axis, where guards go wrong."""

    def run(
        self, observer: Observer, blocks: Sequence[int] | None = None, budget: float | None = None
    ) -> None:
        width, height, _ = self.shape.grid
        ends = ({each % size for each in (0, 1, -2, -1)} for size in self.shape.grid)
        corners = sorted((z * height + y) * width + x for x, y, z in itertools.product(*ends))
        super().run(observer, corners, budget)


def _snapshot(value: Any) -> Any:
    """On the host, since a widget lives as long as the notebook, and device memory is scarce."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, Array) and (view := view_of(value)) and view.is_packed:
        return value.get()
    return value


def _launch_or_error(
    launch: Callable[..., Mapping[str, Any]] | None, config: dict[str, Any]
) -> dict[str, Any] | Exception:
    try:
        return tuning._launch_for(launch, config)
    except Exception as error:  # the user's own function may refuse a setting in any way
        return error
