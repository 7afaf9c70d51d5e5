"""The functions of `pycuda.gpuarray` that make, join and choose between arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.compat import transfers
from gpulab.compat.devices import in_its_stream
from gpulab.compat.elementwise import evaluate
from gpulab.compat.gpuarray.arithmetic import number
from gpulab.compat.gpuarray.array import Allocator, GPUArray
from gpulab.compat.memory import mem_alloc


def zeros(
    shape: Any, dtype: DTypeLike = np.float64, allocator: Allocator = mem_alloc, order: str = "C"
) -> GPUArray:
    return _cleared(GPUArray(shape, dtype, allocator, order=order))


def ones(
    shape: Any, dtype: DTypeLike = np.float64, allocator: Allocator = mem_alloc, order: str = "C"
) -> GPUArray:
    return GPUArray(shape, dtype, allocator, order=order).fill(1)


def empty_like(other_ary: GPUArray, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
    if not isinstance(other_ary, GPUArray):
        raise TypeError(
            f"PyCUDA's _like functions take a GPUArray, not a {type(other_ary).__name__}. "
            "Use gpuarray.empty(a.shape, a.dtype)."
        )
    dtype = other_ary.dtype if dtype is None else dtype
    order = other_ary._order if order in ("A", "K") else order
    return GPUArray(other_ary.shape, dtype, other_ary.allocator, order=order)


def zeros_like(other_ary: GPUArray, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
    return _cleared(empty_like(other_ary, dtype, order))


def ones_like(other_ary: GPUArray, dtype: DTypeLike | None = None, order: str = "K") -> GPUArray:
    return empty_like(other_ary, dtype, order).fill(1)


def arange(*args: Any, dtype: DTypeLike | None = None, **named: Any) -> GPUArray:
    """`arange([start,] stop[, step][, dtype])`."""
    if args and isinstance(args[-1], np.dtype):
        args, dtype = args[:-1], args[-1]
    names = ("stop",) if len(args) == 1 and "stop" not in named else ("start", "stop", "step")
    given = {"start": 0, "step": 1} | dict(zip(names, args, strict=False)) | named
    if len(args) > 3 or set(given) != {"start", "stop", "step"}:
        raise ValueError("arange takes a stop, and perhaps a start, a step and a dtype.")
    start, stop, step = np.array([given["start"], given["stop"], given["step"]], dtype)
    size = max(0, math.ceil((stop - start) / step))
    return evaluate("first + (T)i * by", GPUArray(size, start.dtype), first=start, by=step)


@in_its_stream
def take(
    a: GPUArray, indices: GPUArray, out: GPUArray | None = None, stream: object = None
) -> GPUArray:
    out = GPUArray(indices.shape, a.dtype, a.allocator) if out is None else out
    out._as_array().set(a.ravel()._as_array().take(indices._as_array()))
    return out


def concatenate(arrays: Sequence[GPUArray], axis: int = 0, allocator: Any = None) -> GPUArray:
    shape = list(arrays[0].shape)
    shape[axis] = sum(each.shape[axis] for each in arrays)
    result, start = GPUArray(shape, arrays[0].dtype, allocator or arrays[0].allocator), 0
    for each in arrays:
        place = [slice(None)] * len(shape)
        place[axis] = slice(start, start := start + each.shape[axis])
        result[tuple(place)] = each
    return result


def stack(arrays: Sequence[GPUArray], axis: int = 0, allocator: Any = None) -> GPUArray:
    before = (slice(None),) * (axis if axis >= 0 else arrays[0].ndim + 1 + axis)
    return concatenate([each[*before, None] for each in arrays], len(before), allocator)


def _choice(expression: str) -> Callable[..., GPUArray]:
    @in_its_stream
    def choose(criterion: Any, then_: Any, else_: Any, out: Any = None, stream: Any = None) -> Any:
        if then_.dtype != else_.dtype:
            raise ValueError(f"The two choices differ in type: {then_.dtype} and {else_.dtype}.")
        out = empty_like(then_) if out is None else out
        return evaluate(expression, out, test=criterion, x=then_, y=else_)

    return choose


def _extreme(name: str) -> Callable[..., GPUArray]:
    @in_its_stream
    def extreme(a: Any, b: Any, out: Any = None, stream: object = None) -> Any:
        x, y = (a, b) if isinstance(a, GPUArray) else (b, a)
        y = y if isinstance(y, GPUArray) else number(y, x.dtype)
        return evaluate(f"{name}((T)x, (T)y)", empty_like(x) if out is None else out, x=x, y=y)

    return extreme


def _logical(expression: str) -> Callable[..., GPUArray]:
    def test(*values: Any, out: Any = None, allocator: Any = None) -> Any:
        operands = [each if isinstance(each, GPUArray) else np.bool_(each) for each in values]
        if out is None:
            shaped = [each for each in operands if isinstance(each, GPUArray) and each.shape]
            out = empty_like(shaped[0], np.bool_) if shaped else GPUArray((), np.bool_)
        return evaluate(expression, out, **dict(zip("xy", operands, strict=False)))

    return test


if_positive, where = _choice("test > 0 ? x : y"), _choice("test != 0 ? x : y")
minimum, maximum = _extreme("min"), _extreme("max")
logical_and, logical_or, logical_not = map(_logical, ("x && y", "x || y", "!x"))


def _cleared(array: GPUArray) -> GPUArray:
    transfers.fill(transfers.on_device(array.ptr, array.nbytes), 0)
    return array
