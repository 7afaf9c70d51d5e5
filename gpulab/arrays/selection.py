"""Functions that choose elements by indices or masks, and the scans and differences beside them."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab.arrays import scan
from gpulab.arrays.array import Array
from gpulab.arrays.base import on_device_of
from gpulab.arrays.compaction import coordinates
from gpulab.arrays.creation import as_operand, ones
from gpulab.arrays.gather import gather, gathering
from gpulab.arrays.index_arrays import Selection
from gpulab.arrays.joining import concatenate, part_of
from gpulab.arrays.keys import along_axis, is_checked_by_kernels
from gpulab.arrays.layout import Shape, axis_in, is_fortran, sizes_in
from gpulab.arrays.manipulation import as_operands, broadcast_to
from gpulab.arrays.scatter import scatter
from gpulab.errors import ArgumentError, DataError

__all__ = [
    "argwhere", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "delete", "diff",
    "flatnonzero", "ix_", "nonzero", "put_along_axis", "take", "take_along_axis", "unravel_index",
]  # fmt: skip


def take(
    array: ArrayLike, indices: ArrayLike, axis: int | None = None, *, mode: str = "raise"
) -> Array:
    """The entries at `indices` along `axis`, or of the flattened array. See `Array.take`."""
    return _beside(indices, array).take(indices, axis, mode=mode)


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Array:
    """From each row or column, its own entries, such as those that `argsort` names."""
    array = _beside(indices, arr)
    arguments = array.ravel() if axis is None else array, indices, axis or 0
    if is_checked_by_kernels(indices):
        return _gather_along(*arguments)
    return gather(_along(*arguments))


def put_along_axis(arr: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Writes the entries that `take_along_axis` reads."""
    if not isinstance(arr, Array):
        raise ArgumentError(f"put_along_axis writes into a gl.Array, not a {type(arr).__name__}.")
    target = arr.ravel() if axis is None else arr
    scatter(values, _along(target, indices, axis or 0))
    if axis is None:  # which does nothing if that was a view
        arr[...] = target.reshape(arr.shape)


def _along(array: Array, indices: ArrayLike, axis: int) -> Selection:
    selection = along_axis(array, indices, axis_in(axis, array.shape))
    if (shape := selection.indices[0].shape) and len(shape) == array.ndim:
        return selection._replace(is_along=True)
    raise DataError(f"Indices of the shape {shape} need as many axes as {array.shape}.")


_gather_along = gathering(_along)


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    """Without the entries along `axis` that an index, a slice, indices or a mask name."""
    array = _beside(obj, arr).ravel() if axis is None else _beside(obj, arr)
    axis = axis_in(axis or 0, array.shape)
    with on_device_of(array):
        is_kept = ones(array.shape[axis], bool)
    if obj is None or obj is ... or isinstance(obj, bool):  # as keys, they would name all entries
        raise ArgumentError(f"delete takes an index, a slice, indices or a mask, not {obj!r}.")
    is_kept[list(obj) if isinstance(obj, tuple) and len(obj) != 1 else obj] = False
    return array[(*[slice(None)] * axis, is_kept)]


def ix_(*indices: ArrayLike) -> tuple[Array, ...]:
    """Index arrays or masks, each along an axis of its own, so that they choose a submatrix."""
    shaped = []
    for axis, each in enumerate(as_operands(*indices)):
        if each.ndim != 1:
            raise DataError(f"ix_ takes vectors, not the shape {each.shape}.")
        each = flatnonzero(each) if each.dtype == bool or not each.size else each
        shaped.append(each[(*[None] * axis, ..., *[None] * (len(indices) - axis - 1))])
    return tuple(shaped)


def _beside(other: Any, values: ArrayLike) -> Array:
    return as_operands(values, other)[0] if isinstance(other, Array) else as_operand(values)


def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    """For each axis, the coordinates of the elements that are not zero, in C order."""
    return as_operand(a).nonzero()


def flatnonzero(a: ArrayLike) -> Array:
    return as_operand(a).ravel().nonzero()[0]


def argwhere(a: ArrayLike) -> Array:
    """A row of coordinates for each element that is not zero."""
    return coordinates(as_operand(a)).T


def unravel_index(indices: ArrayLike, shape: Shape, order: str = "C") -> tuple[Array, ...]:
    """For each axis of `shape`, the coordinates of the elements with those numbers."""
    flat, sizes = as_operand(indices), sizes_in(shape)
    if is_fortran(order):
        return unravel_index(flat, sizes[::-1])[::-1]
    if flat.dtype.kind not in "iu":
        raise ArgumentError(f"Indices must be integers, not {flat.dtype}.")
    for index in (int(flat.min()), int(flat.max())) if flat.size else ():
        if not 0 <= index < math.prod(sizes):
            raise DataError(f"Index {index} is out of bounds for the shape {sizes}.")
    flat = flat.astype(np.int64)
    return tuple(flat // math.prod(sizes[axis + 1 :]) % n for axis, n in enumerate(sizes))


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Array | None = None
) -> Array:
    """The prefix sums along `axis`, or of the flattened array."""
    return _beside(out, a).cumsum(axis, dtype, out)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Array | None = None
) -> Array:
    return _beside(out, a).cumprod(axis, dtype, out)


def cumulative_sum(
    x: ArrayLike,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    """As `cumsum`, but it never flattens, and may start with the sum of nothing."""
    return scan.accumulate("Add", _with_axis(x, axis, out), axis, dtype, out, include_initial)


def cumulative_prod(
    x: ArrayLike,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    include_initial: bool = False,
) -> Array:
    return scan.accumulate("Multiply", _with_axis(x, axis, out), axis, dtype, out, include_initial)


def _with_axis(x: ArrayLike, axis: int | None, out: Array | None) -> Array:
    array = _beside(out, x)
    if axis is None and array.ndim > 1:
        raise DataError(f"An array of the shape {array.shape} needs an axis to go along.")
    return array


def diff(
    a: ArrayLike,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each entry along `axis` less the one before it, `n` times over. It undoes a `cumsum`."""
    if n < 0:
        raise DataError(f"Differences cannot be taken {n} times.")
    parts = as_operands(*(each for each in (prepend, a, append) if each is not None))
    array = parts[prepend is not None]
    axis = axis_in(axis, array.shape)
    if n and len(parts) > 1:
        one_entry = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
        array = concatenate([x if x.ndim else broadcast_to(x, one_entry) for x in parts], axis)
    for _ in range(min(n, array.shape[axis])):
        later, earlier = part_of(array, axis, 1, None), part_of(array, axis, None, -1)
        array = later != earlier if array.dtype == bool else later - earlier
    return array
