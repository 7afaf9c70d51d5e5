"""Follows the streams of a Python program on the emulator.

Work runs at once, so a kernel's fault is raised by its own launch. But the order that a GPU would
promise is tracked beside it, and work that depends on any other order is reported.
"""

import contextlib
import contextvars
import weakref
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from gpulab.analysis import streams
from gpulab.analysis.call_stack import user_line
from gpulab.analysis.streams import Clock, Footprint, Hazard, Kind, Operation, Stream, StreamOrder

# Each is called with the `Problem` of a missing wait, and with what tells it from others. Without
# a listener there is a warning, and the host's own accesses are not traced.
race_listeners: list[Callable[..., None]] = []

_chosen: contextvars.ContextVar[Stream | None] = contextvars.ContextVar("stream", default=None)


@contextlib.contextmanager
def using_stream(stream: Stream | None) -> Iterator[None]:
    """In the block, work that names no stream goes into this one."""
    token = _chosen.set(stream or _chosen.get())
    try:
        yield
    finally:
        _chosen.reset(token)


class _History:
    """The operations of one stream that the host has not waited for."""

    def __init__(self) -> None:
        self.operations: deque[Operation] = deque()
        self._touched: Footprint = {}  # by any of them, which rules most others out at once

    def add(self, operation: Operation) -> None:
        self.operations.append(operation)
        for verb, ranges in operation.footprint.items():
            earlier = self._touched.get(verb, ranges[:0])
            self._touched[verb] = streams.merged(np.concatenate([earlier, ranges]))

    def latest_hazard(self, operation: Operation) -> Hazard | None:
        if self.operations[-1].is_in(operation.clock):
            return None
        if not streams.conflict(operation.footprint, self._touched):
            return None
        for other in reversed([*self.operations]):
            if other.is_in(operation.clock):
                break
            if hazard := next(streams.hazards(operation, [other]), None):
                return hazard
        return None


class StreamTracker:
    """Its callers hold the device's lock."""

    def __init__(self, report: Callable[[Hazard], None]) -> None:
        self.order = StreamOrder()
        self.log: Callable[[Operation], None] | None = None  # for a profile
        # What can race with the default stream: non-blocking streams, and memory that the host
        # shares. While there is none, that stream's work needs no footprint.
        self.beside_default: weakref.WeakSet[object] = weakref.WeakSet()
        self._report = report
        self._histories: dict[Stream, _History] = {}
        self._held: dict[Operation, Callable[[], None]] = {}
        self._held_targets = streams.rows(0, 0)  # of all of them, which rules most work out at once
        self._polled: Clock = {}

    @property
    def has_unawaited_work(self) -> bool:
        """Of that which has a footprint."""
        return bool(self._histories)

    def needs_footprint(self, stream: Stream | None) -> bool:
        return bool(stream or _chosen.get() or self._held or self.beside_default)

    def only_counts(self, stream: Stream | None, host_waits: bool = False) -> bool:
        """The quick way for a program without streams, in place of `add` where it suffices."""
        order = self.order
        if self.log or self._histories or len(order.streams) > 1 or self.needs_footprint(stream):
            return False
        order.default.clock = {order.default: order.default.clock.get(order.default, 0) + 1}
        if host_waits:
            order.host.clock = order.default.clock
        return True

    def add(
        self,
        stream: Stream | None,
        kind: Kind,
        name: str,
        footprint: Footprint,
        nbytes: int = 0,
        is_pageable: bool = False,
    ) -> Operation:
        """Puts an operation into a stream, just before it runs."""
        self.deliver_for(stream, footprint)
        location = user_line() if footprint else None
        operation = self.order.enqueue(self._activate(stream), kind, name, location, nbytes)
        operation.footprint, operation.is_pageable = footprint, is_pageable
        if self.log and kind != "kernel":  # which lacks its profile yet
            self.log(operation)
        if footprint:
            hazards = self._hazards(operation)
            self._histories.setdefault(operation.stream, _History()).add(operation)
            for hazard in hazards:
                self._report(hazard)
        return operation

    def host_uses(self, name: str, footprint: Footprint) -> None:
        host = self.order.host
        use = Operation(host, {**host.clock, host: 1}, "host", name, user_line(), 0, footprint)
        for hazard in self._hazards(use)[:1]:
            self._report(hazard)

    def hold(self, operation: Operation, deliver: Callable[[], None]) -> None:
        """The data of a copy to the host arrives only when something waits for it."""
        earlier = [self._held_targets] if self._held else []
        self._held_targets = streams.merged(
            np.concatenate([*earlier, operation.footprint["write"]])
        )
        self._held[operation] = deliver

    def deliver_for(self, stream: Stream | None, footprint: Footprint) -> bool:
        """Later work of the device does see what held copies write. Returns whether any was due."""
        if not (self._held and streams.conflict(footprint, {"write": self._held_targets})):
            return False
        end = self.end_of(stream)
        needed = [
            each.clock
            for each in self._held
            if each.is_in(end) and streams.conflict(footprint, {"write": each.footprint["write"]})
        ]
        self._deliver(streams.latest(*needed))
        return bool(needed)

    def end_of(self, stream: Stream | None) -> Clock:
        return self.order.end_of(self._activate(stream))

    def record(self, stream: Stream | None) -> Clock:
        """An event is work too: in the default stream, it holds up all blocking streams."""
        self.stream_waits(stream, clock := self.end_of(stream))
        return clock

    def stream_waits(self, stream: Stream | None, clock: Clock) -> None:
        self._activate(stream).wait(clock)

    def host_waits(self, clock: Clock) -> None:
        order = self.order
        order.host.wait(clock)
        self._deliver(order.host.clock)
        for stream, history in [*self._histories.items()]:
            while history.operations and history.operations[0].is_in(order.host.clock):
                history.operations.popleft()
            if not history.operations:
                self._histories.pop(stream, None)
        if len(order.streams) > 1 and not self.log and self.is_done(order.end_of_all()):
            # Otherwise every clock would keep an entry for each stream that there ever was.
            order.streams, self._polled = [order.default], {}
            count = order.default.clock.get(order.default, 0)
            order.host.clock = order.default.clock = {order.default: count}

    def is_done(self, clock: Clock) -> bool:
        """Whether the host has waited for all that the clock includes."""
        known = self.order.host.clock
        return all(clock.get(each, 0) <= known.get(each, 0) for each in self.order.streams)

    def poll(self, clock: Clock) -> bool:
        """The first answer about unfinished work is no, and the second yes."""
        if self.is_done(clock) or all(n <= self._polled.get(x, 0) for x, n in clock.items()):
            self.host_waits(clock)
            return True
        self._polled = streams.latest(self._polled, clock)
        return False

    def _activate(self, stream: Stream | None) -> Stream:
        stream = stream or _chosen.get() or self.order.default
        if stream not in self.order.streams:  # so all its earlier work has been waited for
            self.order.streams.append(stream)
            self.order.host.wait({stream: stream.clock.get(stream, 0)})
        return stream

    def _hazards(self, operation: Operation) -> list[Hazard]:
        found = (each.latest_hazard(operation) for each in [*self._histories.values()])
        return [each for each in found if each]

    def _deliver(self, clock: Clock) -> None:
        for operation in [each for each in self._held if each.is_in(clock)]:
            if deliver := self._held.pop(operation, None):  # a finalizer may wait meanwhile
                deliver()
