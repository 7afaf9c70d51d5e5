"""Operations on each element, with NumPy's broadcasting and promotion."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulab.arrays.array import Array, first_element, may_overlap, on_device_of
from gpulab.arrays.creation import asarray, empty
from gpulab.arrays.layout import merge_axes
from gpulab.arrays.library import BLOCK, blocks, c_type, library, work_type
from gpulab.errors import ArgumentError, DataError

# Each is a struct of that name in kernels/array/operations.cuh.
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_FOR_COMPLEX_TOO = {
    "add", "subtract", "multiply", "divide", "power", "equal", "not_equal", "positive", "negative",
    "square", "conjugate", "absolute", "exp", "log", "isnan", "isfinite", "where",
}  # fmt: skip
OPERATIONS = _COMPARISONS | _FOR_COMPLEX_TOO | {
    "floor_divide", "remainder", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor",
    "invert", "sign", "sqrt", "log1p", "sin", "cos", "tanh", "sigmoid",
}  # fmt: skip
_ITEMS = 4  # per thread, as in elementwise.cu

Operand = Array | np.generic | complex


def apply(name: str, *values: Any, out: Array | None = None) -> Array:
    """The operation that NumPy calls `name`."""
    with on_device_of(*values, out):
        operands = [as_operand(each) for each in values]
        work, result = _types(name, *map(_kind_of, operands))
        shape = broadcast_shape(*operands)
        if name == "power":
            name, operands = _simplify_power(work, *operands)
        if out is None:
            out = empty(shape, result)
        else:
            check_out(out, shape, result, may_be_larger=True)
        launch(name, work, operands, out)
    return out


def as_operand(value: Any) -> Operand:
    """Single numbers stay on the host, and travel as arguments."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    return (
        value
        if isinstance(value, Array | np.number | np.bool_ | int | float | complex)
        else asarray(value)
    )


def broadcast_shape(*operands: Operand) -> tuple[int, ...]:
    shapes = [each.shape for each in operands if isinstance(each, Array)]
    try:
        return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise DataError(f"The shapes {listed} cannot be broadcast together.") from None


def check_out(
    out: Any,
    shape: tuple[int, ...],
    dtype: np.dtype,
    may_be_larger: bool = False,
    may_be_on_host: bool = False,
) -> None:
    if not (isinstance(out, Array) or (may_be_on_host and isinstance(out, np.ndarray))):
        raise ArgumentError(
            f"The result is on the device, and cannot go into a {type(out).__name__}. "
            "Use a gl.Array as the output, or call .get() first."
        )
    if out.shape != shape and not (may_be_larger and fits_into(shape, out.shape)):
        raise DataError(f"A result of the shape {shape} cannot go into an array of {out.shape}.")
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise ArgumentError(f"A result of {dtype} cannot go into an array of {out.dtype}.")


def fits_into(shape: tuple[int, ...], larger: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(larger), strict=False)
    return len(shape) <= len(larger) and all(ours in (1, theirs) for ours, theirs in pairs)


def launch(name: str, work: np.dtype, operands: Sequence[Operand], out: Array) -> None:
    """Converts the operands to `work`, applies the operation, and converts the result for `out`."""
    inputs = [
        _out_of_harms_way(each, out) if isinstance(each, Array) else _number(each, work)
        for each in operands
    ]
    if not out.size:
        return
    # Going through `out` in the order of its memory coalesces the writes.
    order = sorted(range(out.ndim), key=lambda axis: -abs(out.strides[axis]))
    strides = [_steps(each, out.shape, order) for each in (out, *inputs)]
    shape, (out_steps, *steps) = merge_axes(tuple(out.shape[axis] for axis in order), strides)
    arguments = [
        (first_element(each), each.dtype.type(0), [step])
        if isinstance(each, Array)
        else (None, each, [step])
        for each, step in zip(inputs, steps, strict=True)
    ]
    types = (work_type(work), out.dtype, *(each.dtype for each in inputs))
    kernel = library("array/elementwise")[_instance(name, len(shape), *types)]
    grid = blocks(out.size, BLOCK * _ITEMS)
    kernel(out.size, [shape], first_element(out), [out_steps], *arguments, grid=grid, block=BLOCK)


@functools.cache
def _instance(name: str, ndim: int, work: np.dtype, *arrays: np.dtype) -> str:
    struct, types = "".join(map(str.capitalize, name.split("_"))), ", ".join(map(c_type, arrays))
    return f"elementwise<{struct}, {c_type(work)}, {ndim}, {types}>"


def _steps(
    operand: Array | np.generic, shape: tuple[int, ...], order: list[int]
) -> tuple[int, ...]:
    if not isinstance(operand, Array):
        return (0,) * len(shape)
    strides = operand._layout.broadcast(shape).strides
    return tuple(strides[axis] // operand.itemsize for axis in order)


def _out_of_harms_way(operand: Array, out: Array) -> Array:
    """In `a[1:] += a[:-1]`, one thread would read what another overwrites."""
    is_same = (operand.ptr, operand._layout, operand.itemsize) == (
        out.ptr,
        out._layout,
        out.itemsize,
    )
    return operand.copy() if not is_same and may_overlap(operand, out) else operand


def _number(value: Any, dtype: np.dtype) -> Any:
    try:
        return np.array(value, dtype)[()]
    except (OverflowError, ValueError, TypeError):
        raise DataError(f"{value!r} does not fit into {dtype}.") from None


def _kind_of(operand: Operand) -> np.dtype | type:
    """Python's own numbers give way to the type of an array, so only their kind counts."""
    if isinstance(operand, Array | np.generic):
        return operand.dtype
    if isinstance(operand, bool):
        return np.dtype(bool)
    return next(kind for kind in (int, float, complex) if isinstance(operand, kind))


@functools.cache
def _types(name: str, *kinds: Any) -> tuple[np.dtype, np.dtype]:
    """The type to work in and that of the result."""
    try:
        if name == "where":
            result = np.result_type(*(k() if isinstance(k, type) else k for k in kinds[1:]))
            inputs = [result]
        else:
            ufunc = np.tanh if name == "sigmoid" else getattr(np, name)
            *inputs, result = ufunc.resolve_dtypes((*kinds, None))
        work = np.result_type(*inputs)
    except TypeError:
        work = None
    if work is None or (work.kind == "c" and name not in _FOR_COMPLEX_TOO):
        listed = " and ".join(getattr(each, "__name__", str(each)) for each in kinds)
        raise ArgumentError(f"There is no {name} of {listed}. Convert with .astype() first.")
    # Any integer can be compared with an array of small ones.
    is_widened = name in _COMPARISONS and work.kind in "iu" and work.itemsize < 8
    return (np.dtype(np.int64) if is_widened else work), result


def _simplify_power(work: np.dtype, base: Operand, exponent: Any) -> tuple[str, list[Operand]]:
    """pow() is slow, and not exact even for a square."""
    is_array = isinstance(exponent, Array)
    if work.kind == "i" and np.size(exponent) and (exponent.min() if is_array else exponent) < 0:
        raise DataError("Integers have no negative powers. Convert with .astype(np.float32) first.")
    if not is_array and exponent == 2:
        return "square", [base]
    if not is_array and exponent == 0.5 and work.kind == "f":
        return "sqrt", [base]
    return "power", [base, exponent]
