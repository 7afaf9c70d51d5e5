"""For `check`: finds work that nothing orders, and host code that reads past a short copy."""

import itertools
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpulab.analysis import stream_reports, streams
from gpulab.analysis.streams import Clock, Operation, Stream
from gpulab.backends.compiler.source import Location
from gpulab.programs.emulated.allocations import MAPPED, Allocation, Allocations
from gpulab.programs.emulated.findings import Findings, problem
from gpulab.programs.emulated.queue import Queue

_MAX_WATCHED = 64
_WAIT_FOR_HOST = "Call cudaDeviceSynchronize() first, or wait for its stream or an event."
_WAIT_FOR_STREAM = "record an event after the one, and cudaStreamWaitEvent before the other."


@dataclass
class ShortCopy:
    """A copy to the host of a whole fraction of an allocation, as when sizeof is forgotten."""

    start: int
    end: int
    allocation: Allocation
    location: Location | None

    @property
    def intended_end(self) -> int:
        return self.start + self.allocation.size

    def is_made_up_by(self, ranges: np.ndarray) -> bool:
        return streams.first_overlap(np.array([[self.end, self.intended_end]]), ranges) is not None


class OrderChecker:
    def __init__(self, queue: Queue, allocations: Allocations, findings: Findings) -> None:
        self._queue = queue
        self._allocations = allocations
        self._findings = findings
        # What has run and may yet race, by stream and oldest first. Of the operations with one
        # line and footprint, as in a loop, the latest stands for all.
        self._history: dict[Stream, OrderedDict[object, Operation]] = {}
        self._forgotten_at: Clock = {}
        self.targets: dict[Operation, np.ndarray] = {}  # in the host's own memory, of copies
        self.short_copies: list[ShortCopy] = []
        self._recently_written: deque[np.ndarray] = deque(maxlen=64)

    def may_race(self, operation: Operation) -> bool:
        """Whether a kernel's footprint is worth a further run. With one stream, it seldom is."""
        others = (*self._history, *self._queue.unawaited)
        is_awaited = operation.is_in(self._queue.order.host.clock)
        return not is_awaited or any(each is not operation.stream for each in others)

    def has_run(self, operation: Operation) -> None:
        if not operation.footprint:
            return
        for earlier in self._history.values():
            unordered = itertools.takewhile(
                lambda x: not x.is_in(operation.clock), reversed(earlier.values())
            )
            for hazard in streams.hazards(operation, unordered):
                self._report(hazard)
        key = (
            operation.location,
            *((verb, x.tobytes()) for verb, x in operation.footprint.items()),
        )
        own = self._history.setdefault(operation.stream, OrderedDict())
        own.pop(key, None)
        own[key] = operation

    def host_accessed(self, accesses: np.ndarray, locate: Callable[[int], Location | None]) -> None:
        order = self._queue.order
        for line in dict.fromkeys(accesses["line"].tolist()):
            operation = order.enqueue(order.host, "host", "the host", locate(line))
            for is_write, verb in enumerate(("read", "write")):
                chosen = accesses[(accesses["line"] == line) & (accesses["is_write"] == is_write)]
                if len(chosen):
                    ranges = np.stack([chosen["start"], chosen["end"]], axis=1)
                    operation.footprint[verb] = streams.merged(ranges)
            self._check_short_copies(operation)
            if self._queue.unawaited:
                self.has_run(operation)

    def overwritten(self, ranges: np.ndarray) -> None:
        """What a short copy left out has got its values in another way."""
        self._recently_written.append(ranges)
        self.short_copies = [each for each in self.short_copies if not each.is_made_up_by(ranges)]

    def watched(self) -> list[tuple[int, int]]:
        """Forgets what can race no more, and returns the host's memory that still can."""
        known = self._queue.order.host.clock
        if known is not self._forgotten_at:
            self._forgotten_at = known
            self._forget(known)
        ranges = [(each.start, each.intended_end) for each in self.short_copies]
        ranges += [(int(rows[0, 0]), int(rows[-1, 1])) for rows in self.targets.values()]
        if len(ranges) >= _MAX_WATCHED:
            ranges = [(min(start for start, _ in ranges), max(end for _, end in ranges))]
        return ranges + [MAPPED] * bool(self._queue.unawaited)

    def _forget(self, known: Clock) -> None:
        """What the host knows to be done can race only with work that has not run yet."""
        self.targets = {each: rows for each, rows in self.targets.items() if not each.is_in(known)}
        first_pending = {each.stream: each.clock for each, _ in reversed(self._queue.pending)}
        for stream, earlier in list(self._history.items()):
            done = min(clock.get(stream, 0) for clock in (known, *first_pending.values()))
            while earlier and next(iter(earlier.values())).clock[stream] <= done:
                earlier.popitem(last=False)
            if not earlier:
                del self._history[stream]

    def _check_short_copies(self, operation: Operation) -> None:
        if "write" in operation.footprint:
            self.overwritten(operation.footprint["write"])
        reads = operation.footprint.get("read", np.zeros((0, 2), int))
        for copy in self.short_copies:
            # A read that runs on across the end shows that the host's array is longer.
            runs_on = ((reads[:, 0] <= copy.start) & (reads[:, 1] >= copy.intended_end)).any()
            if runs_on and not any(map(copy.is_made_up_by, self._recently_written)):
                rows = [
                    (operation.location, "reads beyond what was copied"),
                    (copy.location, f"copies only {copy.end - copy.start:,} bytes"),
                    *copy.allocation.rows()[:1],
                ]
                hint = "A copy counts bytes, not elements: multiply by sizeof."
                title = "The host reads values that a short copy did not bring"
                self._findings.add(problem("uninitialized", title, rows, hint))

    def _report(self, hazard: streams.Hazard) -> None:
        allocation = self._allocations.near(hazard.address)
        memory = (
            "memory of its own"
            if "host" in (hazard.first.kind, hazard.second.kind)
            else "host memory"
        )
        if allocation:
            memory = f"byte {hazard.address - allocation.address:,} of {allocation}"
        rows = allocation.rows()[:1] if allocation else []
        self._findings.add(
            stream_reports.problem(hazard, memory, _WAIT_FOR_HOST, _WAIT_FOR_STREAM, rows)
        )
