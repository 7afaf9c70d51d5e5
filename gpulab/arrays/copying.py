"""Copies between arrays of any strides and types, each in the fastest way that applies."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.arrays import elementwise
from gpulab.arrays.array import Array, first_element, may_overlap, on_device_of
from gpulab.arrays.creation import asarray, empty
from gpulab.arrays.layout import Layout, merge_axes
from gpulab.arrays.library import blocks, c_type, library
from gpulab.errors import DataError

_TILE, _BLOCK = 64, (32, 8)  # as in transpose.cu


def copy(array: Array, dtype: DTypeLike | None, order: str) -> Array:
    with on_device_of(array):
        twin = empty(array.shape, array.dtype if dtype is None else dtype, order)
        assign(twin, array)
    return twin


def assign(target: Array, values: Any) -> None:
    """`target[...] = values`. As in NumPy, any type is cast."""
    with on_device_of(target, values):
        is_on_host = not (isinstance(values, Array) or hasattr(values, "__cuda_array_interface__"))
        if is_on_host and np.ndim(values) == 0 and target.dtype.kind in "biufc":
            elementwise.launch("positive", target.dtype, [values], target)
            return
        source = asarray(values, target.dtype if is_on_host else None)
        while source.ndim > target.ndim and len(source) == 1:
            source = source[0]
        if not elementwise.fits_into(source.shape, target.shape):
            raise DataError(f"Values of the shape {source.shape} cannot fill {target.shape}.")
        if source.dtype == target.dtype:
            _move(target, source._view(source._layout.broadcast(target.shape)))
        else:
            elementwise.launch("positive", source.dtype, [source], target)


def _move(target: Array, source: Array) -> None:
    source_address, target_address = source.ptr, target.ptr  # a freed array is an error
    if not target.size or (source_address, source.strides) == (target_address, target.strides):
        return
    if may_overlap(source, target):
        source = source.copy()
    if source.c_contiguous and target.c_contiguous:
        target._gpulab_view.copy_from(source._gpulab_view)
        return
    target, source = as_words(target), as_words(source)
    if not _transpose(target, source):
        elementwise.launch("positive", source.dtype, [source], target)


def as_words(array: Array) -> Array:
    """Each element as a row of integers, so that one kernel can move any type, records included."""
    width = next(width for width in (8, 4, 2, 1) if array.dtype.alignment % width == 0)
    width = 8 if array.dtype == np.complex64 else width
    shape, strides, offset = array._layout
    layout = Layout((*shape, array.itemsize // width), (*strides, width), offset)
    return array._view(layout, np.dtype(f"u{width}"))


def _transpose(target: Array, source: Array) -> bool:
    """Copies through tiles, if the arrays are stacks of matrices in opposite orders."""
    order = sorted(range(target.ndim), key=lambda axis: -abs(target.strides[axis]))
    steps = [
        tuple(each.strides[axis] // each.itemsize for axis in order) for each in (source, target)
    ]
    shape, merged = merge_axes(tuple(target.shape[axis] for axis in order), steps)
    if len(shape) not in (2, 3):
        return False
    count, cols, rows = [1, *shape][-3:]
    (in_matrix, in_col, in_row), (out_matrix, out_row, out_col) = ([0, *m][-3:] for m in merged)
    if (in_col, out_col) != (1, 1) or not 16 <= min(rows, cols) <= max(rows, cols) < 2**31:
        return False
    kernel = library("array/transpose")[f"transpose<{c_type(source.dtype)}>"]
    matrices = (
        first_element(source),
        (in_matrix, in_row),
        first_element(target),
        (out_matrix, out_row),
    )
    kernel(
        *matrices, rows, cols, grid=count * blocks(rows, _TILE) * blocks(cols, _TILE), block=_BLOCK
    )
    return True
