"""Streams and events. The emulator warns of two streams that race: see `core/emulator.py`."""

from gpulab.core.device import current_backend
from gpulab.core.recording import refuse_in_a_graph
from gpulab.errors import ArgumentError


class Stream:
    """A queue of launches that may overlap those of other streams: `kernel(..., stream=s)`.

    Copies, and launches without a stream, wait for all streams, and all streams wait for them.
    """

    def __init__(self) -> None:
        self._backend = current_backend()
        self._handle = self._backend.create_stream()

    def synchronize(self) -> None:
        """Returns when all work in the stream is done."""
        self._backend.synchronize(self._handle)

    def wait(self, event: "Event") -> None:
        """Holds back later work in the stream until `event` has happened."""
        _check_same_device(self, event)
        self._backend.wait(self._handle, event._handle)


class Event:
    """Marks the moment when the work given so far, to `stream` or to the device, is done."""

    def __init__(self, stream: Stream | None = None) -> None:
        refuse_in_a_graph("events or timers")
        self._backend = current_backend()
        self._handle = self._backend.record(handle_of(stream))

    def synchronize(self) -> None:
        """Returns when the event has happened."""
        self.seconds_since(self)

    def seconds_since(self, start: "Event") -> float:
        """Waits for both events. On the emulator this is the CPU's time, not a GPU's."""
        _check_same_device(self, start)
        return self._backend.seconds_between(start._handle, self._handle)


def handle_of(stream: Stream | None) -> object:
    if stream is None:
        return None
    if not isinstance(stream, Stream) or stream._backend is not current_backend():
        raise ArgumentError("stream must be a gl.Stream that was made on the current device.")
    return stream._handle


def _check_same_device(one: Stream | Event, other: Event) -> None:
    if not isinstance(other, Event) or other._backend is not one._backend:
        raise ArgumentError("Expected a gl.Event that was made on the same device.")
