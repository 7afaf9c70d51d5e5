"""Sums, extremes and their places along any axes, as in NumPy. Results stay on the device."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab.arrays.array import Array, on_device_of
from gpulab.arrays.creation import asarray
from gpulab.arrays.elementwise import check_out
from gpulab.arrays.folding import Reduction, adding, fold
from gpulab.arrays.layout import axes_in
from gpulab.arrays.library import c_type, work_type
from gpulab.arrays.methods import Axis
from gpulab.errors import ArgumentError, DataError


def sum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Array:
    with on_device_of(a, out):
        array = asarray(a)
        c_type(array.dtype)  # refuses what is no number
        result = np.sum(np.empty(0, array.dtype), dtype=dtype).dtype
        total = reduce(array, axis, adding(work_type(result)), keepdims)
        return _deliver(total, result, out)


def mean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    keepdims: bool = False,
) -> Array:
    with on_device_of(a, out):
        array = asarray(a)
        result = np.result_type(array.dtype, 1.0) if dtype is None else np.dtype(dtype)
        count = math.prod(array.shape[each] for each in axes_in(axis, array.shape))
        total = reduce(array, axis, adding(work_type(result)), keepdims)
        return _deliver(total / count, result, out)


def min(a: ArrayLike, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _extreme("min", a, axis, out, keepdims)


def max(a: ArrayLike, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _extreme("max", a, axis, out, keepdims)


def argmin(
    a: ArrayLike, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    return _extreme("argmin", a, axis, out, keepdims)


def argmax(
    a: ArrayLike, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
) -> Array:
    return _extreme("argmax", a, axis, out, keepdims)


def any(a: ArrayLike, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _test("BitwiseOr", False, a, axis, out, keepdims)


def all(a: ArrayLike, axis: Axis = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return _test("BitwiseAnd", True, a, axis, out, keepdims)


def reduce(array: Array, axis: Axis, reduction: Reduction, keepdims: bool) -> Array:
    axes = axes_in(axis, array.shape)
    if reduction.state.names is None:  # no place is wanted, so the order of memory will do
        axes = tuple(sorted(axes, key=lambda each: -abs(array.strides[each])))
    result = fold(array, axes, reduction)
    ones = [1 if each in axes else length for each, length in enumerate(array.shape)]
    return result.reshape(ones) if keepdims else result


def _extreme(name: str, a: ArrayLike, axis: Axis, out: Array | None, keepdims: bool) -> Array:
    with on_device_of(a, out):
        array, is_max = asarray(a), name.endswith("max")
        dtype = work_type(array.dtype)
        if dtype.kind not in "biuf":
            raise ArgumentError(f"There is no {name} of {dtype}, which has no order.")
        if 0 in (array.shape[each] for each in axes_in(axis, array.shape)):
            raise DataError(f"There is no {name} of nothing: the shape is {array.shape}.")
        worst = _limits(dtype)[not is_max]
        if not name.startswith("arg"):
            struct = f"Fold<{'Maximum' if is_max else 'Minimum'}, {c_type(dtype)}>"
            best = reduce(array, axis, Reduction(struct, dtype, (worst,)), keepdims)
            return _deliver(best, array.dtype, out)
        struct = f"Find<{'Greater' if is_max else 'Less'}, {c_type(dtype)}>"
        state = np.dtype([("value", dtype), ("place", np.int64)], align=True)
        found = reduce(array, axis, Reduction(struct, state, ((worst, 2**63 - 1),)), keepdims)
        places = found._view(found._layout._replace(offset=8), state["place"])
        return _deliver(places, places.dtype, out)


def _test(
    operation: str, nothing: bool, a: ArrayLike, axis: Axis, out: Array | None, keepdims: bool
) -> Array:
    with on_device_of(a, out):
        reduction = Reduction(f"Fold<{operation}, bool>", np.dtype(bool), (nothing,))
        return _deliver(reduce(asarray(a), axis, reduction, keepdims), reduction.state, out)


def _limits(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-math.inf, math.inf)


def _deliver(result: Array, dtype: np.dtype, out: Array | None) -> Array:
    if out is None:
        return asarray(result, dtype, order="C")
    check_out(out, result.shape, dtype)
    out[...] = result
    return out
