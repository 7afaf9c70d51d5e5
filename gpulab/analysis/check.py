"""Runs a launch under all the finders of mistakes."""

from collections.abc import Collection

import numpy as np

from gpulab.analysis import shuffles
from gpulab.analysis.races import RaceFinder
from gpulab.analysis.report import Problem, Report, line_numbers, quote
from gpulab.analysis.study import Study, Watcher
from gpulab.analysis.unwritten import UnwrittenFinder
from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator import faults, lanes
from gpulab.backends.emulator.access import Site, Target
from gpulab.backends.emulator.batch import Batch, Frame
from gpulab.backends.emulator.flow import Wait
from gpulab.backends.emulator.regions import NUMBER_SHIFT
from gpulab.errors import KernelFault


def check(study: Study, filled: Collection[int], budget: float | None) -> Report:
    """`filled` are the addresses of the arrays that the host has written in full."""
    numbers = {address >> NUMBER_SHIFT for address in filled}
    checker = _Checker(numbers, written=set())
    fault = _run(study, checker, budget)
    if checker.races.has_missed_reads and not (fault and fault.kind == "hang"):
        # Most arrays are only read, and following them would be wasted. Now we know which are not.
        checker = _Checker(numbers, checker.races.written)
        fault = _run(study, checker, budget)

    races = checker.races.problems()
    racing_lines = {line for race in races for line in race.lines}
    # A read that came too early is a race, and needs no second report.
    unwritten = [
        each for each in checker.unwritten.problems() if racing_lines.isdisjoint(each.lines)
    ]
    problems = [*checker.barrier_problems(), *races, *unwritten, *([fault] if fault else [])]
    problems = problems or shuffles.first_that_matters(study, checker.shuffles, budget)
    return Report(study.kernel.name, tuple(problems), stopped_early=fault is not None)


def _run(study: Study, checker: "_Checker", budget: float | None) -> Problem | None:
    try:
        study.run(checker, budget=budget)
    except KernelFault as fault:
        assert fault.kind and fault.thread and fault.block
        lines = (fault.line,) if fault.line else ()
        return Problem(fault.kind, lines, fault.thread, fault.block, str(fault))
    return None


class _Checker(Watcher):
    def __init__(self, filled: set[int], written: set[int]) -> None:
        super().__init__()
        self.races = RaceFinder(written)
        self.unwritten = UnwrittenFinder(filled)
        self.shuffles: dict[Location | None, Problem] = {}
        self._partial_barrier: Problem | None = None
        self._partial_barriers: dict[Location | None, None] = {}

    def begin(self, batch: Batch) -> None:
        self.races.begin(batch)
        self.unwritten.begin(batch)

    def access(
        self, frame: Frame, site: Site, targets: list[Target], values: list[np.ndarray]
    ) -> None:
        super().access(frame, site, targets, values)
        for target in targets:
            if target[0].space in ("global", "shared"):
                self.races.access(frame, site, target, values)
                self.unwritten.access(site, target)

    def fence(self, frame: Frame) -> None:
        self.races.ordering.fence(frame.mask)

    def missing_lanes(self, batch: Batch, location: Location | None, readers: np.ndarray) -> int:
        if location not in self.shuffles:
            self.shuffles[location] = shuffles.suspect(batch, location, readers)
        return 0

    def warp_barrier(self, batch: Batch, mask: np.ndarray, members: np.ndarray) -> None:
        self.races.warp_barrier(mask, members)

    def barrier(self, batch: Batch, wait: Wait, mask: np.ndarray) -> None:
        self.races.barrier(mask)
        absent = ~mask & mask.any(axis=0)
        if absent.any():
            self._partial_barriers[wait.location] = None
            self._partial_barrier = self._partial_barrier or _absence(batch, wait, absent)

    def barrier_problems(self) -> list[Problem]:
        """One early return spoils every barrier after it, so all are told as one problem."""
        first = self._partial_barrier
        if first is None:
            return []
        others = [
            (each, "is reached by only part of a block too") for each in self._partial_barriers
        ]
        cure = (
            "Every thread of a block must reach the same barrier. Move it out of the branch or "
            "loop, and in place of an early return, guard the accesses alone."
        )
        message = "\n".join([first.message, *quote(others[1:]), cure])
        lines = line_numbers(list(self._partial_barriers))
        return [Problem("barrier", lines, first.thread, first.block, message)]


def _absence(batch: Batch, wait: Wait, absent: np.ndarray) -> Problem:
    lane, shape = lanes.first_of(absent), batch.job.shape
    thread, block = batch.position("tid", lane), batch.position("ctaid", lane)
    present = batch.threads - np.count_nonzero(batch.everyone(absent)[:, lane[1]])
    title = (
        f"Barrier that only {present} of the {batch.threads} threads "
        f"of block {faults.spell(block, shape.grid)} reach"
    )
    remark = f"thread {faults.spell(thread, shape.block)} has returned or gone another way"
    return Problem(
        "barrier", (), thread, block, "\n".join([title, *quote([(wait.location, remark)])])
    )
