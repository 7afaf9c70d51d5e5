"""The array itself: its storage, its views, and transfers to and from the host."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from gpulab.arrays.layout import Layout, axes_in, packed_strides, sizes_in
from gpulab.arrays.methods import Computing
from gpulab.backends.interface import Device
from gpulab.core.buffer import View
from gpulab.core.device import using
from gpulab.errors import ArgumentError, DataError


class Array(Computing, NDArrayOperatorsMixin):
    """An array in device memory, spelled like NumPy's. Get one from `asarray` or `zeros`."""

    def __init__(self, view: View, strides: tuple[int, ...] | None = None) -> None:
        if not isinstance(view, View):
            raise ArgumentError("Make an array with gl.asarray, gl.zeros or gl.empty.")
        self._gpulab_view = view
        strides = packed_strides(view.shape, view.dtype.itemsize) if strides is None else strides
        self._layout = Layout(view.shape, strides, view.offset)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """How many bytes lie between neighbours along each axis."""
        return self._layout.strides

    @property
    def dtype(self) -> np.dtype:
        return self._gpulab_view.dtype

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self._gpulab_view.nbytes

    @property
    def c_contiguous(self) -> bool:
        return self._gpulab_view.is_packed

    @property
    def f_contiguous(self) -> bool:
        return self.T.c_contiguous

    @property
    def device(self) -> Device:
        return self._gpulab_view.buffer.backend.device

    @property
    def ptr(self) -> int:
        """The address of the first element on the device."""
        return self._gpulab_view.address

    @property
    def T(self) -> "Array":
        shape, strides, offset = self._layout
        return self._view(Layout(shape[::-1], strides[::-1], offset))

    @property
    def real(self) -> "Array":
        return self._view(self._layout, np.empty(0, self.dtype).real.dtype)

    @property
    def imag(self) -> "Array":
        if self.dtype.kind != "c":
            zeros = self.copy()
            zeros.fill(0)
            return zeros
        return self.real._view(
            self._layout._replace(offset=self._layout.offset + self.itemsize // 2)
        )

    def transpose(self, *axes: Any) -> "Array":
        if not axes or axes[0] is None:
            return self.T
        order = axes_in(axes[0] if len(axes) == 1 else axes, self.shape)
        if len(order) != self.ndim:
            raise DataError(f"An array of the shape {self.shape} needs {self.ndim} axes: {order}.")
        return self._view(self._layout.select(order))

    def swapaxes(self, axis1: int, axis2: int) -> "Array":
        (first,), (second,) = axes_in(axis1, self.shape), axes_in(axis2, self.shape)
        order = list(range(self.ndim))
        order[first], order[second] = second, first
        return self.transpose(order)

    def reshape(self, *shape: Any, order: str = "C") -> "Array":
        """A view if the strides allow it, and else a copy."""
        sizes = sizes_in(shape[0] if len(shape) == 1 else shape, self.size)
        if is_fortran(order):
            return self.T.reshape(sizes[::-1]).T
        layout = self._layout.reshape(sizes, self.itemsize)
        return self._view(layout) if layout else self.copy().reshape(sizes)

    def ravel(self, order: str = "C") -> "Array":
        flat = self.reshape(self.size, order=order)
        return flat if flat.c_contiguous else flat.copy()

    def get(self) -> np.ndarray:
        """A copy on the host. Waits for the kernels that were launched before."""
        if self.c_contiguous:
            return self._gpulab_view.read()
        return self.T.get().T if self.f_contiguous else self.copy().get()

    def set(self, values: ArrayLike) -> None:
        """Overwrites the array, broadcasting and casting as `numpy.copyto` does."""
        if isinstance(values, Array) and np.can_cast(values.dtype, self.dtype, "same_kind"):
            self[...] = values if values.device == self.device else values.get()
            return
        staged: Any = values
        if not isinstance(values, np.ndarray) or (values.shape, values.dtype) != (
            self.shape,
            self.dtype,
        ):
            staged = np.empty(self.shape, self.dtype)
            try:
                np.copyto(staged, values)
            except (TypeError, ValueError, OverflowError) as error:
                raise ArgumentError(
                    f"Cannot set an array of {self.shape} {self.dtype}: {error}"
                ) from None
        if self.c_contiguous:
            self._gpulab_view.write(staged)
        elif self.f_contiguous:
            self.T.set(staged.T)
        else:
            self[...] = staged

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise DataError(
                f"An array of the shape {self.shape} is not one number. Use .any() or .all() to "
                "test it, or .get() for all its values."
            )
        return self.get().item()

    def free(self) -> None:
        """Gives the memory back now, for every view of it, without waiting for them to go."""
        self._gpulab_view.buffer.free()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no dimensions")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("An array on the device cannot become a NumPy array without a copy.")
        return np.asarray(self.get(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """An address must not be pickled or deep-copied, so the values are."""
        from gpulab.arrays.creation import asarray

        return asarray, (self.get(),)

    def __repr__(self) -> str:
        return f"<gl.Array {self.shape} {self.dtype} on {self.device.name}>"

    def _view(self, layout: Layout, dtype: np.dtype | None = None) -> "Array":
        dtype = self.dtype if dtype is None else dtype
        buffer, is_packed = self._gpulab_view.buffer, layout.is_packed(dtype.itemsize)
        return Array(View(buffer, layout.shape, dtype, layout.offset, is_packed), layout.strides)


def is_fortran(order: str) -> bool:
    if order not in ("C", "F", "c", "f"):
        raise ArgumentError(f'order must be "C" or "F", not {order!r}.')
    return order.upper() == "F"


def on_device_of(*values: object) -> contextlib.AbstractContextManager[object]:
    """Runs a block on the device that all the arrays among the values are on."""
    backends = {each._gpulab_view.buffer.backend for each in values if isinstance(each, Array)}
    if len(backends) > 1:
        first, second = sorted(each.device.name for each in backends)
        raise ArgumentError(
            f"One array is on {first} and another on {second}. Move one with gl.asarray()."
        )
    return using(backends.pop()) if backends else contextlib.nullcontext()


def first_element(array: Array) -> View:
    """The pointer for a kernel that is also told the strides."""
    view = array._gpulab_view
    return view if view.is_packed else view._replace(is_packed=True)


def may_overlap(a: Array, b: Array) -> bool:
    if a._gpulab_view.buffer is not b._gpulab_view.buffer and not (
        a._gpulab_view.buffer.is_borrowed or b._gpulab_view.buffer.is_borrowed
    ):
        return False
    (a_low, a_high), (b_low, b_high) = (
        each._layout._replace(offset=each.ptr).span(each.itemsize) for each in (a, b)
    )
    return a_low < b_high and b_low < a_high


def named(array: Array, name: str) -> Array:
    """Gives `array` the name under which memory reports show it."""
    array._gpulab_view.buffer.rename(name)
    return array
