"""C's maths functions on each element. The result has the type of the array."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gpulab.compat.devices import in_its_stream
from gpulab.compat.elementwise import ElementwiseKernel, evaluate
from gpulab.compat.errors import refuse
from gpulab.compat.gpuarray.array import GPUArray

__getattr__ = partial(refuse, __name__)


def _function(name: str) -> Callable[..., GPUArray]:
    @in_its_stream
    def apply(array: GPUArray, stream: Any = None, *, out: Any = None) -> GPUArray:
        if not isinstance(array, GPUArray):
            raise TypeError(f"cumath.{name} takes a GPUArray, not a {type(array).__name__}.")
        return evaluate(f"{name}(x)", array._new_like_me() if out is None else out, x=array)

    def function(array: GPUArray, stream_or_out: Any = None, **options: Any) -> GPUArray:
        keyword = "out" if isinstance(stream_or_out, GPUArray) else "stream"
        return apply(array, **{keyword: stream_or_out} | options)

    function.__name__ = name
    return function


fabs, ceil, floor, sqrt = map(_function, ("fabs", "ceil", "floor", "sqrt"))
exp, log, log10 = map(_function, ("exp", "log", "log10"))
sin, cos, tan = map(_function, ("sin", "cos", "tan"))
asin, acos, atan = map(_function, ("asin", "acos", "atan"))
sinh, cosh, tanh = map(_function, ("sinh", "cosh", "tanh"))

# PyCUDA has these four for float32 alone, and takes the bytes of any other type for that.
_fmod = ElementwiseKernel("float *x, float *y, float *out", "out[i] = fmod(x[i], y[i])", "fmod_")
_ldexp = ElementwiseKernel(
    "float *x, float *power, float *out", "out[i] = ldexp(x[i], int(power[i]))", "ldexp_"
)
_frexp = ElementwiseKernel(
    "float *x, float *out, float *power", "int p; out[i] = frexp(x[i], &p); power[i] = p", "frexp_"
)
_modf = ElementwiseKernel(
    "float *x, float *out, float *whole", "out[i] = modf(x[i], &whole[i])", "modf_"
)


@in_its_stream
def fmod(arg: GPUArray, mod: GPUArray, stream: object = None) -> GPUArray:
    _fmod(arg, mod, out := arg._new_like_me())
    return out


@in_its_stream
def ldexp(significand: GPUArray, exponent: GPUArray, stream: object = None) -> GPUArray:
    _ldexp(significand, exponent, out := significand._new_like_me())
    return out


@in_its_stream
def frexp(arg: GPUArray, stream: object = None) -> tuple[GPUArray, GPUArray]:
    _frexp(arg, significand := arg._new_like_me(), exponent := arg._new_like_me())
    return significand, exponent


@in_its_stream
def modf(arg: GPUArray, stream: object = None) -> tuple[GPUArray, GPUArray]:
    _modf(arg, fraction := arg._new_like_me(), whole := arg._new_like_me())
    return fraction, whole
