from functools import partial

import numpy as np

from gpulab.compat.elementwise import ElementwiseKernel
from gpulab.compat.errors import refuse
from gpulab.compat.gpuarray.array import GPUArray

__getattr__ = partial(refuse, __name__)


def platform_bits() -> int:
    return 64


def has_double_support() -> bool:
    return True


def has_stack() -> bool:
    return True


def sizeof(type_name: str, preamble: str = "") -> int:
    size = GPUArray((), np.int64)
    ElementwiseKernel("long long *size", f"*size = sizeof({type_name})", preamble=preamble)(size)
    return int(size.get())
