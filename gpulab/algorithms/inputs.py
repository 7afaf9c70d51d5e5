"""The rules that all algorithms share: NumPy in, NumPy out; `gl.Array` in, `gl.Array` out."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike

from gpulab.algorithms.conversion import host_array
from gpulab.arrays.array import Array
from gpulab.arrays.base import on_device_of
from gpulab.arrays.creation import asarray
from gpulab.arrays.exchange import from_cuda_array_interface
from gpulab.errors import DataError

P = ParamSpec("P")


def algorithm(function: Callable[P, Any]) -> Callable[P, Any]:
    """Runs `function` on the device of its arguments. If none is on one, downloads the result."""

    @functools.wraps(function)
    def wrapped(*arguments: P.args, **options: P.kwargs) -> Any:
        given: Any = [_shared(each) for each in arguments]
        named: Any = {name: _shared(each) for name, each in options.items()}
        arrays = [each for each in (*given, *named.values()) if isinstance(each, Array)]
        with on_device_of(*arrays):
            result = function(*given, **named)
        return result if arrays else _downloaded(result)

    return wrapped


def _shared(value: Any) -> Any:
    """An array of PyTorch or CuPy that is on the GPU stays there."""
    is_foreign = not isinstance(value, Array) and hasattr(value, "__cuda_array_interface__")
    return from_cuda_array_interface(Array, value) if is_foreign else value


def _downloaded(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_downloaded, result))
    if isinstance(result, Array):
        return result.get() if result.ndim else result.get()[()]
    return result


def numbers_in(name: str, values: ArrayLike, *ndims: int) -> Any:
    """`values` as an array, wherever it is. It must have one of `ndims` dimensions."""
    array = values if isinstance(values, Array) else host_array(name, values)
    if array.dtype.kind not in "biufc":
        raise DataError(f"{name} must hold numbers, not {array.dtype}.")
    if ndims and array.ndim not in ndims:
        wanted = " or ".join(map(str, ndims))
        raise DataError(f"{name} must be {wanted}-dimensional, but has the shape {array.shape}.")
    return array


def float_type(*arrays: Array | np.ndarray) -> np.dtype:
    """float32 if that holds all the arrays' values, and else float64."""
    dtype = np.result_type(np.float32, *(each.dtype for each in arrays))
    if dtype.kind == "c":
        raise DataError(f"This works on real numbers, not on {dtype}.")
    return dtype if dtype == np.float32 else np.dtype(np.float64)


def first_non_finite(name: str, array: Array | np.ndarray) -> str | None:
    """Such as "x[2, 0] is nan", or None if all is finite."""
    if np.isfinite(array).all():  # a kernel's work, for an array on the device
        return None
    values = np.asarray(array)
    place = np.argwhere(~np.isfinite(values))[0].tolist()
    return f"{name}{place} is {values[tuple(place)]}"


def packed(array: Array | np.ndarray, dtype: np.dtype) -> Array:
    """`array` on the device in C order, as a kernel takes it. It is copied only if it must be."""
    return asarray(array, dtype, order="C")


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise DataError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)
