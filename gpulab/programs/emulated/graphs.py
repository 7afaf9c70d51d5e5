"""The calls that capture a stream's work as a graph, and launch it again."""

from dataclasses import dataclass

from gpulab.programs.emulated.errors import require
from gpulab.programs.emulated.queue import Capture, Work
from gpulab.programs.emulated.state import State, call

_RELAXED = 2


@dataclass
class Graph:
    work: list[Work]


class Instance(Graph):
    """What cudaGraphInstantiate makes."""


@call("cudaStreamBeginCapture")
def begin(state: State, handle: int, mode: int) -> None:
    stream = state.stream(handle)
    why = "The default stream cannot be captured. Create one."
    require(stream is not state.queue.order.default, why, "StreamCaptureUnsupported")
    require(stream not in state.queue.captures, "It is being captured already.", "IllegalState")
    require(0 <= mode <= _RELAXED, f"There is no mode {mode}.")
    state.queue.captures[stream] = Capture(stream, forbids_allocation=mode != _RELAXED)


@call("cudaStreamEndCapture")
def end(state: State, handle: int, result: int) -> None:
    stream, queue = state.stream(handle), state.queue
    require(stream in queue.captures, "The stream is not being captured.", "IllegalState")
    capture = queue.captures[stream]
    require(stream is capture.origin, "It began in another stream.", "StreamCaptureUnmatched")
    queue.captures = {each: other for each, other in queue.captures.items() if other is not capture}
    state.give(result, "q", 0)
    require(capture.is_valid, "An earlier error ended it.", "StreamCaptureInvalidated")
    why = "Another stream has work that the first does not wait for."
    require(not capture.unjoined, why, "StreamCaptureUnjoined")
    state.new_handle(result, Graph(capture.work))


@call("cudaStreamIsCapturing")
def is_capturing(state: State, stream: int, result: int) -> None:
    capture = state.queue.captures.get(state.stream(stream))
    state.give(result, "i", 0 if capture is None else 1 if capture.is_valid else 2)


@call("cudaGraphGetNodes")
def count_nodes(state: State, graph: int, nodes: int, count: int) -> None:
    require(not nodes, "The emulator only counts nodes. Pass null for them.", "NotSupported")
    state.give(count, "q", len(state.thing(graph, Graph, "InvalidValue").work))


@call("cudaGraphInstantiateWithFlags")
def instantiate(state: State, result: int, graph: int, flags: int) -> None:
    state.new_handle(result, Instance(state.thing(graph, Graph, "InvalidValue").work))


@call("cudaGraphLaunch")
def launch(state: State, instance: int, stream: int) -> None:
    for work in state.thing(instance, Instance, "InvalidValue").work:
        state.queue.put(state.stream(stream), work)


@call("cudaGraphDestroy", "cudaGraphExecDestroy")
def destroy(state: State, graph: int) -> None:
    state.thing(graph, Graph, "InvalidValue")
    state.destroy(graph, Graph)
