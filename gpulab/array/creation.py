"""Making arrays on the current device. As in NumPy, the default type is float64."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab.array.array import Array
from gpulab.core.buffer import View
from gpulab.core.device import current_backend, device
from gpulab.errors import ArgumentError

Shape = SupportsIndex | Sequence[SupportsIndex]


def asarray(values: ArrayLike, dtype: DTypeLike | None = None, order: str | None = None) -> Array:
    """`values` on the current device. An array that is already there, of that type, is returned."""
    if (
        isinstance(values, Array)
        and values.device == device()
        and (dtype is None or values.dtype == dtype)
    ):
        return values
    host = np.asarray(values, dtype)
    array = empty(host.shape, host.dtype)
    array.set(host)
    return array


def empty(shape: Shape, dtype: DTypeLike = np.float64) -> Array:
    """An array that holds leftovers. On the emulator, floats are NaN, to make that plain."""
    element = np.dtype(dtype).newbyteorder("=")
    if element.hasobject or element.kind not in "biufcSV" or element.shape:
        raise ArgumentError(f"A device array holds numbers or records of numbers, not {element}.")
    return Array(View.empty(current_backend(), _sizes(shape), element))


def zeros(shape: Shape, dtype: DTypeLike = np.float64) -> Array:
    array = empty(shape, dtype)
    if array.nbytes:
        current_backend().clear(array.ptr, array.nbytes)
    array._gpulab_view.buffer.is_filled = True
    return array


def empty_like(array: Array | np.ndarray, dtype: DTypeLike | None = None) -> Array:
    return empty(array.shape, array.dtype if dtype is None else dtype)


def zeros_like(array: Array | np.ndarray, dtype: DTypeLike | None = None) -> Array:
    return zeros(array.shape, array.dtype if dtype is None else dtype)


def _sizes(shape: Any) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise ArgumentError(f"A shape needs integers, not {shape!r}.") from None
    if any(size < 0 for size in sizes):
        raise ArgumentError(f"A shape cannot have a negative size, as {sizes} does.")
    return sizes
