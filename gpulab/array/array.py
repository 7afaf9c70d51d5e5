"""The array itself: its storage, and transfers to and from the host."""

import contextlib
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpulab.backends.interface import Device
from gpulab.core.buffer import View
from gpulab.core.device import using
from gpulab.errors import ArgumentError


class Array:
    """An array in device memory, in C order. Get one from `asarray`, `zeros` or `empty`."""

    def __init__(self, view: View) -> None:
        if not isinstance(view, View):
            raise ArgumentError("Make an array with gl.asarray, gl.zeros or gl.empty.")
        self._gpulab_view = view

    @property
    def shape(self) -> tuple[int, ...]:
        return self._gpulab_view.shape

    @property
    def dtype(self) -> np.dtype:
        return self._gpulab_view.dtype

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
    def device(self) -> Device:
        return self._gpulab_view.buffer.backend.device

    @property
    def ptr(self) -> int:
        """The address on the device, for arrays of pointers."""
        return self._gpulab_view.address

    def get(self) -> np.ndarray:
        """A copy on the host. Waits for the kernels that were launched before."""
        return self._gpulab_view.read()

    def set(self, values: ArrayLike) -> None:
        """Overwrites the array from the host, broadcasting and casting as `numpy.copyto` does."""
        is_ready = isinstance(values, np.ndarray) and (values.shape, values.dtype) == (
            self.shape,
            self.dtype,
        )
        staged = np.asarray(values) if is_ready else np.empty(self.shape, self.dtype)
        try:
            if not is_ready:
                np.copyto(staged, values)
        except (TypeError, ValueError, OverflowError) as error:
            raise ArgumentError(
                f"Cannot set an array of {self.shape} {self.dtype}: {error}"
            ) from None
        self._gpulab_view.write(staged)

    def copy(self) -> "Array":
        """A new array with the same values, on the same device."""
        backend, address = self._gpulab_view.buffer.backend, self.ptr
        twin = View.empty(backend, self.shape, self.dtype)
        if self.nbytes:
            backend.copy(twin.address, address, self.nbytes)
        twin.buffer.is_filled = self._gpulab_view.buffer.is_filled
        return Array(twin)

    def free(self) -> None:
        """Gives the memory back now, without waiting for the last reference to go."""
        self._gpulab_view.buffer.free()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no dimensions")
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("An array on the device cannot become a NumPy array without a copy.")
        return np.asarray(self.get(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """An address must not be pickled or deep-copied, so the values are."""
        from gpulab.array.creation import asarray

        return asarray, (self.get(),)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device.emulated:
            raise AttributeError("An array on the emulator is not in a GPU's memory.")
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "strides": None,
            "data": (self.ptr if self.nbytes else 0, False),
            "stream": 1,  # the default stream, which waits for all of ours
        }

    def __repr__(self) -> str:
        return f"<gl.Array {self.shape} {self.dtype} on {self.device.name}>"


def on_device_of(*arrays: Array) -> contextlib.AbstractContextManager[object]:
    """Runs a block on the device that all the arrays are on."""
    backends = {each._gpulab_view.buffer.backend for each in arrays}
    if len(backends) > 1:
        first, second = sorted(each.device.name for each in backends)
        raise ArgumentError(
            f"One array is on {first} and another on {second}. Move one with gl.asarray()."
        )
    return using(backends.pop()) if backends else contextlib.nullcontext()


def rows(array: Array, start: int, stop: int) -> Array:
    """`array[start:stop]`, sharing its memory."""
    view = array._gpulab_view
    row_bytes = math.prod(view.shape[1:]) * view.dtype.itemsize
    shape = (min(stop, len(array)) - start, *view.shape[1:])
    return Array(view._replace(shape=shape, offset=view.offset + start * row_bytes))


def named(array: Array, name: str) -> Array:
    """Gives `array` the name under which memory reports show it."""
    array._gpulab_view.buffer.rename(name)
    return array
