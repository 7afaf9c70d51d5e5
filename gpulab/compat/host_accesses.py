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
from gpulab.compat.array_uses import uses_at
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
            frame.f_trace, frame.f_trace_opcodes = _on_instruction, True
        if sys.gettrace() is not _on_call:
            _tracing.previous = sys.gettrace()
            sys.settrace(_on_call)


def _has_stopped() -> bool:
    if race_listeners and emulator().tracker.has_unawaited_work:
        return False
    _watched.clear()
    for frame in user_frames():
        if frame.f_trace is _on_instruction:
            frame.f_trace, frame.f_trace_opcodes = None, False
    if sys.gettrace() is _on_call:
        sys.settrace(_tracing.previous)
    return True


def _on_call(frame: FrameType, event: str, argument: object) -> Any:
    if not is_users(frame.f_code.co_filename) or "site-packages" in frame.f_code.co_filename:
        return None
    frame.f_trace, frame.f_trace_opcodes = _on_instruction, True  # Python 3.13 needs this order
    return _on_instruction


def _on_instruction(frame: FrameType, event: str, argument: object) -> Any:
    if event == "opcode" and not _has_stopped():
        for array, verb, operand in uses_at(frame):
            if any(np.may_share_memory(array, each) for each in [*_watched.values()]):
                with device_lock:
                    emulator().tracker.host_uses(ast.unparse(operand), {verb: ranges_of(array)})
    return None  # which leaves the frame's trace function as it is
