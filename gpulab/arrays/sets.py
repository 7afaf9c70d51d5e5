"""Distinct values. A sort brings equal ones together, and kernels/sort/runs.cu finds the runs."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpulab.arrays import sorting
from gpulab.arrays.array import Array
from gpulab.arrays.base import as_scalar
from gpulab.arrays.creation import as_operand, asarray, empty, full, ones, zeros
from gpulab.arrays.gather import gather
from gpulab.arrays.index_arrays import Selection
from gpulab.arrays.layout import axis_in
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.manipulation import as_operands, moveaxis
from gpulab.arrays.planning import planned
from gpulab.core.readback import Readback, new_readback
from gpulab.errors import DataError

__all__ = [
    "isin", "lexsort", "unique", "unique_all", "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip

_ITEMS = 8  # as in runs.cu
_WORTH_A_WAIT = {4: 2**19, 8: 2**11}  # from so many integers of each size on: see `_sort_type`
_MOST_SPARE_BYTES = 2**20  # that a result may keep alive, to save a copy

_Wanted = tuple[bool, bool, bool]  # the first places, the inverse and the counts
_Runs = tuple[Any, ...]  # the values, each of those three or None, and the count of runs, if any


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct values in ascending order, or with `axis` the distinct rows or columns.

    On request also: where each first occurs, which of them each element is, and how many there are
    of each. The size of the result depends on the values, so this waits for the device.
    """
    array = as_operand(ar)
    wanted = bool(return_index), bool(return_inverse), bool(return_counts)
    if axis is not None:
        axis = axis_in(axis, array.shape)
    if axis is None or array.ndim == 1:
        runs = _runs_of_numbers(array, _sort_type(array), wanted, bool(equal_nan))
        values, *others = _trimmed(*runs)
    else:
        _, *others = _trimmed(*_runs_of_slices(moveaxis(array, axis, 0), (True, *wanted[1:])))
        values = array.take(others[0], axis)
    return (values, *compress(others, wanted)) if any(wanted) else values


def unique_values(x: ArrayLike) -> Array:
    """As `unique`, but each NaN is a value of its own. So it is in the other three."""
    return unique(x, equal_nan=False)


def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: ArrayLike) -> UniqueAllResult:
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def isin(
    element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False
) -> Array:
    """Whether each element is among `test_elements`. `assume_unique` changes nothing."""
    elements, candidates = as_operands(element, test_elements)
    return _isin(elements, candidates, invert)


def lexsort(keys: Sequence[ArrayLike]) -> Array:
    """The indices that sort by the last of `keys`, ties by the one before it, and so on."""
    rows = as_operands(*keys)
    if len(shapes := {each.shape for each in rows}) != 1 or rows[0].ndim != 1:
        raise DataError(f"The keys must be vectors of one length, not of the shapes {shapes}.")
    order = rows[0].argsort()
    for key in rows[1:]:  # a stable sort leaves ties in the order of the keys before
        order = entries_at(order, entries_at(key, order).argsort())
    return order


def entries_at(array: Array, indices: Array) -> Array:
    """`array[indices]` for indices that are known to be in bounds, so it need not wait."""
    return gather(Selection(array, (0,), (indices,), is_in_bounds=True))


def _sort_type(array: Array) -> np.dtype:
    """The radix sort takes a pass for each byte, and labels seldom need all of theirs."""
    if array.dtype.kind not in "iu" or array.size < _WORTH_A_WAIT.get(array.itemsize, math.inf):
        return array.dtype
    narrow = np.min_scalar_type(int(largest_unsigned(array)))
    return narrow if narrow.itemsize < array.itemsize else array.dtype


@planned
def largest_unsigned(integers: Array) -> Array:
    """Read as unsigned, a negative number is the largest. So one pass checks both ends."""
    return integers.view(f"u{integers.itemsize}").max()


@planned
def _runs_of_numbers(array: Array, sort_type: np.dtype, wanted: _Wanted, equal_nan: bool) -> _Runs:
    c_type(array.dtype)  # refuses what is no number
    flat = asarray(array, sort_type).reshape(-1)
    if flat.dtype.kind == "c":
        order = lexsort(_keys(flat))
        ordered = entries_at(flat, order)
    elif wanted[0] or wanted[1]:
        ordered, order = sorting.sort_with_indices(flat)
    else:
        ordered, order = sorting.sort(flat), None
    return _encode(array, ordered, order, wanted, equal_nan)


@planned
def _runs_of_slices(slices: Array, wanted: _Wanted) -> _Runs:
    order = lexsort(_keys(slices))
    ordered, labels = entries_at(slices, order), zeros(len(slices), np.int64)
    (ordered[1:] != ordered[:-1]).any(tuple(range(1, slices.ndim))).cumsum(out=labels[1:])
    return _encode(labels, labels, order, wanted, False)


def _encode(
    array: Array, ordered: Array, order: Array | None, wanted: _Wanted, equal_nan: bool
) -> _Runs:
    """The results have room for a run per element, so that all of this can be planned."""
    size, module, element = array.size, library("sort/runs"), c_type(ordered.dtype)
    shapes = zip(((size,), array.shape, (size,)), wanted, strict=True)
    others = [empty(shape, np.int64) if is_wanted else None for shape, is_wanted in shapes]
    if not size:
        return empty(0, array.dtype), *others, None
    results, runs = (empty(size, array.dtype), *others), new_readback(array._descriptor.backend)
    grid = min(blocks(size, BLOCK * _ITEMS), 4 * array.device.multiprocessors)
    chunk = blocks(size, grid * BLOCK * _ITEMS) * 32 * _ITEMS
    arguments = (ordered, size, chunk, equal_nan), empty((grid * BLOCK // 32, 2), np.uint32)
    module[f"count_runs<{element}>"](*arguments, runs.argument, grid=grid, block=BLOCK)
    kernel = module[f"encode_runs<{element}, {c_type(array.dtype)}>"]
    kernel(*arguments, order, *results, grid=grid, block=BLOCK)
    return *results, runs


def _trimmed(
    values: Array, firsts: Any, inverse: Any, counts: Any, total: Readback | None
) -> tuple[Any, ...]:
    runs = total.wait() if total else 0

    def trim(array: Any) -> Any:
        if array is None:
            return None
        return array[:runs].copy() if (len(array) - runs) * 8 > _MOST_SPARE_BYTES else array[:runs]

    return trim(values), trim(firsts), inverse, trim(counts)


def _keys(entries: Array) -> list[Array]:
    """For `lexsort`. Complex numbers go by their real part first, and those with a NaN last."""
    columns = entries.reshape(len(entries), math.prod(entries.shape[1:])).T[::-1]
    if not len(columns):
        return [ones(len(entries), bool)]
    if entries.dtype.kind == "c":
        return [key for each in columns for key in (each.imag, each.real, each != each)]
    return list(columns)


@planned
def _isin(elements: Array, candidates: Array, invert: bool) -> Array:
    if not candidates.size:
        return as_scalar(full(elements.shape, invert, bool))
    ordered = sorting.sort(candidates, None)
    # int64 and uint64 would meet in float64, which rounds. A wrong cast is caught by the last line.
    are_integers = elements.dtype.kind in "iu" and ordered.dtype.kind in "iu"
    sought = asarray(elements, ordered.dtype) if are_integers else elements
    # Without the last candidate, the search gives no place beyond it.
    nearest = entries_at(ordered, ordered[:-1].searchsorted(sought))
    return nearest != elements if invert else nearest == elements
