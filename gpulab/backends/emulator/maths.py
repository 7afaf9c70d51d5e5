"""The maths library, behind the `math.*` instructions of builtin/maths.h."""

import functools
from collections.abc import Callable

import numpy as np

Function = Callable[..., np.ndarray]


def _round(x: np.ndarray) -> np.ndarray:
    """Halves go away from zero, unlike in numpy.round."""
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _sinpi(x: np.ndarray) -> np.ndarray:
    nearest = np.rint(x)
    return np.sin(np.pi * (x - nearest)) * (1 - 2 * (nearest % 2))


def _remainder(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    size = np.abs(y)
    rest = np.fmod(np.abs(x), 2 * size)  # twice, so that a tie can go to the even quotient
    once = np.where(2 * rest > size, rest - size, rest)
    return np.where((2 * rest > size) & (2 * once >= size), once - size, once) * np.copysign(1, x)


def _logb(x: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(np.abs(x)))


# These are exact in the argument's own type.
_EXACT: dict[str, Function] = {
    "ceil": np.ceil, "copysign": np.copysign, "fabs": np.abs, "floor": np.floor, "fmax": np.fmax,
    "fmin": np.fmin, "fmod": np.fmod, "nearbyint": np.rint, "nextafter": np.nextafter,
    "rint": np.rint, "round": _round, "sqrt": np.sqrt, "trunc": np.trunc,
    "fdim": lambda x, y: np.where(x <= y, 0, x - y),
}  # fmt: skip
# These are worked in float64, so that a float result is right to the last bit or nearly.
_IN_DOUBLE: dict[str, Function] = {
    "acos": np.arccos, "acosh": np.arccosh, "asin": np.arcsin, "asinh": np.arcsinh,
    "atan": np.arctan, "atan2": np.arctan2, "atanh": np.arctanh, "cbrt": np.cbrt, "cos": np.cos,
    "cosh": np.cosh, "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "hypot": np.hypot,
    "log": np.log, "log10": np.log10, "log1p": np.log1p, "log2": np.log2, "logb": _logb,
    "pow": np.power, "remainder": _remainder, "sin": np.sin, "sinh": np.sinh, "sinpi": _sinpi,
    "tan": np.tan, "tanh": np.tanh,
    "cospi": lambda x: _sinpi(0.5 - np.abs(np.fmod(x, 2))),
    "exp10": lambda x: np.power(10, x),
    "ldexp": lambda x, power: np.ldexp(x, power.astype(np.int32)),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}  # fmt: skip
_IN_SCIPY = {
    "cyl_bessel_i0": "i0", "cyl_bessel_i1": "i1", "erf": "erf", "erfc": "erfc",
    "erfcinv": "erfcinv", "erfcx": "erfcx", "erfinv": "erfinv", "j0": "j0", "j1": "j1", "jn": "jv",
    "lgamma": "gammaln", "normcdf": "ndtr", "normcdfinv": "ndtri", "tgamma": "gamma", "y0": "y0",
    "y1": "y1", "yn": "yv",
}  # fmt: skip


def function(name: str) -> Function:
    if name in _EXACT:
        return _EXACT[name]
    if name in _IN_DOUBLE:
        return functools.partial(_through_double, _IN_DOUBLE[name])
    scipy_name = _IN_SCIPY[name]
    import scipy.special  # slow to import, and few kernels need it

    return functools.partial(_through_double, getattr(scipy.special, scipy_name))


def _through_double(function: Function, *arguments: np.ndarray) -> np.ndarray:
    result = function(*(each.astype(np.float64, copy=False) for each in arguments))
    return result.astype(arguments[0].dtype, copy=False)
