"""`a @ b` for vectors, matrices and stacks of them, of any types and strides."""

import numpy as np
from numpy.typing import ArrayLike

from gpulab.arrays.base import (
    A,
    ArrayBase,
    as_scalar,
    check_out,
    first_element,
    may_overlap,
    new_array,
    on_device_of,
)
from gpulab.arrays.copying import assign, convert, reshape
from gpulab.arrays.gemm import gemm
from gpulab.arrays.library import c_type, work_type
from gpulab.arrays.segmented import Reduction, reduce_axes, summation
from gpulab.errors import DataError


def matmul(cls: type[A], a: ArrayLike, b: ArrayLike, out: A | None = None) -> A:
    with on_device_of(a, b, out):
        left, right = convert(cls, a), convert(cls, b)
        shape = product_shape(left.shape, right.shape)
        dtype = np.result_type(left.dtype, right.dtype)
        if out is not None:
            check_out(out, shape, dtype)
        left, right = convert(cls, left, dtype), convert(cls, right, dtype)
        if 1 in (left.ndim, right.ndim):
            result = _times_vector(left, right)
        else:
            is_usable = (
                out is not None
                and out.dtype == dtype
                and out.itemsize in out.strides[-2:]
                and not (may_overlap(out, left) or may_overlap(out, right))
            )
            result = out if out is not None and is_usable else new_array(cls, shape, dtype)
            _times_matrix(left, right, result)
        if out is None:
            return as_scalar(convert(cls, result, dtype))
        assign(out, result)
        return out


def product_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    problem = f"Cannot multiply the shapes {a} and {b}"
    if not (a and b):
        raise DataError(f"{problem}: for a single number, use *.")
    if a[-1] != b[-2:][0]:
        raise DataError(f"{problem}: the inner sizes {a[-1]} and {b[-2:][0]} differ.")
    try:
        stack = np.broadcast_shapes(a[:-2], b[:-2]) if len(a) > 2 or len(b) > 2 else ()
    except ValueError:
        raise DataError(f"{problem}: the stacks {a[:-2]} and {b[:-2]} differ.") from None
    return (*stack, *a[-2:-1], *b[-2:][1:])


def _times_vector(a: A, b: A) -> A:
    """Each element is used once, so tiles would gain nothing. This is a reduction."""
    matrix, vector, axis = (a, b, a.ndim - 1) if b.ndim == 1 else (b, a, b.ndim - 2)
    work = work_type(a.dtype)
    weights = first_element(vector), vector.strides[0] // vector.itemsize
    struct = f"Dot<{c_type(work)}, {c_type(a.dtype)}>"
    return reduce_axes(
        matrix, (axis,), Reduction(struct, work, (work.type(0), *weights), summation(work).struct)
    )


def _times_matrix(a: ArrayBase, b: ArrayBase, out: ArrayBase) -> None:
    if out.ndim > 2 and b.ndim == 2 and a.c_contiguous and out.c_contiguous and a.size:
        a, out = reshape(a, -1, len(b)), reshape(out, a.size // len(b), b.shape[1])
    if out.ndim > 2:
        a, b = (x._view(x._layout.broadcast(out.shape[:-2] + x.shape[-2:])) for x in (a, b))
        for matrices in zip(a, b, out, strict=True):
            _times_matrix(*matrices)
    elif out.shape[1] == 1 or len(out) == 1:
        assign(out, _times_vector(a, b[:, 0])[:, None] if len(out) != 1 else _times_vector(a[0], b))
    elif out.strides[1] == out.itemsize:
        gemm(a, b, out)
    else:
        gemm(b.T, a.T, out.T)  # in Fortran order, the same bytes are the transpose in C order
