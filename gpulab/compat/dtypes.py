"""The names that NumPy's types have in C, to which programs may add their own structs."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

_names: dict[np.dtype, str] = {}
_dtypes: dict[str, np.dtype] = {}


def get_or_register_dtype(c_names: str | Sequence[str], dtype: DTypeLike | None = None) -> np.dtype:
    names = [c_names] if isinstance(c_names, str) else list(c_names)
    if dtype is None:
        return _dtypes[names[0]]
    for name in names:
        if _dtypes.setdefault(name, np.dtype(dtype)) != dtype:
            raise RuntimeError(f"{name} is registered as {_dtypes[name]} already.")
    _names.setdefault(np.dtype(dtype), names[0])
    return np.dtype(dtype)


def register_dtype(dtype: DTypeLike, c_names: str | Sequence[str], alias_ok: bool = False) -> None:
    get_or_register_dtype(c_names, dtype)


def dtype_to_ctype(dtype: DTypeLike) -> str:
    if np.dtype(dtype) not in _names:
        raise ValueError(
            f"unable to map dtype '{np.dtype(dtype)}' to C. Convert the array, or name a struct "
            "with pycuda.tools.get_or_register_dtype."
        )
    return _names[np.dtype(dtype)]


class ScalarArg:
    """One parameter of an `ElementwiseKernel`."""

    def __init__(self, dtype: DTypeLike, name: str) -> None:
        self.dtype, self.name = np.dtype(dtype), name

    def declarator(self) -> str:
        return f"{dtype_to_ctype(self.dtype)} {self.name}"


class VectorArg(ScalarArg):
    def declarator(self) -> str:
        return f"{dtype_to_ctype(self.dtype)} *{self.name}"


def _maker(dtype: np.dtype) -> Callable[..., np.ndarray]:
    def make(*values: Any, **named: Any) -> np.ndarray:
        return np.array((*values, *(named[axis] for axis in "xyzw" if axis in named)), dtype)

    return make


def _register_built_in_types() -> SimpleNamespace:
    numbers = {
        "bool": "?", "signed char": "i1", "unsigned char": "u1", "short": "i2",
        "unsigned short": "u2", "int": "i4", "unsigned": "u4", "long long": "i8",
        "unsigned long long": "u8", "float": "f4", "double": "f8",
        "pycuda::complex<float>": "c8", "pycuda::complex<double>": "c16",
    }  # fmt: skip
    members = {
        "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
        "longlong": "i8", "ulonglong": "u8", "long": "i8", "ulong": "u8",
        "float": "f4", "double": "f8",
    }  # fmt: skip
    for name, code in numbers.items():
        get_or_register_dtype(name, code)
    vectors: dict[str, object] = {}
    for name, code in members.items():
        for count in range(1, 5):
            dtype = np.dtype([(axis, code) for axis in "xyzw"[:count]])
            vectors[f"{name}{count}"] = get_or_register_dtype(f"{name}{count}", dtype)
            vectors[f"make_{name}{count}"] = _maker(dtype)
    return SimpleNamespace(**vectors)


vec = _register_built_in_types()
