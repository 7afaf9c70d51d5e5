"""Finds shuffles whose result comes from an inactive lane, and is then used.

Fetching such a value does no harm, and correct kernels do it at the edges of their data. So the
launch is repeated with another value in its place, to see whether global memory ends up the same.
"""

from collections.abc import Collection

import numpy as np

from gpulab.analysis.context import LaunchContext
from gpulab.analysis.report import Problem, line_numbers, quote
from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator.events import Batch, Observer, Region, lanes
from gpulab.errors import KernelFault

_OTHER_BITS = 0x4F4F4F4F  # large as any type. A NaN would vanish in fmaxf.


def potential_problem(batch: Batch, location: Location | None, readers: np.ndarray) -> Problem:
    """The problem to report if the value turns out to be used."""
    lane = lanes.first_of(readers)
    text = [
        "Shuffle from a lane that takes no part, whose value is undefined",
        *quote([(location, f"{batch.thread_name(lane)} gets such a value")]),
        "It changes the result. Let all 32 lanes reach the shuffle, with no early return: "
        "a lane with nothing to add can contribute 0.",
    ]
    place = batch.position(lane)
    return Problem("uninitialized", line_numbers([location]), *place, "\n".join(text))


def first_that_changes_the_result(
    context: LaunchContext, candidates: dict[Location | None, Problem], budget: float | None
) -> list[Problem]:
    def outcome(perturbed: list[Location | None]) -> dict[Region, bytes] | None:
        observer = _Perturber(perturbed)
        try:
            context.run(observer, budget=budget)
        except KernelFault:
            return None
        return observer.results

    usual = outcome([]) if candidates else None
    return next(([each] for place, each in candidates.items() if outcome([place]) != usual), [])


class _Perturber(Observer):
    def __init__(self, perturbed: list[Location | None]) -> None:
        self._perturbed = perturbed
        self.results: dict[Region, bytes] = {}

    def missing_lanes(self, location: Location | None, mask: np.ndarray) -> int:
        return _OTHER_BITS if location in self._perturbed else 0

    def end(self, written: Collection[Region]) -> None:
        self.results = {region: region.bytes.tobytes() for region in written}
