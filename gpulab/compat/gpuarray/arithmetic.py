"""The operators of a `GPUArray`. They follow PyCUDA where it differs from NumPy: nothing is
broadcast, integers divide as in C, and a comparison has the type of its operands."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.compat.arguments import by_code
from gpulab.compat.devices import in_its_stream
from gpulab.compat.elementwise import evaluate

# `self` is a GPUArray throughout, which is defined on top of this module.
_Operator = Callable[[Any, Any], Any]


def common_dtype(array: Any, other: Any) -> np.dtype:
    return np.result_type(array.dtype, getattr(other, "dtype", other))


def number(value: Any, dtype: np.dtype) -> np.ndarray:
    """As in PyCUDA, a fraction is never taken for an integer."""
    if dtype.names:
        return np.asarray(value, dtype)
    return by_code(dtype.char, value, f"A number for an array of {dtype}").value


def _result(array: Any, other: Any) -> Any:
    if isinstance(other, Arithmetic) and array.shape == ():
        array, other = other, array
    return array._new_like_me(common_dtype(array, other))


def _linear(out: Any, factor: Any, x: Any, term: Any) -> Any:
    """One kernel serves for adding, subtracting, multiplying and dividing by a number."""
    a, b = number(factor, out.dtype), number(term, out.dtype)
    return evaluate("a * (T)x + b", out, a=a, x=x, b=b)


def _operators(sign: str, with_number: Callable[[Any, Any, Any], Any]) -> tuple[_Operator, ...]:
    """The operator, and its form that works in place."""

    def apply(self: Any, other: Any, out: Any = None) -> Any:
        if not (isinstance(other, Arithmetic) or np.isscalar(other)):
            return NotImplemented
        out = _result(self, other) if out is None else out
        if isinstance(other, Arithmetic):
            return evaluate(sign, out, x=self, y=other)
        return with_number(out, self, other)

    return apply, lambda self, other: apply(self, other, self)


def _divide(out: Any, x: Any, divisor: Any) -> Any:
    if out.dtype.kind in "iu" and divisor != 1:
        raise TypeError(
            f"PyCUDA divides by multiplying with 1 / {divisor}, which is no {out.dtype}. "
            "Convert the array with .astype(np.float32)."
        )
    return _linear(out, 1 if divisor == 1 else 1 / divisor, x, 0)


def _with_number(expression: str) -> Callable[[Any, Any, Any], Any]:
    return lambda out, x, y: evaluate(expression, out, x=x, y=number(y, common_dtype(x, y)))


def _reflected(expression: str) -> _Operator:
    def apply(self: Any, other: Any) -> Any:
        if not np.isscalar(other):
            return NotImplemented
        return _with_number(expression)(_result(self, other), self, other)

    return apply


def _comparison(sign: str) -> _Operator:
    def compare(self: Any, other: Any) -> Any:
        if isinstance(other, Arithmetic):
            return evaluate(f"(T)x {sign} (T)y", _result(self, other), x=self, y=other)
        if not isinstance(other, int | float | complex | np.number | np.bool_):
            raise TypeError(f"A GPUArray cannot be compared with a {type(other).__name__}.")
        return evaluate(f"(T)x {sign} (T)y", self._new_like_me(), x=self, y=np.asarray(other))

    return compare


class Arithmetic:
    __array_priority__ = 100  # so that NumPy's numbers leave `2 * array` to us

    __add__, __iadd__ = _operators("(T)x + (T)y", lambda out, x, y: _linear(out, 1, x, y))
    __sub__, __isub__ = _operators("(T)x - (T)y", _with_number("(T)x - y"))
    __mul__, __imul__ = _operators("(T)x * (T)y", lambda out, x, y: _linear(out, y, x, 0))
    __truediv__, __itruediv__ = _operators("(T)x / (T)y", _divide)
    __pow__, __ipow__ = _operators("pow((T)x, (T)y)", _with_number("pow((T)x, y)"))
    __radd__, __rmul__ = __add__, __mul__
    __rsub__, __rtruediv__ = _reflected("y - (T)x"), _reflected("y / (T)x")
    __rpow__ = _reflected("pow(y, (T)x)")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))

    def __pos__(self) -> Any:
        return self

    def __neg__(self: Any) -> Any:
        return evaluate("-x", self._new_like_me(), x=self)

    def __abs__(self: Any) -> Any:
        return self._real_result("x" if self.dtype.kind in "bu" else "abs(x)")

    @property
    def real(self: Any) -> Any:
        return self._real_result("real(x)") if self.dtype.kind == "c" else self

    @property
    def imag(self: Any) -> Any:
        return self._real_result("imag(x)" if self.dtype.kind == "c" else "0")

    def conj(self: Any, out: Any = None) -> Any:
        if self.dtype.kind != "c":
            return self
        return evaluate("conj(x)", self._new_like_me() if out is None else out, x=self)

    conjugate = conj

    @in_its_stream
    def fill(self: Any, value: Any, stream: object = None) -> Any:
        return evaluate("value", self, value=number(value, self.dtype))

    @in_its_stream
    def astype(self: Any, dtype: DTypeLike, stream: object = None) -> Any:
        if dtype == self.dtype:
            return self.copy()
        return evaluate("x", self._new_like_me(dtype), x=self)

    @in_its_stream
    def reverse(self: Any, stream: object = None) -> Any:
        result = self._new_like_me()
        result.ravel()[:] = self.ravel()[::-1]
        return result

    @in_its_stream
    def mul_add(
        self: Any,
        selffac: Any,
        other: Any,
        otherfac: Any,
        add_timer: object = None,
        stream: object = None,
        out: Any = None,
    ) -> Any:
        out = _result(self, other) if out is None else out
        a, b = number(selffac, out.dtype), number(otherfac, out.dtype)
        return evaluate("a * (T)x + b * (T)y", out, a=a, x=self, b=b, y=other)

    def _real_result(self: Any, expression: str) -> Any:
        out = self._new_like_me(np.empty(0, self.dtype).real.dtype, self._order)
        return evaluate(expression, out, x=self)
