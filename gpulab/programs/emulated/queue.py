"""Work that is in a stream and has not run yet.

An operation runs only when something waits for it. So a program that forgets to wait gets old
values, as it may on a GPU, and a kernel's error arrives with a later call.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from gpulab.analysis.streams import Clock, Kind, Operation, Stream, StreamOrder
from gpulab.backends.compiler.source import Location
from gpulab.programs.emulated.errors import CudaError, require

_MAX_PENDING = 1024  # a GPU's queue is no longer


@dataclass(frozen=True)
class Work:
    kind: Kind
    name: str
    location: Location | None
    run: Callable[[Operation], None]
    nbytes: int = 0


@dataclass(eq=False)
class Capture:
    """A graph that is being recorded. Its work is replayed in the order of the calls."""

    origin: Stream
    forbids_allocation: bool
    work: list[Work] = field(default_factory=list)
    unjoined: set[Stream] = field(default_factory=set)
    is_valid: bool = True


class Queue:
    def __init__(self, has_run: Callable[[Operation], None]) -> None:
        self.order = StreamOrder()
        self.captures: dict[Stream, Capture] = {}
        self.pending: deque[tuple[Operation, Work]] = deque()
        # The last operation of each stream that the host has not waited for, run or not.
        self.unawaited: dict[Stream, Operation] = {}
        self._has_run = has_run

    def put(self, stream: Stream, work: Work) -> Operation | None:
        """None if the stream is being captured."""
        if capture := self.captures.get(stream):
            require(capture.is_valid, "An earlier error ended it.", "StreamCaptureInvalidated")
            capture.work.append(work)
            capture.unjoined |= {stream} - {capture.origin}
            return None
        self.refuse_implicit_capture(stream)
        operation = self.order.enqueue(stream, work.kind, work.name, work.location, work.nbytes)
        self.pending.append((operation, work))
        self.unawaited[stream] = operation
        if len(self.pending) > _MAX_PENDING:
            self.run(self.pending[0][0].clock, most=1)
        return operation

    def refuse_implicit_capture(self, stream: Stream) -> None:
        if stream is self.order.default and any(each.is_blocking for each in self.captures):
            why = "It uses the default stream while another stream is being captured."
            self.invalidate_captures(CudaError("StreamCaptureImplicit", why))

    def invalidate_captures(self, error: CudaError) -> None:
        for capture in self.captures.values():
            capture.is_valid = False
        raise error

    def has_pending(self, clock: Clock) -> bool:
        return any(each.is_in(clock) and each.kind != "event" for each, _ in self.pending)

    def run(self, clock: Clock, most: int = -1) -> None:
        """Runs what the clock includes. That alone tells the host nothing."""
        skipped: deque[tuple[Operation, Work]] = deque()
        due: list[tuple[Operation, Work]] = []
        while self.pending and len(due) != most:
            operation, work = self.pending.popleft()
            (due if operation.is_in(clock) else skipped).append((operation, work))
        self.pending.extendleft(reversed(skipped))
        for operation, work in due:
            work.run(operation)
            self._has_run(operation)

    def wait(self, clock: Clock) -> None:
        """The host waits."""
        self.order.host.wait(clock)
        self.run(clock)
        self.unawaited = {
            each: last for each, last in self.unawaited.items() if not last.is_in(clock)
        }
