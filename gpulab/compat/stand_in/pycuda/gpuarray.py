# ruff: noqa: F401, I001
from functools import partial

from gpulab.compat.dtypes import vec
from gpulab.compat.errors import refuse
from gpulab.compat.generated import splay
from gpulab.compat.gpuarray.array import GPUArray, to_gpu, to_gpu_async
from gpulab.compat.gpuarray.functions import (
    arange, concatenate, empty_like, if_positive, logical_and, logical_not, logical_or, maximum,
    minimum, ones, ones_like, stack, take, where, zeros, zeros_like,
)  # fmt: skip
from gpulab.compat.gpuarray.reductions import (
    all, any, dot, max, min, subset_dot, subset_max, subset_min, subset_sum, sum,
)  # fmt: skip

from . import driver, elementwise, tools  # programs count on these being imported with it

empty = GPUArray
transpose, reshape = GPUArray.transpose, GPUArray.reshape
__getattr__ = partial(refuse, __name__)
