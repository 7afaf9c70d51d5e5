from functools import partial

from gpulab.compat.elementwise import ElementwiseKernel, get_elwise_kernel
from gpulab.compat.errors import refuse

__all__ = ["ElementwiseKernel", "get_elwise_kernel"]
__getattr__ = partial(refuse, __name__)
