"""Reading and writing what a mask selects, by the stream compaction of kernels/array/compact.cu.

How much that is depends on the mask's values, so each function waits for the count. It must not
become part of a plan's key, or every mask would need a plan of its own.
"""

import math
from typing import Any

import numpy as np

from gpulab.arrays.base import A, ArrayBase, may_overlap, new_array, wrap
from gpulab.arrays.copying import WORDS, broadcast_values, convert, copy, pointer_as
from gpulab.arrays.layout import Ints, Layout
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.planning import planned
from gpulab.arrays.scan import cumsum
from gpulab.core.buffer import View
from gpulab.core.readback import Readback, new_readback
from gpulab.errors import DataError

_TILE = 512  # as in compact.cu
_INDEX = np.dtype(np.int64)


def nonzero(a: A) -> tuple[A, ...]:
    """For each axis, the coordinates of the elements that are not zero, in C order."""
    if not a.ndim:
        raise DataError("An array of no dimensions has no coordinates. Use gl.atleast_1d first.")
    rows = coordinates(a)
    return tuple(rows[axis] for axis in range(a.ndim))


def coordinates(array: A) -> A:
    """What `nonzero` gives, as the rows of one array."""
    mask, ends, count = _count(array)
    out = _new_beside(array, (array.ndim, count), _INDEX)
    for axis in range(array.ndim if count else 0):
        _write_coordinates(mask, ends, axis, _start_of(out, axis * count))
    return out


def compress(array: A, mask: ArrayBase) -> A:
    """`array[mask]`, for numbers in C order and a mask of their shape."""
    mask, ends, count = _count(mask)
    out = _new_beside(array, (count,), array.dtype)
    if count:
        _move("Compress", mask, ends, array, _start_of(out))
    return out


def expand(array: ArrayBase, mask: ArrayBase, values: ArrayBase) -> None:
    """`array[mask] = values`, likewise. The values have the array's type."""
    array._buffer.check_writable()
    mask, ends, count = _count(copy(mask) if may_overlap(mask, array) else mask)
    values = broadcast_values(values, (count,))
    if not values.c_contiguous or may_overlap(values, array):
        values = copy(values)
    if count:
        _move("Expand", mask, ends, _start_of(values), array)


def _count(array: ArrayBase) -> tuple[ArrayBase, ArrayBase, int]:
    """A mask in C order, where the output of each of its tiles ends, and where all of it does."""
    if not array.size:
        return array, array, 0
    mask, ends, kept = _scan_counts(array)
    return mask, ends, kept.wait()


@planned
def _scan_counts(array: ArrayBase) -> tuple[ArrayBase, ArrayBase, Readback]:
    mask = convert(ArrayBase, array, bool, order="C")
    counts = new_array(ArrayBase, blocks(mask.size, _TILE), _INDEX)
    kept = new_readback(mask._descriptor.backend)
    grid = min(_blocks_for(mask), 8 * mask.device.multiprocessors)  # each ends with an atomic
    count_kept = library("array/compact")["count_kept"]
    count_kept(mask, mask.size, counts, kept.argument, grid=grid, block=BLOCK)
    return mask, cumsum(counts) if len(counts) > 1 else counts, kept


@planned
def _write_coordinates(mask: ArrayBase, ends: ArrayBase, axis: int, out: ArrayBase) -> None:
    stride = math.prod(mask.shape[axis + 1 :])
    _compact("Coordinate", mask, ends, (stride, mask.shape[axis], out))


@planned
def _move(how: str, mask: ArrayBase, ends: ArrayBase, source: ArrayBase, target: ArrayBase) -> None:
    word = WORDS[source.itemsize]
    pointers = pointer_as(source, word), pointer_as(target, word)
    _compact(f"{how}<{c_type(word)}>", mask, ends, pointers)


def _compact(move: str, mask: ArrayBase, ends: ArrayBase, members: tuple[Any, ...]) -> None:
    kernel = library("array/compact")[f"compact<{move}>"]
    kernel(mask, mask.size, ends, members, grid=_blocks_for(mask), block=BLOCK)


def _blocks_for(mask: ArrayBase) -> int:
    """With a warp for each tile."""
    return blocks(mask.size, _TILE * BLOCK // 32)


def _new_beside(array: A, shape: Ints, dtype: np.dtype) -> A:
    return type(array)(View.empty(array._descriptor.backend, shape, dtype))


def _start_of(array: ArrayBase, element: int = 0) -> ArrayBase:
    """A view of one element, which stands for all from there on, however many they are."""
    offset = element * array.itemsize
    descriptor = array._descriptor.of_view(Layout((), (), offset))
    return wrap(ArrayBase, array._buffer, array._offset + offset, descriptor)
