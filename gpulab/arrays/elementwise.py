"""Launches kernels/array/elementwise.cu on arrays of any strides."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpulab.arrays.base import ArrayBase, first_element, is_same_view, may_overlap, new_array
from gpulab.arrays.layout import merge_axes
from gpulab.arrays.library import BLOCK, blocks, c_type, library, work_type
from gpulab.errors import DataError

_ITEMS = 4  # per thread, as in elementwise.cu

Operand = ArrayBase | np.generic | complex  # a single number travels as an argument


def launch(name: str, work: np.dtype, operands: Sequence[Operand], out: ArrayBase) -> None:
    """Converts the operands to `work`, applies the operation, and converts the result for `out`."""
    inputs = [
        _without_overlap(each, out) if isinstance(each, ArrayBase) else _number(each, work)
        for each in operands
    ]
    if not out.size:
        return
    # Going through `out` in the order of its memory coalesces the writes.
    order = sorted(range(out.ndim), key=lambda axis: -abs(out.strides[axis]))
    shape, (out_strides, *strides) = merge_axes(
        tuple(out.shape[axis] for axis in order),
        [_element_strides(each, out.shape, order) for each in (out, *inputs)],
    )
    arguments = [
        (first_element(each), each.dtype.type(0), [its_strides])
        if isinstance(each, ArrayBase)
        else (None, each, [its_strides])
        for each, its_strides in zip(inputs, strides, strict=True)
    ]
    types = (work_type(work), out.dtype, *(each.dtype for each in inputs))
    kernel = library("array/elementwise")[_instance(name, len(shape), *types)]
    grid = blocks(out.size, BLOCK * _ITEMS)
    kernel(out.size, [shape], first_element(out), [out_strides], *arguments, grid=grid, block=BLOCK)


@functools.cache
def _instance(name: str, ndim: int, work: np.dtype, *arrays: np.dtype) -> str:
    struct, types = "".join(map(str.capitalize, name.split("_"))), ", ".join(map(c_type, arrays))
    return f"elementwise<{struct}, {c_type(work)}, {ndim}, {types}>"


def _element_strides(
    operand: ArrayBase | np.generic, shape: tuple[int, ...], order: list[int]
) -> tuple[int, ...]:
    if not isinstance(operand, ArrayBase):
        return (0,) * len(shape)
    strides = operand._layout.broadcast(shape).strides
    return tuple(strides[axis] // operand.itemsize for axis in order)


def _without_overlap(operand: ArrayBase, out: ArrayBase) -> ArrayBase:
    """In `a[1:] += a[:-1]`, one thread would read what another overwrites."""
    if is_same_view(operand, out) or not may_overlap(operand, out):
        return operand
    copy = new_array(ArrayBase, operand.shape, operand.dtype)
    launch("identity", operand.dtype, [operand], copy)
    return copy


def _number(value: Any, dtype: np.dtype) -> Any:
    try:
        return np.array(value, dtype)[()]
    except (OverflowError, ValueError, TypeError):
        raise DataError(f"{value!r} does not fit into {dtype}.") from None
