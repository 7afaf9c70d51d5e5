"""The calls about streams and events."""

import time
from dataclasses import dataclass

from gpulab.analysis.streams import Clock, Operation, Stream
from gpulab.programs.emulated.errors import CudaError, require
from gpulab.programs.emulated.queue import Capture, Work
from gpulab.programs.emulated.state import State, call

_GREATEST_PRIORITY = -5
_DISABLE_TIMING = 2


@dataclass
class Record:
    """One recording of an event."""

    clock: Clock
    seconds: float = 0.0
    captured_in: tuple[Capture, Stream] | None = None


@dataclass
class Event:
    has_timing: bool
    record: Record | None = None


@call("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")
def create(state: State, result: int, flags: int = 0, priority: int = 0) -> None:
    require(flags in (0, 1), "The flags must be cudaStreamDefault or cudaStreamNonBlocking.")
    stream = state.queue.order.create(is_blocking=not flags)
    state.settings[stream] = max(_GREATEST_PRIORITY, min(priority, 0))
    state.new_handle(result, stream)


@call("cudaDeviceGetStreamPriorityRange")
def priority_range(state: State, least: int, greatest: int) -> None:
    for result, priority in ((least, 0), (greatest, _GREATEST_PRIORITY)):
        if result:
            state.give(result, "i", priority)


@call("cudaStreamGetPriority")
def get_priority(state: State, stream: int, result: int) -> None:
    state.give(result, "i", state.settings.get(state.stream(stream), 0))


@call("cudaStreamGetFlags")
def get_flags(state: State, stream: int, result: int) -> None:
    state.give(result, "i", not state.stream(stream).is_blocking)


@call("cudaStreamDestroy")
def destroy(state: State, handle: int) -> None:
    """Its work still runs. The stream is forgotten once the host has waited for all of it."""
    stream, order = state.destroy(handle, Stream), state.queue.order
    if stream.clock.get(stream, 0) <= order.host.clock.get(stream, 0):
        order.streams.remove(stream)


def _end_of(state: State, handle: int) -> Clock:
    stream = state.stream(handle)
    if stream in state.queue.captures:
        why = "Nothing can wait for a stream while it is being captured."
        state.queue.invalidate_captures(CudaError("StreamCaptureUnsupported", why))
    state.queue.refuse_implicit_capture(stream)
    return state.queue.order.end_of(stream)


def _poll(state: State, handle: int, clock: Clock) -> None:
    """Asking again moves the work on by a step, so that a loop that polls comes to an end."""
    if state.queue.has_pending(clock):
        if handle in state.polled:
            state.queue.run(clock, most=1)
        state.polled.add(handle)
        raise CudaError("NotReady")
    state.queue.wait(clock)


@call("cudaStreamSynchronize")
def synchronize(state: State, stream: int) -> None:
    state.queue.wait(_end_of(state, stream))


@call("cudaStreamQuery")
def query(state: State, stream: int) -> None:
    _poll(state, stream, _end_of(state, stream))


@call("cudaLaunchHostFunc", "cudaStreamAddCallback")
def add_callback(state: State, stream: int, function: int, data: int, flags: int = 0) -> None:
    require(function and not flags, "It needs a function, and flags of 0.")
    arguments = (data,) if state.name == "cudaLaunchHostFunc" else (stream, 0, data)
    work = Work(
        "callback", state.name, state.location, lambda _: state.host.call(function, *arguments)
    )
    state.queue.put(state.stream(stream), work)


@call("gpulabIdle")
def run_callbacks(state: State) -> None:
    """The host has made no call for a while, so it may be waiting for one of these."""
    for operation in [each for each, _ in state.queue.pending if each.kind == "callback"]:
        state.queue.run(operation.clock)


@call("cudaEventCreate", "cudaEventCreateWithFlags")
def create_event(state: State, result: int, flags: int = 0) -> None:
    require(0 <= flags < 4, f"{flags} is no combination of its flags.")
    state.new_handle(result, Event(has_timing=not flags & _DISABLE_TIMING))


@call("cudaEventDestroy")
def destroy_event(state: State, event: int) -> None:
    state.destroy(event, Event)


@call("cudaEventRecord")
def record_event(state: State, handle: int, stream_handle: int) -> None:
    event, stream = state.thing(handle, Event), state.stream(stream_handle)
    if capture := state.queue.captures.get(stream):
        event.record = Record({}, captured_in=(capture, stream))
        return
    record = event.record = Record({})

    def note_time(_: Operation) -> None:
        record.seconds = time.perf_counter()

    operation = state.queue.put(stream, Work("event", state.name, state.location, note_time))
    assert operation
    record.clock = operation.clock
    if not state.queue.has_pending(record.clock):  # an idle stream gets there at once
        state.queue.run(record.clock)


@call("cudaStreamWaitEvent")
def wait_for_event(state: State, handle: int, event: int, flags: int) -> None:
    stream, record = state.stream(handle), state.thing(event, Event).record
    require(flags in (0, 1), "The flags must be 0.")
    if record and record.captured_in:  # so the stream joins the capture, or a branch ends
        capture, other = record.captured_in
        require(capture in state.queue.captures.values(), "Its capture has ended.")
        state.queue.captures[stream] = capture
        capture.unjoined.discard(other)
    elif record:
        stream.wait(record.clock)


def _clock_of(state: State, event: int) -> Clock:
    record = state.thing(event, Event).record
    if record and record.captured_in:
        error = CudaError("CapturedEvent", "The event was recorded in a capture.")
        state.queue.invalidate_captures(error)
    return record.clock if record else {}


@call("cudaEventSynchronize")
def synchronize_event(state: State, event: int) -> None:
    state.queue.wait(_clock_of(state, event))


@call("cudaEventQuery")
def query_event(state: State, event: int) -> None:
    _poll(state, event, _clock_of(state, event))


@call("cudaEventElapsedTime")
def elapsed_time(state: State, result: int, *handles: int) -> None:
    """It is the emulator's time, and never a GPU's."""
    require(result, "The pointer for its result is null.")
    events = [state.thing(handle, Event) for handle in handles]
    records = [each.record for each in events if each.record and each.has_timing]
    why = "Both events must have been recorded, and made without cudaEventDisableTiming."
    require(len(records) == 2, why, "InvalidResourceHandle")
    for record in records:
        why = "The event has not happened yet. Call cudaEventSynchronize first."
        require(not state.queue.has_pending(record.clock), why, "NotReady")
        state.queue.wait(record.clock)
    state.give(result, "f", 1000 * (records[1].seconds - records[0].seconds))
