"""Estimates when each operation of a program would run on a GPU.

An operation starts once the host has issued it, all that it must follow has ended, and its engine
has room. There is one copy engine each way, and kernels share the multiprocessors.
"""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from gpulab.analysis.streams import Clock, Operation, Stream
from gpulab.backends.interface import Hardware

CALL_SECONDS = 4e-6  # of the host, to issue a launch or a copy
START_SECONDS = 2e-6  # of the device, to start one
PAGEABLE_BANDWIDTH = 10e9  # at most, since the host copies it through a staging buffer


class Span(NamedTuple):
    """In seconds since the program's first call."""

    start: float
    end: float
    operation: Operation

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass
class Schedule:
    spans: list[Span] = field(default_factory=list)  # of kernels, copies and memsets
    calls: list[tuple[float, float]] = field(default_factory=list)  # while the host issues them
    waits: list[tuple[float, float]] = field(default_factory=list)  # before it can issue more

    @property
    def seconds(self) -> float:
        return max((each.end for each in self.spans), default=0.0)

    @property
    def busy_seconds(self) -> float:
        """While the device does anything at all."""
        busy = reached = 0.0
        for start, end in sorted(each[:2] for each in self.spans):
            busy, reached = busy + max(0.0, end - max(start, reached)), max(reached, end)
        return busy


def pcie_bandwidth(gpu: Hardware, is_pageable: bool) -> float:
    """Round figures for 16 lanes of PCIe 3, 4 and 5, which came with Turing, Ampere and Hopper."""
    pinned = 12e9 if gpu.architecture < 80 else 25e9 if gpu.architecture < 90 else 50e9
    return min(pinned / 2, PAGEABLE_BANDWIDTH) if is_pageable else pinned


def duration(operation: Operation, gpu: Hardware) -> float:
    if operation.kind == "kernel":
        seconds = operation.profile.estimated_seconds if operation.profile else 0.0
        return START_SECONDS + (seconds if math.isfinite(seconds) else 0.0)
    if operation.kind in ("upload", "download"):
        return START_SECONDS + operation.nbytes / pcie_bandwidth(gpu, operation.is_pageable)
    passes = 2 if operation.kind == "copy" else 1
    return START_SECONDS + passes * operation.nbytes / gpu.bandwidth


def schedule(operations: Iterable[Operation], gpu: Hardware) -> Schedule:
    """`operations` are in the order of the host's calls."""
    result, now = Schedule(), 0.0
    ends: dict[tuple[Stream, int], float] = {}
    engines = defaultdict(lambda: _Engine(1), kernel=_Engine(gpu.multiprocessors))

    def end_of(clock: Clock) -> float:
        return max((ends.get(each, 0.0) for each in clock.items()), default=0.0)

    def after_waiting(until: float) -> float:
        if until > now:
            result.waits.append((now, until))
        return max(now, until)

    for operation in operations:
        stream, count = operation.stream, operation.clock[operation.stream]
        now = after_waiting(end_of(operation.awaited))
        ready = end_of({**operation.clock, stream: count - 1})
        if operation.kind in ("event", "callback", "host"):
            ends[stream, count] = max(now, ready)
            continue
        result.calls.append((now, now := now + CALL_SECONDS))
        seconds = duration(operation, gpu)
        share = min(operation.profile.blocks, gpu.multiprocessors) if operation.profile else 1
        start = engines[operation.kind].reserve(max(now, ready), seconds, share)
        ends[stream, count] = start + seconds
        result.spans.append(Span(start, start + seconds, operation))
        if operation.is_pageable:  # the host takes part in it, even if it is called asynchronous
            now = after_waiting(start + seconds)
    return result


class _Engine:
    """A copy engine, which has one unit, or the multiprocessors."""

    def __init__(self, units: int) -> None:
        self._times = [0.0]
        self._free = [units]  # from each of the times to the next

    def reserve(self, earliest: float, seconds: float, units: int) -> float:
        """Takes the first stretch that has room, and returns its start."""
        start, step = earliest, bisect.bisect_right(self._times, earliest) - 1
        while step < len(self._times) and self._times[step] < start + seconds:
            if self._free[step] < units:
                start = self._times[step + 1]
            step += 1
        for step in range(self._split(start), self._split(start + seconds)):
            self._free[step] -= units
        return start

    def _split(self, time: float) -> int:
        step = bisect.bisect_left(self._times, time)
        if self._times[step : step + 1] != [time]:
            self._times.insert(step, time)
            self._free.insert(step, self._free[step - 1])
        return step
