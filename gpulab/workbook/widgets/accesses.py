"""The access viewer: controls to pick a block, a barrier phase, and a thread or a warp."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpulab.analysis.trace import MAX_ACCESSES, MAX_THREADS
from gpulab.backends.emulator.events import WARP
from gpulab.core.kernel import Kernel
from gpulab.core.launch import Dimensions
from gpulab.errors import ArgumentError
from gpulab.workbook.widgets.controls import Menu, Slider
from gpulab.workbook.widgets.footprint import Footprint, requests_of
from gpulab.workbook.widgets.panel import Panel
from gpulab.workbook.widgets.recording import HANG_SECONDS, Recording
from gpulab.workbook.widgets.requests import Request
from gpulab.workbook.widgets.scene import Note, Scene

_ALL = "all in this phase"
_MAX_IN_MENU = 500


def view_accesses(
    kernel: Kernel,
    *arguments: Any,
    grid: Dimensions,
    block: Dimensions,
    shared: int = 0,
    thread: int | None = None,
    warp: int | None = None,
    phase: int = 0,
    block_index: int = 0,
) -> Panel:
    """Shows what a thread, a warp or a block reads and writes, with sectors and banks.

    It takes the arguments of a launch. The others say what to show first, by default warp 0 of
    block 0 before its first barrier. It runs on the emulator and changes no array.
    """
    if thread is not None and warp is not None:
        raise ArgumentError("Give thread= or warp=, not both.")
    who = {"warp": warp or 0} if thread is None else {"thread": thread}
    launch = {"grid": grid, "block": block, "shared": shared}
    return AccessViewer(kernel, arguments, launch, {**who, "block_index": block_index}, phase)


class AccessViewer(Panel):
    def __init__(
        self,
        kernel: Kernel,
        arguments: Sequence[Any],
        launch: dict[str, Any],
        first: dict[str, Any],
        phase: int,
    ) -> None:
        super().__init__("Access viewer", kernel)
        self._arguments, self._launch = arguments, launch
        self._recorded: tuple[int, Recording] | None = None
        shape = kernel.launch_context(arguments, **launch)[1].shape
        threads, blocks = math.prod(shape.block), math.prod(shape.grid)
        self._problems: list[Note] = []
        if threads * blocks <= MAX_THREADS:
            report = kernel.check(*arguments, **launch, budget=HANG_SECONDS)
            self._problems = [Note.of_problem(each.message) for each in report.problems[:2]]
        self._thread = Slider("thread", 0, 0, threads - 1)
        self._warp = Slider("warp", 0, 0, (threads - 1) // WARP)
        self._block = Slider("block", 0, 0, blocks - 1)
        if not isinstance(phase, int | np.integer) or phase < 0:
            raise ArgumentError(f"phase is a number of barriers passed, not {phase!r}.")
        # A kernel that is still being written may lack the phase, and then shows its last.
        self._phase = Slider("phase", int(phase), 0, int(phase))
        self._access = Menu("access", [_ALL])
        self._controls = {
            "show": Menu("show", ["thread", "warp", "block"]),
            "thread": self._thread,
            "warp": self._warp,
            "block_index": self._block,
            "phase": self._phase,
            "access": self._access,
        }
        self._move(first)
        self._start()

    def _move(self, settings: Mapping[str, Any]) -> None:
        """To name a thread or a warp is to ask to see it."""
        shown = next((name for name in ("thread", "warp") if name in settings), None)
        super()._move({"show": shown, **settings} if shown else settings)

    def _compose(self) -> Scene:
        recording = self._record(self.settings["block_index"])
        accesses = recording.accesses[recording.accesses["block"] == self.settings["block_index"]]
        self._phase.high = int(accesses["phase"].max(initial=0))
        self._phase.value = min(self._phase.value, self._phase.high)
        self._arrange_sliders()
        now = self.settings
        accesses = accesses[accesses["phase"] == now["phase"]]
        if now["show"] == "thread":
            threads = range(now["thread"], now["thread"] + 1)
            who = f"Thread {recording.thread_name(now['thread'])} of block"
        elif now["show"] == "warp":
            threads = range(now["warp"] * WARP, (now["warp"] + 1) * WARP)
            who = f"Warp {now['warp']} of block"
        else:
            threads, who = range(math.prod(recording.shape.block)), "Block"
        requests = self._pick(requests_of(recording, accesses, threads))
        who += f" {recording.block_name(now['block_index'])}"
        scene = Footprint(recording, accesses, threads, requests).scene(who, now["phase"])
        fault = [Note.of_problem(str(recording.fault))] if recording.fault else []
        scene.notes[:0] = self._problems or fault
        scene.notes += recording.overruns()
        if recording.is_truncated:
            scene.notes.append(
                Note(f"Only the first {MAX_ACCESSES:,} accesses are kept.", "warning")
            )
        return scene

    def _record(self, block: int) -> Recording:
        """Only the chosen block runs, so the launch may have any size."""
        if not self._recorded or self._recorded[0] != block:
            _keeps_memory_alive, context = self._kernel.launch_context(
                self._arguments, **self._launch
            )
            blocks = None if context.program.may_wait_for_other_blocks(context.kernel) else [block]
            self._recorded = block, Recording(context, self._arguments, blocks)
        return self._recorded[1]

    def _arrange_sliders(self) -> None:
        """The thread stays within the warp, and sliders with nothing to choose are hidden."""
        thread, warp, shown = self._thread, self._warp, self.settings["show"]
        if shown == "thread":
            warp.value = thread.value // WARP
        elif thread.value // WARP != warp.value:
            thread.value = warp.value * WARP
        for slider in (thread, warp, self._block, self._phase):
            is_for_another = slider in (thread, warp) and slider.label != shown
            slider.is_hidden = is_for_another or not slider.high

    def _pick(self, requests: list[Request]) -> list[Request]:
        """Fills the menu of accesses, keeps its choice if it can, and returns what is chosen."""
        seen: Counter[str] = Counter()
        steps = {}
        for step, name in sorted({each.step: each.name for each in requests}.items()):
            seen[name] += 1
            steps[name + f" ({seen[name]})" * (seen[name] > 1)] = step
        menu = self._access
        menu.options = [_ALL, *list(steps)[:_MAX_IN_MENU]]
        if menu.value not in menu.options:
            menu.value = _ALL
        return [each for each in requests if menu.value == _ALL or each.step == steps[menu.value]]
