"""An array's memory and layout, and its views. Nothing here launches a kernel.

The modules that launch kernels build on `ArrayBase`, and `gl.Array` builds on them. Each gives
its result the class of its operand, so imports point one way.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gpulab.arrays.layout import (
    Ints,
    Layout,
    Shape,
    axes_in,
    can_broadcast,
    contiguous_strides,
    is_fortran,
    sizes_in,
)
from gpulab.backends.interface import Backend, Device
from gpulab.core.buffer import Buffer, View
from gpulab.core.device import current_backend, using
from gpulab.core.plan import derived
from gpulab.core.recording import Unplannable, planning, recording
from gpulab.errors import ArgumentError, DataError


class Descriptor:
    """All that a plan may know of an array. Arrays that are alike share one: see `describe`."""

    def __init__(
        self, backend: Backend, shape: Ints, strides: Ints, dtype: np.dtype, misalignment: int
    ) -> None:
        self.backend, self.shape, self.strides, self.dtype = backend, shape, strides, dtype
        self.misalignment = misalignment  # the address of the first element, modulo 16
        self.layout = Layout(shape, strides)
        self.is_contiguous = self.layout.is_contiguous(dtype.itemsize)
        self.size = math.prod(shape)

    def of_view(self, layout: Layout, dtype: np.dtype | None = None) -> "Descriptor":
        """The offset of `layout` counts from this array's first element."""
        dtype = self.dtype if dtype is None else dtype
        misalignment = (self.misalignment + layout.offset) % 16
        return describe(self.backend, layout.shape, layout.strides, dtype, misalignment)

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        return self.layout.span(self.dtype.itemsize)

    @functools.cached_property
    def transposed(self) -> "Descriptor":
        return self.of_view(Layout(self.shape[::-1], self.strides[::-1]))


# Descriptors are compared by identity, which is quick. One that is forgotten only costs a new plan.
describe = functools.lru_cache(maxsize=8192)(Descriptor)


class ArrayBase:
    _buffer: Buffer
    _offset: int  # of the first element, in bytes
    _descriptor: Descriptor
    _is_scalar = False  # see `as_scalar`

    def __init__(self, view: View, strides: tuple[int, ...] | None = None) -> None:
        if not isinstance(view, View):
            raise ArgumentError("Make an array with gl.array, gl.zeros or gl.empty.")
        buffer, shape, dtype, offset, _ = view
        strides = contiguous_strides(shape, dtype.itemsize) if strides is None else strides
        self._buffer, self._offset = buffer, offset
        misalignment = buffer.misalignment(offset)
        self._descriptor = describe(buffer.backend, shape, strides, dtype, misalignment)

    @functools.cached_property
    def _gpulab_view(self) -> View:
        its = self._descriptor
        return View(self._buffer, its.shape, its.dtype, self._offset, its.is_contiguous)

    @property
    def _layout(self) -> Layout:
        return Layout(self._descriptor.shape, self._descriptor.strides, self._offset)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._descriptor.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """How many bytes lie between neighbours along each axis."""
        return self._descriptor.strides

    @property
    def dtype(self) -> np.dtype:
        return self._descriptor.dtype

    @property
    def itemsize(self) -> int:
        return self._descriptor.dtype.itemsize

    @property
    def ndim(self) -> int:
        return len(self._descriptor.shape)

    @property
    def size(self) -> int:
        return self._descriptor.size

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def c_contiguous(self) -> bool:
        return self._descriptor.is_contiguous

    @property
    def f_contiguous(self) -> bool:
        return self._descriptor.transposed.is_contiguous

    @property
    def device(self) -> Device:
        return self._descriptor.backend.device

    @property
    def ptr(self) -> int:
        """The address of the first element on the device."""
        if planning.get():
            raise Unplannable("an address, other than through `misalignment` or `from_address`")
        if self._is_scalar:  # the address of x[0] would be that of a short-lived copy
            self._buffer.check_writable()
        return self._buffer.address + self._offset

    @property
    def T(self) -> Self:
        return wrap(type(self), self._buffer, self._offset, self._descriptor.transposed)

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
        self._buffer.free()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no dimensions")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        return self._view(self._layout.indexed(key))

    def _view(self, layout: Layout, dtype: np.dtype | None = None) -> Self:
        relative = Layout(layout.shape, layout.strides, layout.offset - self._offset)
        descriptor = self._descriptor.of_view(relative, dtype)
        return wrap(type(self), self._buffer, layout.offset, descriptor)


A = TypeVar("A", bound=ArrayBase)


def wrap(cls: type[A], buffer: Buffer, offset: int, descriptor: Descriptor) -> A:
    """Makes an array from its parts, with no checks."""
    array = object.__new__(cls)
    array._buffer = buffer
    array._offset = offset
    array._descriptor = descriptor
    return array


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
            graph.scalars.add(result._buffer)
    return result


def on_device_of(*values: object) -> contextlib.AbstractContextManager[object]:
    """Runs a block on the device that all the arrays among the values are on."""
    backends = {each._buffer.backend for each in values if isinstance(each, ArrayBase)}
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
    distance = b._gpulab_view.address - a._gpulab_view.address
    (a_low, a_high), (b_low, b_high) = a._descriptor.span, b._descriptor.span
    return a_low - b_high < distance < a_high - b_low


def misalignment(array: ArrayBase) -> int:
    """The address of the first element, modulo 16. Unlike `ptr`, a plan may depend on it."""
    return array._descriptor.misalignment


def from_address(array: ArrayBase, function: Callable[[int], Any]) -> Any:
    """`function(array.ptr)` as a kernel's argument, such as a tensor map: see `derived`."""
    return derived(function, array._gpulab_view.address)


def named(array: A, name: str) -> A:
    """Gives `array` the name under which memory reports show it."""
    array._buffer.rename(name)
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
        out._buffer.check_writable()
    elif not (may_be_on_host and isinstance(out, np.ndarray)):
        raise ArgumentError(
            f"The result is on the device, and cannot go into a {type(out).__name__}. "
            "Use a gl.Array as the output, or call .get() first."
        )
    if out.shape != shape and not (may_be_larger and can_broadcast(shape, out.shape)):
        raise DataError(f"A result of the shape {shape} cannot go into an array of {out.shape}.")
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise ArgumentError(f"A result of {dtype} cannot go into an array of {out.dtype}.")
