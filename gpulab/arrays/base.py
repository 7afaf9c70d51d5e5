"""An array's memory and layout, and its views. Nothing here launches a kernel.

The modules that launch kernels build on `ArrayBase`, and `gl.Array` builds on them. Each gives
its result the class of its operand, so imports point one way.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gpulab.arrays.layout import (
    Layout,
    Shape,
    axes_in,
    can_broadcast,
    contiguous_strides,
    is_fortran,
    sizes_in,
)
from gpulab.backends.interface import Device
from gpulab.core.buffer import View
from gpulab.core.device import current_backend, using
from gpulab.core.recording import recording
from gpulab.errors import ArgumentError, DataError


class ArrayBase:
    _is_scalar = False  # see `as_scalar`

    def __init__(self, view: View, strides: tuple[int, ...] | None = None) -> None:
        if not isinstance(view, View):
            raise ArgumentError("Make an array with gl.array, gl.zeros or gl.empty.")
        self._gpulab_view = view
        strides = (
            contiguous_strides(view.shape, view.dtype.itemsize) if strides is None else strides
        )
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
        return self._gpulab_view.is_contiguous

    @property
    def f_contiguous(self) -> bool:
        return self.T.c_contiguous

    @property
    def device(self) -> Device:
        return self._gpulab_view.buffer.backend.device

    @property
    def ptr(self) -> int:
        """The address of the first element on the device."""
        if self._is_scalar:  # the address of x[0] would be that of a short-lived copy
            self._gpulab_view.buffer.check_writable()
        return self._gpulab_view.address

    @property
    def T(self) -> Self:
        shape, strides, offset = self._layout
        return self._view(Layout(shape[::-1], strides[::-1], offset))

    @property
    def real(self) -> Self:
        return self._view(self._layout, np.empty(0, self.dtype).real.dtype)

    def transpose(self, *axes: Any) -> Self:
        if not axes or axes[0] is None:
            return self.T
        order = axes_in(axes[0] if len(axes) == 1 else axes, self.shape)
        if len(order) != self.ndim:
            raise DataError(f"An array of the shape {self.shape} needs {self.ndim} axes: {order}.")
        return self._view(self._layout.select(order))

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        (first,), (second,) = axes_in(axis1, self.shape), axes_in(axis2, self.shape)
        order = list(range(self.ndim))
        order[first], order[second] = second, first
        return self.transpose(order)

    def free(self) -> None:
        """Gives the memory back now, for every view of it, without waiting for them to go."""
        self._gpulab_view.buffer.free()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no dimensions")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        return self._view(self._layout.indexed(key))

    def _view(self, layout: Layout, dtype: np.dtype | None = None) -> Self:
        dtype = self.dtype if dtype is None else dtype
        buffer, is_contiguous = self._gpulab_view.buffer, layout.is_contiguous(dtype.itemsize)
        view = View(buffer, layout.shape, dtype, layout.offset, is_contiguous)
        return type(self)(view, layout.strides)


A = TypeVar("A", bound=ArrayBase)


def new_array(cls: type[A], shape: Shape, dtype: DTypeLike, order: str = "C") -> A:
    """An uninitialised array on the current device."""
    element = np.dtype(dtype).newbyteorder("=")
    if element.hasobject or element.kind not in "biufcSV" or element.shape:
        raise ArgumentError(f"A device array holds numbers or records of numbers, not {element}.")
    if is_fortran(order):
        return new_array(cls, sizes_in(shape)[::-1], element).T
    return cls(View.empty(current_backend(), sizes_in(shape), element))


def as_scalar(result: A) -> A:
    """Marks a new result of no dimensions, for which NumPy would give an immutable scalar."""
    if not result.shape:
        result._is_scalar = True
        if graph := recording.get():
            graph.scalars.add(result._gpulab_view.buffer)
    return result


def on_device_of(*values: object) -> contextlib.AbstractContextManager[object]:
    """Runs a block on the device that all the arrays among the values are on."""
    backends = {each._gpulab_view.buffer.backend for each in values if isinstance(each, ArrayBase)}
    if len(backends) > 1:
        first, second = sorted(each.device.name for each in backends)
        raise ArgumentError(
            f"One array is on {first} and another on {second}. Move one with gl.asarray()."
        )
    return using(backends.pop()) if backends else contextlib.nullcontext()


def first_element(array: ArrayBase) -> View:
    """The pointer for a kernel that is also told the strides."""
    view = array._gpulab_view
    return view if view.is_contiguous else view._replace(is_contiguous=True)


def is_same_view(a: ArrayBase, b: ArrayBase) -> bool:
    first, second = ((x._gpulab_view.address, x.shape, x.strides, x.itemsize) for x in (a, b))
    return first == second


def may_overlap(a: ArrayBase, b: ArrayBase) -> bool:
    first, second = a._gpulab_view.buffer, b._gpulab_view.buffer
    if first is not second and not (first.is_borrowed or second.is_borrowed):
        return False
    (a_low, a_high), (b_low, b_high) = (
        each._layout._replace(offset=each._gpulab_view.address).span(each.itemsize)
        for each in (a, b)
    )
    return a_low < b_high and b_low < a_high


def named(array: A, name: str) -> A:
    """Gives `array` the name under which memory reports show it."""
    array._gpulab_view.buffer.rename(name)
    return array


def check_out(
    out: Any,
    shape: tuple[int, ...],
    dtype: np.dtype,
    may_be_larger: bool = False,
    may_be_on_host: bool = False,
) -> None:
    """Refuses an `out=` that cannot take a result of this shape and type."""
    if isinstance(out, ArrayBase):
        out._gpulab_view.buffer.check_writable()
    elif not (may_be_on_host and isinstance(out, np.ndarray)):
        raise ArgumentError(
            f"The result is on the device, and cannot go into a {type(out).__name__}. "
            "Use a gl.Array as the output, or call .get() first."
        )
    if out.shape != shape and not (may_be_larger and can_broadcast(shape, out.shape)):
        raise DataError(f"A result of the shape {shape} cannot go into an array of {out.shape}.")
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise ArgumentError(f"A result of {dtype} cannot go into an array of {out.dtype}.")
