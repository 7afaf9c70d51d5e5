"""Making arrays on the current device. As in NumPy, the default type is float64."""

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab.arrays import exchange
from gpulab.arrays.array import Array, is_fortran
from gpulab.arrays.layout import sizes_in
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.core.buffer import View
from gpulab.core.device import current_backend, device
from gpulab.errors import ArgumentError, DataError

Shape = SupportsIndex | Sequence[SupportsIndex]


def asarray(values: Any, dtype: DTypeLike | None = None, order: str | None = None) -> Array:
    """`values` on the current device. What is already there, as asked for, is not copied.

    Values from the host arrive in C order, unless `order` is "F".
    """
    if hasattr(values, "_as_array"):  # a GPUArray of the PyCUDA stand-in
        values = values._as_array()
    elif not isinstance(values, Array) and hasattr(values, "__cuda_array_interface__"):
        values = exchange.from_cuda_array_interface(values)
    if isinstance(values, Array) and values.device == device():
        has_order = order is None or (values.T if is_fortran(order) else values).c_contiguous
        has_type = dtype is None or values.dtype == dtype
        if has_order and has_type:
            return values
        return values.astype(values.dtype if dtype is None else dtype, order or "C")
    try:
        host = np.asarray(values, dtype)
    except (ValueError, OverflowError) as error:
        raise DataError(f"These values do not make an array: {error}") from None
    array = empty(host.shape, host.dtype, order or "C")
    array.set(host)
    return array


def empty(shape: Shape, dtype: DTypeLike = np.float64, order: str = "C") -> Array:
    """An array that holds leftovers. On the emulator, floats are NaN, to make that plain."""
    element = np.dtype(dtype).newbyteorder("=")
    if element.hasobject or element.kind not in "biufcSV" or element.shape:
        raise ArgumentError(f"A device array holds numbers or records of numbers, not {element}.")
    if is_fortran(order):
        return empty(sizes_in(shape)[::-1], element).T
    return Array(View.empty(current_backend(), sizes_in(shape), element))


def zeros(shape: Shape, dtype: DTypeLike = np.float64, order: str = "C") -> Array:
    array = empty(shape, dtype, order)
    array._gpulab_view.clear()
    return array


def full(
    shape: Shape, fill_value: ArrayLike, dtype: DTypeLike | None = None, order: str = "C"
) -> Array:
    array = empty(shape, np.asarray(fill_value).dtype if dtype is None else dtype, order)
    array[...] = fill_value
    return array


def ones(shape: Shape, dtype: DTypeLike = np.float64, order: str = "C") -> Array:
    return full(shape, 1, dtype, order)


def empty_like(array: Array | np.ndarray, dtype: DTypeLike | None = None) -> Array:
    return empty(array.shape, array.dtype if dtype is None else dtype)


def zeros_like(array: Array | np.ndarray, dtype: DTypeLike | None = None) -> Array:
    return zeros(array.shape, array.dtype if dtype is None else dtype)


def ones_like(array: Array | np.ndarray, dtype: DTypeLike | None = None) -> Array:
    return ones(array.shape, array.dtype if dtype is None else dtype)


def eye(n: int, *, dtype: DTypeLike = np.float64) -> Array:
    matrix = zeros((n, n), dtype)
    matrix.reshape(-1)[:: n + 1] = 1
    return matrix


def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: DTypeLike | None = None
) -> Array:
    start, stop = (0, start) if stop is None else (start, stop)
    if step == 0 or not math.isfinite((stop - start) / step):
        raise DataError(f"There is no counting from {start} to {stop} in steps of {step}.")
    exact = np.result_type(np.int64, start, stop, step)
    count = math.ceil((stop - start) / step) if exact.kind == "f" else -((start - stop) // step)
    array = empty(max(0, int(count)), exact)
    if array.size:
        kernel = library("array/count")[f"count<{c_type(exact)}>"]
        kernel(array, array.size, start, step, grid=blocks(array.size, BLOCK), block=BLOCK)
    return asarray(array, dtype)
