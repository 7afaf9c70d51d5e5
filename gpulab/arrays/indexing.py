"""`array[key]`: a view for slices, a copy for one element, and a gather for arrays and masks."""

import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulab.arrays import arithmetic, elementwise
from gpulab.arrays.base import A, ArrayBase, Descriptor, as_scalar, new_array, on_device_of, wrap
from gpulab.arrays.compaction import compress, expand, nonzero
from gpulab.arrays.copying import assign, convert, copy, host_array, is_on_device, reshape
from gpulab.arrays.gather import gather, gathering
from gpulab.arrays.index_arrays import Selection
from gpulab.arrays.keys import (
    along_axis,
    beside,
    indices_by_axis,
    integers_in,
    is_basic,
    is_checked_by_kernels,
    items_of,
    selection_by_axis,
    selection_for,
)
from gpulab.arrays.layout import axis_in
from gpulab.arrays.planning import planned
from gpulab.arrays.scan import cumsum
from gpulab.arrays.scatter import as_values, scatter, scattering
from gpulab.core.buffer import View
from gpulab.core.plan import derived
from gpulab.errors import ArgumentError, DataError

_gather_by_axis, _scatter_by_axis = gathering(selection_by_axis), scattering(selection_by_axis)
_take = gathering(along_axis)


def get_item(array: A, key: Any) -> A:
    if isinstance(key, (ArrayBase, np.ndarray)):
        if _is_whole_mask(key, array) and array.c_contiguous:
            return compress(array, beside(array, key))
    elif found := _view_for(array._descriptor, key):
        return wrap(type(array), array._buffer, array._offset + found[1], found[0])
    if indices := indices_by_axis(array, key):
        return _gather_by_axis(array, *indices)
    items = items_of(key)
    if not all(map(is_basic, items)):
        return gather(selection_for(array, items))
    view = array._view(array._layout.indexed(items))
    return view if view.ndim or Ellipsis in items else _element(view, items)


def set_item(array: ArrayBase, key: Any, values: Any) -> None:
    if not isinstance(key, (ArrayBase, np.ndarray)):
        if found := _view_for(array._descriptor, key):
            assign(wrap(ArrayBase, array._buffer, array._offset + found[1], found[0]), values)
            return
    elif _is_whole_mask(key, array):
        if np.isscalar(values) or getattr(values, "shape", None) == ():
            _fill_where(array, beside(array, key), values)
            return
        if array.c_contiguous:
            expand(array, beside(array, key), as_values(array, values))
            return
    if indices := indices_by_axis(array, key):
        _scatter_by_axis(values, array, *indices)
    elif all(map(is_basic, items := items_of(key))):
        assign(array._view(array._layout.indexed(items)), values)
    else:
        scatter(values, selection_for(array, items))


@functools.partial(planned, variables={int, float})
def _fill_where(array: ArrayBase, mask: ArrayBase, value: Any) -> None:
    """One number needs no count of the mask, so this does not wait for the device."""
    array._buffer.check_writable()
    if is_on_device(value):
        number = convert(ArrayBase, value, array.dtype)
    else:
        number = derived(functools.partial(host_array, dtype=array.dtype), value)
    elementwise.launch("where", array.dtype, [mask, number, array], array)


def take(array: A, indices: ArrayLike, axis: int | None = None, *, mode: str = "raise") -> A:
    """The entries at `indices` along `axis`, or of the flattened array.

    With the mode "wrap" or "clip" no index is out of bounds, so it does not wait for the device.
    """
    source, axis = _along(array, axis)
    if mode == "raise" or not source.shape[axis]:
        if is_checked_by_kernels(indices):
            return _take(source, indices, axis)
        return gather(along_axis(source, indices, axis))
    return _take_within_bounds(source, indices, axis, mode)


@planned
def _take_within_bounds(array: A, indices: ArrayLike, axis: int, mode: str) -> A:
    if mode not in ("wrap", "clip"):
        raise ArgumentError(f'mode must be "raise", "wrap" or "clip", not {mode!r}.')
    given, length = convert(ArrayBase, integers_in(indices), np.int64), array.shape[axis]
    name, limits = ("remainder", [length]) if mode == "wrap" else ("clip", [0, length - 1])
    inside = arithmetic.apply(ArrayBase, name, [given, *limits])
    return gather(Selection(array, (axis,), (inside,), axis, is_in_bounds=True))


def repeat(array: A, repeats: ArrayLike, axis: int | None = None) -> A:
    """Each entry along `axis`, or of the flattened array, as many times as `repeats` says."""
    if type(repeats) is int:
        return _repeat_alike(array, repeats, axis)
    source, axis = _along(array, axis)
    counts: Any = repeats if isinstance(repeats, ArrayBase) else host_array(repeats)
    if counts.size and counts.dtype.kind not in "biu":
        raise ArgumentError(f"repeats must be integers, not {counts.dtype}.")
    if counts.shape not in ((), (1,), (source.shape[axis],)):
        raise DataError(f"repeats has the shape {counts.shape}, for {source.shape[axis]} entries.")
    least = int(counts.min()) if counts.size else 0
    if counts.size <= 1 or least < 0:  # which it refuses
        return _repeat_alike(source, least, axis)
    with on_device_of(array, counts):
        indices = _run_length_decode(convert(type(array), counts, np.int64))
    return gather(Selection(source, (axis,), (indices,), axis, is_in_bounds=True))


def _along(array: A, axis: int | None) -> tuple[A, int]:
    source = reshape(array, -1) if axis is None or not array.ndim else array
    return source, axis_in(axis or 0, source.shape)


@planned
def _repeat_alike(array: A, times: int, axis: int | None) -> A:
    if times < 0:
        raise DataError(f"An entry cannot be repeated {times} times.")
    source, axis = _along(array, axis)
    before, (length, *after) = source.shape[:axis], source.shape[axis:]
    apart = source[(*[slice(None)] * (axis + 1), None)]
    repeated = apart._view(apart._layout.broadcast((*before, length, times, *after)))
    return reshape(copy(repeated), (*before, length * times, *after))


def _run_length_decode(counts: Any) -> ArrayBase:
    """[2, 0, 1] becomes [0, 0, 2]: the scan of the steps from one run's number to the next's."""
    (runs,), ends = nonzero(counts), cumsum(counts)
    steps = new_array(type(counts), int(ends[-1]) if runs.size else 0, np.int64)
    if runs.size:
        steps[...], steps[:1] = 0, runs[:1]
        starts = ends[runs[:-1]]
        where = Selection(steps, (0,), (starts,), is_in_bounds=True, is_unique=True)
        scatter(runs[1:] - runs[:-1], where)
    return cumsum(steps)


def _is_whole_mask(key: ArrayBase | np.ndarray, array: ArrayBase) -> bool:
    return key.dtype.kind == "b" and key.shape == array.shape and array.dtype.kind in "biufc"


def _view_for(old: Descriptor, key: Any) -> tuple[Descriptor, int] | None:
    """The view for a key of plain integers and slices, and its offset from the array's start."""
    try:
        if type(key) is slice:  # which Python 3.11 cannot hash
            return _cached_view(old, slice, key.start, key.stop, key.step)
        if type(key) is not tuple:
            return _cached_view(old, key)
        parts: list[Any] = []
        for item in key:
            if isinstance(item, ArrayBase):
                return None
            parts += (slice, item.start, item.stop, item.step) if type(item) is slice else (item,)
        return _cached_view(old, *parts)
    except TypeError:  # nor can it hash a list, or NumPy's arrays
        return None


@functools.lru_cache(maxsize=4096, typed=True)
def _cached_view(old: Descriptor, *parts: Any) -> tuple[Descriptor, int] | None:
    if not all(type(part) is int or part is None or part is ... or part is slice for part in parts):
        return None
    rest = iter(parts)
    key = tuple(slice(*itertools.islice(rest, 3)) if part is slice else part for part in rest)
    layout = old.layout.indexed(key)
    return (old.of_view(layout), layout.offset) if layout.shape or ... in key else None


def _element(view: A, indices: tuple[int, ...]) -> A:
    """A copy, which keeps its value. It is read-only, since a write would not reach the array.

    But `x[()]`, of an array with no dimensions, may be written, as the standard has it.
    """
    source = view._gpulab_view
    copy = View.empty(source.buffer.backend, (), source.dtype)
    copy.copy_from(source)
    if listed := ", ".join(map(str, indices)):
        copy.buffer.why_read_only = (
            f"As in NumPy, an element such as x[{listed}] is a copy, so a write would not "
            f"reach x. The view of it is x[{listed}, ...]."
        )
    return as_scalar(type(view)(copy))
