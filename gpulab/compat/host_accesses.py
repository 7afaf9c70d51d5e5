"""For `check`: traces the user's Python while the device may still be using the host's arrays."""

import ast
import sys
import threading
from types import FrameType
from typing import Any

import numpy as np

from gpulab.analysis.call_stack import is_users, user_frames
from gpulab.analysis.stream_tracker import race_listeners
from gpulab.backends.lock import device_lock
from gpulab.compat.array_uses import nodes_by_offset, uses_of
from gpulab.compat.devices import emulator
from gpulab.compat.host import mapped_arrays, ranges_of


class _Tracing(threading.local):
    previous: Any = None  # a debugger's trace function, say


_tracing = _Tracing()
_watched: dict[int, np.ndarray] = {}  # whole arrays by their id, to pass over all others quickly


def watch(*arrays: np.ndarray) -> None:
    """Until the host has waited for all work. Managed and mapped arrays need not be named."""
    if not (race_listeners and emulator().tracker.has_unawaited_work):
        return
    for array in (*arrays, *mapped_arrays()):
        while isinstance(array.base, np.ndarray):
            array = array.base
        _watched[id(array)] = array
    if _watched:
        for frame in user_frames():
            if not isinstance(frame.f_trace, _FrameTracer):
                _on_call(frame, "call", None)
        if sys.gettrace() is not _on_call:
            _tracing.previous = sys.gettrace()
            sys.settrace(_on_call)


def _stop_if_all_is_awaited() -> None:
    if race_listeners and emulator().tracker.has_unawaited_work:
        return
    _watched.clear()
    for frame in user_frames():
        if isinstance(frame.f_trace, _FrameTracer):
            frame.f_trace, frame.f_trace_opcodes = None, False
    if sys.gettrace() is _on_call:
        sys.settrace(_tracing.previous)


def _on_call(frame: FrameType, event: str, argument: object) -> "_FrameTracer | None":
    if not is_users(frame.f_code.co_filename) or "site-packages" in frame.f_code.co_filename:
        return None
    return _FrameTracer(frame)


class _FrameTracer:
    def __init__(self, frame: FrameType) -> None:
        self._nodes = nodes_by_offset(frame.f_code, frame.f_code.co_filename)
        frame.f_trace, frame.f_trace_opcodes = self, True  # Python 3.13 needs this order

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        """It returns None, which leaves the frame's trace function as it is."""
        if event == "line":
            _stop_if_all_is_awaited()
        elif event == "opcode" and frame.f_lasti in self._nodes:
            for use in uses_of(self._nodes[frame.f_lasti], frame):
                if any(np.may_share_memory(use.array, each) for each in [*_watched.values()]):
                    with device_lock:
                        footprint = {use.verb: ranges_of(use.array)}
                        emulator().tracker.host_uses(ast.unparse(use.operand), footprint)
