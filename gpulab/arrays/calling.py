"""Makes an operation of `arithmetic` into a function that is called as a NumPy ufunc is."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from gpulab.arrays.arithmetic import apply, operation
from gpulab.arrays.array import Array
from gpulab.arrays.base import check_out, on_device_of
from gpulab.arrays.creation import DType, asarray


class Unary(Protocol):
    def __call__(
        self, x: ArrayLike, /, out: Array | None = None, *, dtype: DType = None, where: Any = True
    ) -> Array: ...


class Binary(Protocol):
    def __call__(
        self,
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        out: Array | None = None,
        *,
        dtype: DType = None,
        where: Any = True,
    ) -> Array: ...


def unary(name: str) -> Unary:
    run = operation(Array, name)

    def function(x: Any, /, out: Any = None, *, dtype: DType = None, where: Any = True) -> Array:
        if dtype is None and where is True:
            return run(out, x)
        return _with_options(name, (x,), out, dtype, where)

    return _named(function, name)


def binary(name: str) -> Binary:
    run = operation(Array, name)

    def function(
        x1: Any, x2: Any, /, out: Any = None, *, dtype: DType = None, where: Any = True
    ) -> Array:
        if dtype is None and where is True:
            return run(out, x1, x2)
        return _with_options(name, (x1, x2), out, dtype, where)

    return _named(function, name)


def _named(function: Any, name: str) -> Any:
    """Pickle and `help` find a function by these."""
    function.__module__, function.__name__, function.__qualname__ = "gpulab", name, name
    meaning = "1 / (1 + exp(-x))" if name == "sigmoid" else f"numpy.{name}"
    function.__doc__ = f"As {meaning}, of each element, on the device."
    return function


def _with_options(name: str, values: tuple[Any, ...], out: Any, dtype: DType, where: Any) -> Array:
    run = operation(Array, name, None if dtype is None else np.dtype(dtype))
    if where is True or out is None:  # in a new array, NumPy leaves the other elements undefined
        return run(out, *values)
    with on_device_of(out, where, *values):
        mask = asarray(where, bool)
        if name == "power" and np.ndim(values[1]):
            base, exponents = values[0], asarray(values[1])
            if exponents.dtype.kind == "i":  # the mask may hide negative ones, which are refused
                exponents = apply(Array, "where", (mask, exponents, False), None)
            values = base, exponents
        result = run(None, *values)
        check_out(out, result.shape, result.dtype, may_be_larger=True)
        return apply(Array, "where", (mask, asarray(result, out.dtype), out), out)
