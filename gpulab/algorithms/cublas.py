"""`a @ b` by cuBLAS, which knows only Fortran order."""

import numpy as np

from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, empty
from gpulab.arrays.matmul import product_shape
from gpulab.core.device import current_backend
from gpulab.core.recording import refuse_in_a_graph
from gpulab.errors import ArgumentError, DataError


def cublas_matmul(a: Array, b: Array, *, out: Array | None = None) -> Array:
    refuse_in_a_graph("calls of cuBLAS")
    shape, dtype = product_shape(a.shape, b.shape), np.result_type(a.dtype, b.dtype)
    if dtype.char not in "fdFD":
        raise ArgumentError(
            f"cuBLAS takes float32, float64, complex64 and complex128, not {dtype}."
        )
    a, b = a if a.ndim == 2 else a[None], b if b.ndim == 2 else b[:, None]
    (m, k), n = a.shape, b.shape[1]
    if max(m, n, k) >= 2**31:
        raise DataError(f"cuBLAS counts each side in an int, which cannot hold {m} x {k} x {n}.")
    c = empty((m, n), dtype)
    # To cuBLAS, a matrix in C order is its transpose. So we ask for cᵀ = bᵀ aᵀ.
    (op_a, a), (op_b, b) = _packed(a, dtype), _packed(b, dtype)
    (at_a, at_b, at_c) = ((each.ptr, max(1, each.shape[1])) for each in (a, b, c))
    current_backend().cublas_gemm(dtype, op_b, op_a, n, m, k, 1.0, *at_b, *at_a, 0.0, *at_c)
    if out is None:
        return c.reshape(shape)
    out[...] = c.reshape(shape)
    return out


def _packed(matrix: Array, dtype: np.dtype) -> tuple[str, Array]:
    """The matrix in C order, or its transpose if that needs no copy."""
    op, stored = ("t", matrix.T) if matrix.f_contiguous else ("n", matrix)
    return op, asarray(stored, dtype, order="C")
