"""Imports scikit-cuda, which dates from 2019 and cannot find today's libraries by itself."""

import contextlib
import ctypes
import importlib
import importlib.metadata
import re
import sys
import warnings
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from cuda import pathfinder

from gpulab.backends.gpu import installation
from gpulab.errors import Error


def import_cublas() -> ModuleType:
    try:
        with _current_libraries(), _pkg_resources(), warnings.catch_warnings(action="ignore"):
            return importlib.import_module("skcuda.cublas")
    except (ImportError, OSError, pathfinder.DynamicLibNotFoundError) as error:
        raise Error(f"cuBLAS could not be loaded ({error}). {installation.hint()}") from None


@contextlib.contextmanager
def _current_libraries() -> Iterator[None]:
    """It asks ctypes for names such as libcublas.so and cublas64_10.dll, in no folder of pip's."""
    paths = {"libcuda": "libcuda.so.1"}
    for name in ("cublas", "cudart"):
        paths[name] = paths[f"lib{name}"] = str(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    loader: Any = getattr(ctypes, "windll", ctypes.cdll)
    load = loader.LoadLibrary
    loader.LoadLibrary = lambda name: load(paths.get(re.split(r"64_|\.", name)[0], name))
    try:
        yield
    finally:
        del loader.LoadLibrary  # which uncovers the method of its class again


@contextlib.contextmanager
def _pkg_resources() -> Iterator[None]:
    """setuptools no longer has this module, of which scikit-cuda uses two functions."""
    stand_in: Any = SimpleNamespace(
        declare_namespace=lambda name: None,
        require=lambda name: [importlib.metadata.distribution(name)],
    )
    sys.modules.setdefault("pkg_resources", stand_in)
    try:
        yield
    finally:
        if sys.modules["pkg_resources"] is stand_in:
            del sys.modules["pkg_resources"]
