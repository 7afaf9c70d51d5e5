"""Tells a loop that never ends from one that only takes long.

A loop may run for the launch's budget, and for as long as it reaches new elements of an array.
After that it must be counting: in a test such as `i < n`, the two sides must come closer at a
steady pace, and be due to meet within `PATIENCE` budgets of the loop's start.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpulab.backends.emulator import faults, lanes
from gpulab.backends.emulator.batch import Batch, Frame
from gpulab.backends.emulator.flow import Block, Comparison, Loop

PATIENCE = 10


class OutOfWork(Exception):
    """An observed launch has reached the limit of its `WorkMeter`."""


class _Reading(NamedTuple):
    """The two sides of a loop's test, in one round."""

    round: int
    left: np.ndarray
    right: np.ndarray
    mask: np.ndarray

    def gap(self) -> float:
        """How far apart they are, for the thread that has the furthest to go."""
        gaps = np.abs(self.left.astype(float) - self.right.astype(float))
        return float(lanes.selected(self.mask, gaps)[0].max())


@dataclass
class _Run:
    """One execution of a loop."""

    start: float
    approved: float  # when it began, or was last found to be counting
    rounds: int = 0
    overdue_rounds: int = 0
    readings: dict[Comparison, list[_Reading]] = field(default_factory=dict)


class Watchdog:
    """Watches the loops of one call of a function."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._start = batch.clock
        self._runs: dict[Loop, _Run] = {}

    def enter(self, loop: Loop) -> None:
        self._runs[loop] = _Run(self._batch.clock, self._batch.clock)

    def note_tests(self, block: Block, frame: Frame) -> None:
        """`block` has compared values, to decide whether its loop goes on."""
        run = self._run_of(block.loops[-1])
        if run.rounds and not run.overdue_rounds:
            return  # most loops never need a forecast
        for left, right in block.tests:
            readings = run.readings.setdefault((left, right), [])
            readings.append(_Reading(run.rounds, left.read(frame), right.read(frame), frame.mask))
            del readings[1:-2]  # all but the first and the last two

    def end_round(self, loop: Loop, mask: np.ndarray) -> None:
        """Raises if the loop is not to be waited for."""
        batch, run = self._batch, self._run_of(loop)
        run.rounds += 1
        batch.job.progress(0)
        work = batch.job.work
        if work.seconds + batch.last_progress / 1e6 > work.limit:
            raise OutOfWork
        is_overdue = batch.clock - max(batch.last_progress, run.approved) > batch.job.budget
        run.overdue_rounds = run.overdue_rounds + 1 if is_overdue else 0
        if run.overdue_rounds <= 2:  # a pace takes two whole rounds to measure
            return
        forecasts = (_rounds_left(readings, run.rounds) for readings in run.readings.values())
        rounds_left = min((each for each in forecasts if each is not None), default=None)
        if rounds_left is None:
            raise faults.hang(batch, mask, loop.location, "loop")
        if work.seconds + batch.clock / 1e6 > work.limit:
            raise OutOfWork
        rounds = run.rounds + rounds_left
        duration = (batch.clock - run.start) * rounds / run.rounds
        if duration > PATIENCE * batch.job.budget:
            raise faults.long_loop(batch, mask, loop.location, rounds, duration, PATIENCE)
        run.approved, run.overdue_rounds = batch.clock, 0

    def _run_of(self, loop: Loop) -> _Run:
        if loop not in self._runs:  # it was entered by a goto, or straight from another loop
            self._runs[loop] = _Run(self._start, self._start)
        return self._runs[loop]


def _rounds_left(readings: list[_Reading], rounds_done: int) -> float | None:
    """Until the sides of a test meet, or None if they do not approach steadily."""
    if len(readings) < 2:
        return None
    first, previous, last = readings[0], readings[-2], readings[-1]
    if (previous.round, last.round) != (rounds_done - 2, rounds_done - 1):
        return None
    step = previous.gap() - last.gap()
    average_step = (first.gap() - last.gap()) / (last.round - first.round)
    # A counter that has wrapped around, or was set back, has far less to show for its steps.
    is_steady = 0 < step <= 4 * average_step
    return max(last.gap() / step - 1, 0) if is_steady else None
