"""`@planned`: a function of arrays is planned once for each combination of layouts and types."""

import functools
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from gpulab.arrays.base import ArrayBase, Descriptor, on_device_of, wrap
from gpulab.backends.lock import device_lock
from gpulab.core.device import current_backend
from gpulab.core.kernel import launch_listeners
from gpulab.core.plan import Placeholder, PlannedReadback, Planner, Step
from gpulab.core.recording import Unplannable, planning, recording

F = TypeVar("F", bound=Callable[..., Any])

MAX_STEPS = 10_000  # of all plans, at about 2 KB each. The oldest plan is forgotten first
_MAX_OVERLAPS = 8  # plans under one key, which differ in how the arguments overlap

_LONGEST_LIST = 64  # a longer one is data
_CONSTANTS = {bool, int, str, type, np.bool_}
_CONSTANTS |= {np.dtype(code).type for code in np.typecodes["AllInteger"]}


class _Overlap(NamedTuple):
    """Two arguments overlap if the second starts between `low` and `high` bytes after the first."""

    first: int
    second: int
    low: int
    high: int
    distance: int | None  # that the plan was made for, or None if they were apart


# Makes a result from a run's arguments and buffers.
_Result = Callable[[list[Any], list[Any]], Any]


@dataclass(frozen=True, slots=True)
class _Plan:
    steps: list[Step]
    result: _Result
    written: tuple[int, ...]
    overlaps: list[_Overlap]

    def fits(self, buffers: list[Any], values: list[Any]) -> bool:
        for first, second, low, high, planned_distance in self.overlaps:
            distance = values[second] - values[first]
            if (distance if low < distance < high else None) != planned_distance:
                return False
        return not any(buffers[slot].why_read_only for slot in self.written)


plans: dict[tuple[Any, ...], list[_Plan | None]] = {}  # None stands for "cannot be planned"
_steps_held = 0


def planned(function: F, variables: Container[type] = ()) -> F:
    """Runs `function` on the device of its arrays, from a plan if it can.

    The function's checks and choices are made once, so they must follow from its arguments alone:
    the arrays' descriptors, how those that it writes overlap the rest, and the values of the other
    arguments. It is simply called if it takes or makes NumPy arrays, needs an array's values or
    `ptr`, is recorded in a graph, or has its launches listened to.

    Arguments of the types in `variables` may change without a new plan. While it is planned, the
    function gets a `Late` for each, which it can hand to a kernel or to `derived`.
    """

    # All of this is done in every call, and takes about as long as a launch.
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        key: list[Any] = [function, *options] if options else [function]
        slots: list[Any] = []
        buffers: list[Any] = []
        values: list[Any] = []
        given = (*arguments, *options.values()) if options else arguments
        is_watched = launch_listeners or planning.get() or recording.get()
        if is_watched or not _scan(given, variables, key, slots, buffers, values):
            with on_device_of(*_unpacked(given)):
                return function(*arguments, **options)
        if not any(buffers):
            key.append(current_backend().device.name)

        for plan in plans.get(tuple(key), ()):
            if plan is None or not plan.written or plan.fits(buffers, values):
                break
        else:
            plan = _make_plan(function, variables, arguments, options, slots, values)
            _remember(tuple(key), plan)
        if plan is None:
            with on_device_of(*slots):
                return function(*arguments, **options)

        with device_lock:
            for step in plan.steps:
                step(buffers, values)
        return plan.result(slots, buffers)

    return cast(F, call)


def _unpacked(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for each in arguments:
        if isinstance(each, tuple):
            yield from _unpacked(each)
        else:
            yield each


def _scan(
    arguments: Any,
    variables: Container[type],
    key: list[Any],
    slots: list[Any],
    buffers: list[Any],
    values: list[Any],
) -> bool:
    """Sorts arguments into what a plan depends on and what a run is given, if they allow it."""
    for each in arguments:
        kind = type(each)
        if each is None:
            key.append(None)
        elif isinstance(each, ArrayBase):
            buffer = each._buffer
            # The emulator can stand for several GPUs, each under a name of its own.
            key += kind, each._descriptor, buffer.backend.device.name
            slots.append(each)
            buffers.append(buffer)
            values.append(buffer.use() + each._offset)
        elif kind in variables:
            key.append(kind)
            slots.append(each)
            buffers.append(None)
            values.append(each)
        elif kind in _CONSTANTS or isinstance(each, np.dtype):
            key += kind, each
        elif isinstance(each, tuple | list) and len(each) <= _LONGEST_LIST:
            key += kind, len(each)
            if not _scan(each, (), key, slots, buffers, values):
                return False
        elif isinstance(each, float | complex | np.inexact):
            key += kind, repr(each)  # since 0.0 == -0.0, and NaN != NaN
        else:
            return False
    return True


def _make_plan(
    function: Callable[..., Any],
    variables: Container[type],
    arguments: Any,
    options: dict[str, Any],
    slots: list[Any],
    values: list[Any],
) -> _Plan | None:
    planner = Planner()
    stand_ins: list[Any] = []

    def stand_in(real: Any) -> Any:
        if isinstance(real, ArrayBase):
            buffer = planner.argument(real._buffer, values[planner.slots])
            stand_ins.append(wrap(type(real), buffer, 0, real._descriptor))
        else:
            stand_ins.append(planner.variable(real))
        return stand_ins[-1]

    arguments, named = (
        _replaced(each, variables, stand_in) for each in (arguments, tuple(options.values()))
    )
    token = planning.set(planner)
    try:
        with on_device_of(*slots):
            sample = function(*arguments, **dict(zip(options, named, strict=True)))
        result = _result_like(sample, stand_ins)
    except Unplannable:
        return None
    finally:
        planning.reset(token)
    overlaps = list(_overlaps(planner.written, slots, values))
    return _Plan(planner.steps, result, tuple(planner.written), overlaps)


def _replaced(arguments: Any, variables: Container[type], replace: Callable[[Any], Any]) -> Any:
    """A tuple or list with stand-ins for its arrays and variables, in the order of `_scan`."""
    items = []
    for each in arguments:
        if isinstance(each, ArrayBase) or type(each) in variables:
            each = replace(each)
        elif isinstance(each, tuple | list):
            each = _replaced(each, (), replace)
        items.append(each)
    return getattr(type(arguments), "_make", type(arguments))(items)


def _result_like(sample: Any, stand_ins: list[Any]) -> _Result:
    if sample is None:
        return lambda slots, buffers: None
    if type(sample) is tuple:
        parts = [_result_like(each, stand_ins) for each in sample]
        return lambda slots, buffers: tuple([part(slots, buffers) for part in parts])
    if isinstance(sample, PlannedReadback):
        place = sample.slot
        return lambda slots, buffers: buffers[place]
    if not (isinstance(sample, ArrayBase) and isinstance(sample._buffer, Placeholder)):
        raise Unplannable(f"a result of the type {type(sample).__name__}")
    cls, slot, offset = type(sample), sample._buffer.slot, sample._offset
    descriptor, is_scalar = sample._descriptor, sample._is_scalar
    is_view = slot < len(stand_ins)
    if not is_view and sample._buffer.why_read_only:
        raise Unplannable("a read-only result")
    if is_view and sample is stand_ins[slot]:
        return lambda slots, buffers: slots[slot]

    def result(slots: list[Any], buffers: list[Any]) -> ArrayBase:
        start = offset + slots[slot]._offset if is_view else offset
        array = wrap(cls, buffers[slot], start, descriptor)
        if is_scalar:
            array._is_scalar = True
        return array

    return result


def _overlaps(written: set[int], slots: list[Any], values: list[Any]) -> Iterator[_Overlap]:
    arrays: dict[int, Descriptor] = {
        slot: each._descriptor for slot, each in enumerate(slots) if isinstance(each, ArrayBase)
    }
    for first in written:
        for second in arrays.keys() - {first}:
            (start, end), (other_start, other_end) = arrays[first].span, arrays[second].span
            low, high = start - other_end, end - other_start
            distance = values[second] - values[first]
            yield _Overlap(first, second, low, high, distance if low < distance < high else None)


def _remember(key: tuple[Any, ...], plan: _Plan | None) -> None:
    global _steps_held
    with device_lock:
        old = plans.pop(key, [])
        new = [plan, *old][:_MAX_OVERLAPS]
        _steps_held = (_steps_held - _size(old) if plans else 0) + _size(new)
        while _steps_held > MAX_STEPS and plans:
            _steps_held -= _size(plans.pop(next(iter(plans))))
        plans[key] = new


def _size(alternatives: list[_Plan | None]) -> int:
    return sum(1 + len(plan.steps) if plan else 1 for plan in alternatives)
