"""The methods of `gl.Array` that launch kernels.

The modules that do the work build on the array, so they are imported when first called.
"""

import functools
import importlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

if TYPE_CHECKING:
    from gpulab.arrays.array import Array

Axis = int | tuple[int, ...] | None


@functools.cache
def _in(module: str) -> Any:
    return importlib.import_module(f"gpulab.arrays.{module}")


class Computing:
    def copy(self, order: str = "C") -> "Array":
        """A new array with the same values, on the same device."""
        return _in("copying").copy(self, None, order)

    def astype(self, dtype: DTypeLike, order: str = "C") -> "Array":
        return _in("copying").copy(self, dtype, order)

    def fill(self, value: complex) -> None:
        self[...] = value

    def conj(self) -> "Array":
        return _in("elementwise").apply("conjugate", self)

    def take(self, indices: ArrayLike, axis: int | None = None) -> "Array":
        return _in("indexing").take(self, indices, axis)

    def sum(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: "Array | None" = None,
        keepdims: bool = False,
    ) -> "Array":
        return _in("reductions").sum(self, axis, dtype, out, keepdims)

    def mean(
        self,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: "Array | None" = None,
        keepdims: bool = False,
    ) -> "Array":
        return _in("reductions").mean(self, axis, dtype, out, keepdims)

    def min(self, axis: Axis = None, out: "Array | None" = None, keepdims: bool = False) -> "Array":
        return _in("reductions").min(self, axis, out, keepdims)

    def max(self, axis: Axis = None, out: "Array | None" = None, keepdims: bool = False) -> "Array":
        return _in("reductions").max(self, axis, out, keepdims)

    def any(self, axis: Axis = None, out: "Array | None" = None, keepdims: bool = False) -> "Array":
        return _in("reductions").any(self, axis, out, keepdims)

    def all(self, axis: Axis = None, out: "Array | None" = None, keepdims: bool = False) -> "Array":
        return _in("reductions").all(self, axis, out, keepdims)

    def argmin(
        self, axis: int | None = None, out: "Array | None" = None, *, keepdims: bool = False
    ) -> "Array":
        return _in("reductions").argmin(self, axis, out, keepdims=keepdims)

    def argmax(
        self, axis: int | None = None, out: "Array | None" = None, *, keepdims: bool = False
    ) -> "Array":
        return _in("reductions").argmax(self, axis, out, keepdims=keepdims)

    def __getitem__(self, key: Any) -> "Array":
        return _in("indexing").get_item(self, key)

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        _in("indexing").set_item(self, key, values)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's mixin turns every operator into a call of this, as it does `np.exp(array)`."""
        return _in("ufuncs").call(ufunc, method, inputs, options)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _in("exchange").cuda_array_interface(self)

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> object:
        return _in("exchange").to_dlpack(self, stream, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _in("exchange").dlpack_device(self)
