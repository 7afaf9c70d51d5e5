"""Functions that join, split and repeat arrays. Most are copies between views."""

import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab.arrays import elementwise
from gpulab.arrays.array import Array
from gpulab.arrays.base import check_out, misalignment, on_device_of
from gpulab.arrays.copying import WORDS, host_array, pointer_as
from gpulab.arrays.creation import as_operand, empty
from gpulab.arrays.layout import Axis, Ints, Shape, axis_in, sizes_in
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.manipulation import (
    as_operands,
    atleast_1d,
    atleast_2d,
)
from gpulab.arrays.planning import planned
from gpulab.errors import ArgumentError, DataError

__all__ = [
    "append", "array_split", "column_stack", "concat", "concatenate", "hstack", "repeat",
    "roll", "split", "stack", "tile", "vstack",
]  # fmt: skip

_SHORT_COPY = 2**24  # bytes, which take a GPU about as long as it takes the host to ask for them
_GROUP = 32  # arrays in one launch
_ITEMS = 4  # as in concatenate.cu


def concatenate(
    arrays: Iterable[ArrayLike],
    axis: int | None = 0,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The arrays one after the other along `axis`, or flattened, in their common type."""
    return _into(out, _concatenate(as_operands(*arrays), axis, dtype))


concat = concatenate


def stack(
    arrays: Iterable[ArrayLike],
    axis: int = 0,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Arrays of one shape as the entries along a new axis."""
    return _into(out, _stack(as_operands(*arrays), axis, dtype))


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """One below the other. A vector is a row."""
    return concatenate(map(atleast_2d, as_operands(*tup)), dtype=dtype)


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Side by side. Vectors make a longer vector."""
    arrays = [atleast_1d(each) for each in as_operands(*tup)]
    return concatenate(arrays, 1 if arrays and arrays[0].ndim > 1 else 0, dtype=dtype)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    """Side by side. A vector is a column."""
    return concatenate([x if x.ndim > 1 else x.reshape(x.size, 1) for x in as_operands(*tup)], 1)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    return concatenate((arr, values), axis)


@planned
def _concatenate(arrays: tuple[Array, ...], axis: int | None, dtype: DTypeLike | None) -> Array:
    if axis is None:
        arrays, axis = tuple(each.reshape(each.size) for each in arrays), 0
    first = _first_shape(arrays)
    axis = axis_in(axis, first)
    before, after = first[:axis], first[axis + 1 :]
    for shape in (each.shape for each in arrays):
        if len(shape) != len(first) or (shape[:axis], shape[axis + 1 :]) != (before, after):
            raise DataError(f"The shapes {first} and {shape} cannot be joined along axis {axis}.")
    length = sum(each.shape[axis] for each in arrays)
    return _join(arrays, (*before, length, *after), axis, dtype)


@planned
def _stack(arrays: tuple[Array, ...], axis: int, dtype: DTypeLike | None) -> Array:
    shape = _first_shape(arrays)
    for each in arrays:
        if each.shape != shape:
            raise DataError(f"The shapes {shape} and {each.shape} cannot be stacked.")
    axis = axis_in(axis, shape, len(shape) + 1)
    return _join(arrays, (*shape[:axis], len(arrays), *shape[axis:]), axis, dtype)


def _first_shape(arrays: tuple[Array, ...]) -> Ints:
    if not arrays:
        raise DataError("There are no arrays to join.")
    return arrays[0].shape


def _join(arrays: tuple[Array, ...], shape: Ints, axis: int, dtype: DTypeLike | None) -> Array:
    """With the axes before `axis` as rows, and the rest as columns, the arrays lie side by side."""
    result = empty(shape, _common_type(arrays, dtype))
    if result.size:
        matrix, end = result.reshape(math.prod(shape[:axis]), -1), 0
        for first in range(0, len(arrays), _GROUP):  # in a long list, the groups share their plans
            group = arrays[first : first + _GROUP]
            start, end = end, end + sum(each.size for each in group) // len(matrix)
            _side_by_side(matrix[:, start:end], group)
    return result


@planned
def _side_by_side(matrix: Array, arrays: tuple[Array, ...]) -> None:
    short, end = [], 0
    for each in (each for each in arrays if each.size):
        start, end = end, end + each.size // len(matrix)
        part = matrix[:, start:end]
        is_short = each.c_contiguous and each.dtype == part.dtype and each.nbytes <= _SHORT_COPY
        if is_short and not (part.c_contiguous and part.device.emulated):  # whose copies are quick
            short.append((each, start * each.itemsize))
        else:
            part.reshape(each.shape)[...] = each
    if short:
        _copy_all(matrix, short)


def _copy_all(matrix: Array, parts: list[tuple[Array, int]]) -> None:
    """Each part is an array, and the byte of the matrix's first row at which it starts."""
    rows, stride = len(matrix), matrix.strides[0]
    lengths = (n for each, start in parts for n in (misalignment(each), each.nbytes // rows, start))
    width = math.gcd(16, misalignment(matrix), stride, *lengths)
    members = []
    for each, start in parts:
        size, (_, cols) = elementwise.shape_struct([rows, each.nbytes // rows // width])
        members.append((pointer_as(each, WORDS[width]), start // width, size, cols))
    most = 4 if len(parts) <= 4 else _GROUP
    longest = max(size for _, _, size, _ in members)
    across = min(blocks(longest, BLOCK * _ITEMS), 4 * matrix.device.multiprocessors)
    library("array/concatenate")[f"concatenate<{c_type(WORDS[width])}, {most}>"](
        (members + members[:1] * (most - len(parts)),), pointer_as(matrix, WORDS[width]),
        stride // width, grid=(across, len(parts)), block=BLOCK,
    )  # fmt: skip


def _common_type(arrays: tuple[Array, ...], dtype: DTypeLike | None) -> np.dtype:
    types = list(dict.fromkeys(each.dtype for each in arrays))
    try:
        common = np.result_type(*types) if dtype is None else np.dtype(dtype)
        if all(np.can_cast(each, common, "same_kind") for each in types):
            return common
    except TypeError:
        pass
    listed, wanted = " and ".join(map(str, types)), "one type" if dtype is None else dtype
    raise ArgumentError(f"Arrays of {listed} cannot be joined as {wanted}. Use .astype() first.")


def _into(out: Array | None, result: Array) -> Array:
    if out is None:
        return result
    check_out(out, result.shape, result.dtype)
    out[...] = result
    return out


def part_of(array: Array, axis: int, start: int | None, stop: int | None) -> Array:
    """The slice along an axis that is counted from 0."""
    return array[(*[slice(None)] * axis, slice(start, stop))]


def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Views of the parts between those indices, or of so many parts, the longer ones first."""
    array = as_operand(ary)
    axis, cuts = axis_in(axis, array.shape), host_array(indices_or_sections).tolist()
    if not isinstance(cuts, list):
        if cuts < 1 or cuts != int(cuts):
            raise DataError(f"An array cannot be split into {cuts} parts.")
        length, longer = divmod(array.shape[axis], int(cuts))
        cuts = [part * length + min(part, longer) for part in range(1, int(cuts))]
    return [part_of(array, axis, *ends) for ends in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """As `array_split`, but a number of parts must divide the length."""
    parts = array_split(ary, indices_or_sections, axis)
    if not host_array(indices_or_sections).ndim and parts[0].shape != parts[-1].shape:
        raise DataError(
            f"Axis {axis} does not divide into {len(parts)} equal parts. Use gl.array_split."
        )
    return parts


def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Each entry along `axis`, or of the flattened array, as many times as `repeats` says."""
    with on_device_of(a, repeats):
        return as_operand(a).repeat(repeats, axis)


def tile(A: ArrayLike, reps: Shape) -> Array:
    """The whole array, repeated so many times along each of the last axes."""
    return _tile(as_operand(A), sizes_in(reps))


@planned
def _tile(array: Array, reps: Ints) -> Array:
    extra = len(reps) - array.ndim
    pairs = list(zip((1,) * -extra + reps, (1,) * extra + array.shape, strict=True))
    apart = array.reshape([length for _, n in pairs for length in (1, n)])
    tiles = empty([length for pair in pairs for length in pair], array.dtype)
    tiles[...] = apart
    return tiles.reshape([times * n for times, n in pairs])


def roll(a: ArrayLike, shift: int | Ints, axis: Axis = None) -> Array:
    """Shifted along those axes, or flattened. What leaves at one end comes back at the other."""
    return _roll(as_operand(a), shift, axis)


@planned
def _roll(array: Array, shift: Any, axis: Any) -> Array:
    if axis is None:
        return _roll(array.reshape(array.size), shift, 0).reshape(array.shape)
    shifts, axes = ([*each] if np.iterable(each) else [each] for each in (shift, axis))
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise DataError(f"{len(shifts)} shifts do not fit {len(axes)} axes.")
    totals = [0] * array.ndim
    for amount, each in (
        itertools.product(shifts, axes)
        if len(shifts) != len(axes)
        else zip(shifts, axes, strict=True)
    ):
        totals[axis_in(each, array.shape)] += operator.index(amount)
    # A shifted axis has two parts, which change places.
    moves = []
    for total, length in zip(totals, array.shape, strict=True):
        cut = total % max(length, 1)
        swapped = [(slice(cut, None), slice(-cut)), (slice(cut), slice(-cut, None))]
        moves.append(swapped if cut else [(slice(None), slice(None))])
    result = empty(array.shape, array.dtype)
    for move in itertools.product(*moves):
        result[(*(to for to, _ in move), ...)] = array[(*(origin for _, origin in move), ...)]
    return result
