"""The storage of a `GPUArray`, its views and its transfers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from gpulab.arrays.array import Array
from gpulab.arrays.layout import Layout, contiguous_strides, is_fortran, sizes_in
from gpulab.backends.lock import locked
from gpulab.compat import transfers
from gpulab.compat.copies import host_bytes
from gpulab.compat.devices import emulator, in_its_stream
from gpulab.compat.elementwise import compare_orders
from gpulab.compat.errors import refuse, warn_of_masked
from gpulab.compat.generated import require_contiguous, splay
from gpulab.compat.gpuarray import reductions
from gpulab.compat.gpuarray.arithmetic import Arithmetic
from gpulab.compat.host import pagelocked_empty
from gpulab.compat.labels import is_reinterpreted, label, label_at
from gpulab.compat.memory import device_bytes, mem_alloc
from gpulab.core.buffer import Buffer, View
from gpulab.errors import ArgumentError

Allocator = Callable[[int], Any]


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous


class GPUArray(Arithmetic):
    def __init__(
        self,
        shape: Any,
        dtype: DTypeLike,
        allocator: Allocator = mem_alloc,
        base: object = None,
        gpudata: Any = None,
        strides: Sequence[int] | None = None,
        order: str = "C",
    ) -> None:
        self.shape = sizes_in(shape.tolist() if isinstance(shape, np.ndarray) else shape)
        self.dtype, self.ndim = np.dtype(dtype), len(self.shape)
        if self.dtype.hasobject:
            raise TypeError("A GPUArray holds numbers or records of numbers, not Python objects.")
        self.size = self.mem_size = math.prod(self.shape)
        self.itemsize, self.nbytes = self.dtype.itemsize, self.size * self.dtype.itemsize
        if strides is None:
            axes = slice(None, None, -1 if is_fortran(order) else 1)
            strides = contiguous_strides(self.shape[axes], self.itemsize)[axes]
        self.strides = tuple(map(int, strides))
        self.allocator, self.base, self.gpudata = allocator, base, gpudata
        self._grid, self._block = splay(self.size)
        if gpudata is None and self.size:
            self.gpudata = allocator(self.nbytes)
            label(self.ptr, self.nbytes, self.dtype)
        elif (held := label_at(self.ptr)) and is_reinterpreted(held.dtype, self.dtype):
            label(self.ptr, self.nbytes, None)  # the program gives it a second type on purpose

    @property
    def ptr(self) -> int:
        return int(self.gpudata or 0)

    @property
    def flags(self) -> Flags:
        layouts = (Layout(self.shape[::step], self.strides[::step]) for step in (1, -1))
        return Flags(*(each.is_contiguous(self.itemsize) for each in layouts))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return {**layout, "data": (self.ptr, False), "stream": None, "version": 3}

    @in_its_stream
    def set(self, ary: Any, async_: bool = False, stream: object = None) -> None:
        if (ary.size, ary.dtype) != (self.size, self.dtype):
            raise ValueError(f"Cannot set {self.shape} {self.dtype} from {ary.shape} {ary.dtype}.")
        _copy(self, ary if ary.shape == self.shape else ary.reshape(self.shape), async_)

    @in_its_stream
    def get(
        self, ary: Any = None, pagelocked: bool = False, async_: bool = False, stream: object = None
    ) -> np.ndarray:
        if ary is None:
            ary = (pagelocked_empty if pagelocked else np.empty)(
                self.shape, self.dtype, self._order
            )
        ary = ary if ary.shape == self.shape else ary.reshape(self.shape)
        _copy(ary, self, async_)
        return ary

    def set_async(self, ary: Any, stream: object = None) -> None:
        self.set(ary, True, stream)

    def get_async(self, stream: object = None, ary: Any = None) -> np.ndarray:
        return self.get(ary, async_=True, stream=stream)

    any, all = reductions.any, reductions.all

    def copy(self) -> Self:
        _copy(twin := self._new_like_me(), self)
        return twin

    def reshape(self, *shape: Any, order: str = "C") -> "GPUArray":
        """As in PyCUDA, the memory stays as it is, even where NumPy would make a copy."""
        require_contiguous(self)
        try:
            sizes = sizes_in(shape[0] if len(shape) == 1 else shape, self.size)
        except ArgumentError as error:
            raise ValueError(error) from None
        return GPUArray(sizes, self.dtype, self.allocator, self, self.ptr, order=order)

    def ravel(self) -> "GPUArray":
        return self.reshape(self.size)

    def squeeze(self) -> "GPUArray":
        return self[tuple(0 if length == 1 else slice(None) for length in self.shape)]

    def view(self, dtype: DTypeLike | None = None) -> "GPUArray":
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        shape, strides = list(self.shape), list(self.strides)
        if dtype.itemsize != self.itemsize:
            axis = 0 if self._order == "F" else -1
            if not shape or strides[axis] != self.itemsize:
                raise ValueError(f"A view as {dtype} needs an axis without gaps.")
            shape[axis], rest = divmod(shape[axis] * self.itemsize, dtype.itemsize)
            strides[axis] = dtype.itemsize
            if rest:
                raise ValueError(f"{self.shape} {self.dtype} is no whole number of {dtype}.")
        return GPUArray(shape, dtype, self.allocator, self, self.ptr, strides)

    def transpose(self, axes: Sequence[int] | None = None) -> "GPUArray":
        view = self._as_array().transpose(axes)
        return GPUArray(view.shape, self.dtype, self.allocator, self, self.gpudata, view.strides)

    T = property(transpose)

    def __getitem__(self, index: Any) -> "GPUArray":
        for each in index if isinstance(index, tuple) else (index,):
            if not (isinstance(each, int | np.integer | slice | None) or each is ...):
                kind = type(each).__name__
                raise IndexError(f"A GPUArray takes integers and slices as indices, not a {kind}.")
        shape, strides, offset = self._as_array()._layout.indexed(index)
        return GPUArray(shape, self.dtype, self.allocator, self, self.ptr + offset, strides)

    def __setitem__(self, index: Any, value: Any) -> None:
        if np.isscalar(value):
            self[index].fill(value)
        else:
            _copy(self[index], value)

    def __len__(self) -> int:
        return len(self._as_array())

    def __bool__(self) -> bool:
        return bool(self.get())

    def __str__(self) -> str:
        return str(self.get())

    def __repr__(self) -> str:
        return repr(self.get())

    def __reduce__(self) -> tuple[Any, ...]:
        return to_gpu, (self.get(),)

    def bind_to_texref(self, *arguments: Any, **options: Any) -> None:
        refuse("GPUArray", "bind_to_texref")

    bind_to_texref_ext = bind_to_texref

    @property
    def _gpulab_view(self) -> View:
        """Lets gpulab's own kernels take this array, as they take a real one on a GPU."""
        return self._as_array()._gpulab_view

    @property
    def _order(self) -> Any:
        is_falling = list(self.strides) == sorted(self.strides, reverse=True)
        is_rising = list(self.strides) == sorted(self.strides)
        flags = self.flags
        return "F" if not flags.c_contiguous and (flags.forc or is_rising > is_falling) else "C"

    def _new_like_me(self, dtype: DTypeLike | None = None, order: str = "C") -> Self:
        """As in PyCUDA, only an array of the same type inherits Fortran order."""
        dtype = self.dtype if dtype is None else dtype
        order = self._order if dtype == self.dtype else order
        return type(self)(self.shape, dtype, allocator=self.allocator, order=order)

    def _as_array(self) -> Array:
        """The same memory as a `gl.Array`."""
        layout = Layout(self.shape, self.strides)
        if self.size:
            start, end = layout.span(self.itemsize)
            device_bytes(self.ptr + start, end - start)  # it may have been freed
        buffer = Buffer.borrow(emulator(), self.ptr, self)
        return Array(View(buffer, self.shape, self.dtype, 0, self.flags.c_contiguous), self.strides)


def to_gpu(ary: Any, allocator: Allocator = mem_alloc) -> GPUArray:
    return _uploaded(ary, allocator, is_async=False)


@in_its_stream
def to_gpu_async(ary: Any, allocator: Allocator = mem_alloc, stream: object = None) -> GPUArray:
    return _uploaded(ary, allocator, is_async=True)


def _uploaded(ary: Any, allocator: Allocator, is_async: bool) -> GPUArray:
    """The axes keep their order in memory, but gaps are closed."""
    if not isinstance(ary, np.ndarray | np.generic | GPUArray):
        raise TypeError(f"to_gpu takes a NumPy array, not a {type(ary).__name__}.")
    warn_of_masked(ary)
    ary = np.asarray(ary.get() if isinstance(ary, GPUArray) else ary)
    result = GPUArray(ary.shape, ary.dtype, allocator, strides=np.empty_like(ary).strides)
    result.set(ary, is_async)
    return result


@locked
def _copy(target: Any, source: Any, is_async: bool = False) -> None:
    """One of the two may be a NumPy array."""
    if not isinstance(source, GPUArray | np.ndarray):
        raise TypeError(f"Values come from a GPUArray or an ndarray, not {type(source).__name__}.")
    if (source.shape, source.dtype) != (target.shape, target.dtype):
        raise (TypeError if source.shape == target.shape else ValueError)(
            f"Cannot copy {source.shape} {source.dtype} into {target.shape} {target.dtype}."
        )
    warn_of_masked(source)
    if source.flags.forc and target.flags.forc:
        compare_orders(source, target)
        name = "get" if isinstance(target, np.ndarray) else "set"
        transfers.copy(_side(target), _side(source), name + "_async" * is_async, is_async)
    elif isinstance(target, GPUArray):
        target._as_array().set(
            source._as_array() if isinstance(source, GPUArray) else np.asarray(source)
        )
    elif isinstance(source, GPUArray):
        target[...] = source._as_array().get()


def _side(array: GPUArray | np.ndarray) -> transfers.Side:
    if isinstance(array, np.ndarray):
        return transfers.Side(host_bytes(array))
    return transfers.on_device(array.ptr, array.nbytes)
