"""cuBLAS through scikit-cuda, which dates from 2019 and needs some help to be imported."""

import ctypes
import functools
import importlib
import importlib.metadata
import sys
import warnings
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from cuda import pathfinder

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
    # setuptools no longer has pkg_resources, of which scikit-cuda uses these two functions.
    stand_in: Any = SimpleNamespace(
        declare_namespace=lambda name: None,
        require=lambda name: [importlib.metadata.distribution(name)],
    )
    try:
        # It knows the libraries' names up to CUDA 10, and no folder of pip's.
        paths = {"libcuda.so": "libcuda.so.1"}
        for name in ("cublas", "cudart"):
            found = str(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
            paths[f"lib{name}.so"] = found
        load = mock.patch.object(ctypes.cdll, "LoadLibrary", lambda name: ctypes.CDLL(paths[name]))
        sys.modules.setdefault("pkg_resources", stand_in)
        with load, warnings.catch_warnings(action="ignore"):
            cublas = importlib.import_module("skcuda.cublas")
    except (ImportError, OSError, pathfinder.DynamicLibNotFoundError) as error:
        raise Error(
            f"cuBLAS could not be loaded ({error}). "
            'Install it with: pip install scikit-cuda "cuda-toolkit[cublas]"'
        ) from None
    finally:
        if sys.modules.get("pkg_resources") is stand_in:
            del sys.modules["pkg_resources"]
    return cublas, cublas.cublasCreate()
