"""Whole arrays down to one element, which stays on the device. A sum keeps the array's type.

The arrays here are of the class `GPUArray`, which is defined on top of this module.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.compat.devices import in_its_stream
from gpulab.compat.dtypes import dtype_to_ctype
from gpulab.compat.elementwise import compare_orders
from gpulab.compat.gpuarray.arithmetic import common_dtype
from gpulab.compat.reduction import ReductionKernel

_kernel = functools.cache(ReductionKernel)


@in_its_stream
def subset_sum(
    subset: Any,
    a: Any,
    dtype: DTypeLike | None = None,
    stream: object = None,
    allocator: Any = None,
) -> Any:
    return _reduce(a.dtype if dtype is None else dtype, "0", "a + b", subset, allocator, x=a)


@in_its_stream
def subset_dot(
    subset: Any,
    a: Any,
    b: Any,
    dtype: DTypeLike | None = None,
    stream: object = None,
    allocator: Any = None,
) -> Any:
    """The sum of all products, whatever the shapes. It is no product of matrices."""
    compare_orders(a, b)
    dtype = common_dtype(a, b) if dtype is None else dtype
    return _reduce(dtype, "0", "a + b", subset, allocator, x=a, y=b)


@in_its_stream
def subset_min(subset: Any, a: Any, stream: object = None) -> Any:
    return _reduce(a.dtype, _limits(a.dtype)[1], "min(a, b)", subset, None, x=a)


@in_its_stream
def subset_max(subset: Any, a: Any, stream: object = None) -> Any:
    return _reduce(a.dtype, _limits(a.dtype)[0], "max(a, b)", subset, None, x=a)


sum, dot, min, max = (
    functools.partial(each, None) for each in (subset_sum, subset_dot, subset_min, subset_max)
)


@in_its_stream
def any(a: Any, stream: object = None, allocator: Any = None) -> Any:
    return _reduce(np.bool_, "false", "a || b", None, allocator, x=a)


@in_its_stream
def all(a: Any, stream: object = None, allocator: Any = None) -> Any:
    return _reduce(np.bool_, "true", "a && b", None, allocator, x=a)


def _reduce(
    dtype: DTypeLike,
    neutral: str,
    expression: str,
    subset: Any,
    allocator: Any,
    **factors: Any,
) -> Any:
    arrays = factors if subset is None else {"subset": subset, **factors}
    index = "i" if subset is None else "subset[i]"
    product = " * ".join(f"out_type({name}[{index}])" for name in factors)
    parameters = (f"const {dtype_to_ctype(each.dtype)} *{name}" for name, each in arrays.items())
    kernel = _kernel(
        np.dtype(dtype), neutral, expression, product, ", ".join(parameters), "gpuarray_reduce"
    )
    return kernel(*arrays.values(), allocator=allocator)


def _limits(dtype: np.dtype) -> tuple[str, str]:
    if dtype.kind not in "iuf":
        raise TypeError(f"There is no min or max of {dtype}.")
    if dtype.kind == "f":
        return "-INFINITY", "INFINITY"
    return "std::numeric_limits<out_type>::lowest()", "std::numeric_limits<out_type>::max()"
