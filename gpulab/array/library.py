"""gpulab's own kernels, each compiled once for each device."""

import functools

from gpulab.backends.interface import Backend
from gpulab.core.device import current_backend
from gpulab.core.module import LIBRARY, Module, load


def library(name: str, **defines: object) -> Module:
    """The file of that name in gpulab/kernels, such as "matmul/tiled"."""
    return _load_on(current_backend(), name, **defines)


@functools.cache
def _load_on(backend: Backend, name: str, **defines: object) -> Module:
    return load(LIBRARY / f"{name}.cu", defines)


def blocks(count: int, size: int) -> int:
    """How many blocks of `size` cover `count`."""
    return (count + size - 1) // size
