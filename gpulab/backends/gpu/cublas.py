"""cuBLAS through scikit-cuda."""

import functools
from typing import Any

import numpy as np

from gpulab.backends.gpu import scikit_cuda
from gpulab.backends.gpu.context import Context
from gpulab.errors import Error

_LETTERS = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}


def gemm(context: Context, dtype: np.dtype, *arguments: Any) -> None:
    """The arguments are those of `cublasSgemm`, after its handle."""
    with context:
        cublas, handle = _opened()
        try:
            getattr(cublas, f"cublas{_LETTERS[dtype.name]}gemm")(handle, *arguments)
        except cublas.cublasError as error:
            raise Error(f'cuBLAS reported {type(error).__name__}. Try engine="gpulab".') from None


@functools.cache
def _opened() -> tuple[Any, int]:
    cublas = scikit_cuda.import_cublas()
    return cublas, cublas.cublasCreate()
