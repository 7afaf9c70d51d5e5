from functools import partial

from gpulab.compat.errors import refuse
from gpulab.compat.module import DEFAULT_NVCC_FLAGS, SourceModule

DynamicSourceModule = SourceModule  # a launch from a kernel is refused by name when it compiles

__all__ = ["DEFAULT_NVCC_FLAGS", "DynamicSourceModule", "SourceModule"]
__getattr__ = partial(refuse, __name__)
