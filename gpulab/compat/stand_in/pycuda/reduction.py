from functools import partial

from gpulab.compat.errors import refuse
from gpulab.compat.reduction import ReductionKernel

__all__ = ["ReductionKernel"]
__getattr__ = partial(refuse, __name__)
