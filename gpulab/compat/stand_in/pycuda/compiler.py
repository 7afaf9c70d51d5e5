from functools import partial

from gpulab.compat.errors import refuse
from gpulab.compat.module import DEFAULT_NVCC_FLAGS, SourceModule

__all__ = ["DEFAULT_NVCC_FLAGS", "SourceModule"]
__getattr__ = partial(refuse, __name__)
