"""Finds shuffles whose result comes from a lane that takes no part, and is then used.

Fetching such a value does no harm, and correct kernels do it at the edges of their data. So the
launch is repeated with another value in its place, to see whether global memory ends up the same.
"""

import numpy as np

from gpulab.analysis.report import Problem, line_numbers, quote
from gpulab.analysis.study import Study, Watcher
from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator import faults, lanes
from gpulab.backends.emulator.batch import Batch
from gpulab.backends.emulator.regions import Region
from gpulab.errors import KernelFault

_JUNK = 0x4F4F4F4F  # large as any type. A NaN would vanish in fmaxf.


def suspect(batch: Batch, location: Location | None, readers: np.ndarray) -> Problem:
    """What to say if the value turns out to be used."""
    lane = lanes.first_of(readers)
    text = [
        "Shuffle from a lane that takes no part, whose value is undefined",
        *quote([(location, f"{faults.who(batch, lane)} gets such a value")]),
        "It changes the result. Let all 32 lanes reach the shuffle, with no early return: "
        "a lane with nothing to add can offer 0.",
    ]
    place = batch.position("tid", lane), batch.position("ctaid", lane)
    return Problem("uninitialized", line_numbers([location]), *place, "\n".join(text))


def first_that_matters(
    study: Study, suspects: dict[Location | None, Problem], budget: float | None
) -> list[Problem]:
    def outcome(spoilt: list[Location | None]) -> dict[Region, bytes] | None:
        watcher = _Spoiler(spoilt)
        try:
            study.run(watcher, budget=budget)
        except KernelFault:
            return None
        return watcher.results

    usual = outcome([]) if suspects else None
    return next(([each] for place, each in suspects.items() if outcome([place]) != usual), [])


class _Spoiler(Watcher):
    def __init__(self, spoilt: list[Location | None]) -> None:
        super().__init__()
        self._spoilt = spoilt
        self.results: dict[Region, bytes] = {}

    def missing_lanes(self, batch: Batch, location: Location | None, readers: np.ndarray) -> int:
        return _JUNK if location in self._spoilt else 0

    def end(self) -> None:
        self.results = {region: region.bytes.tobytes() for region in self.originals}
