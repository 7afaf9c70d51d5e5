"""Sharing memory with PyTorch, CuPy and others, without a copy.

NumPy already makes and reads DLPack capsules, with all their rules of ownership. So a GPU's memory
is described to NumPy as if it were the host's, and only the capsule's device is changed. Such a
NumPy array must never be read.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpulab.arrays.array import Array
from gpulab.arrays.layout import Layout, packed_strides
from gpulab.core.buffer import Buffer, View
from gpulab.core.device import backend_named
from gpulab.errors import ArgumentError

_CPU, _CUDA = 1, 2  # DLPack's device types


def cuda_array_interface(array: Array) -> dict[str, Any]:
    if array.device.emulated:
        raise AttributeError("An array on the emulator is not in a GPU's memory.")
    return _description(array, array.ptr) | {"stream": 1}  # the default one waits for all of ours


def from_cuda_array_interface(owner: Any) -> Array:
    interface = owner.__cuda_array_interface__
    if interface.get("stream") not in (None, 1):
        backend_named("gpu").synchronize()
    return _borrow(owner, interface)


def dlpack_device(array: Array) -> tuple[int, int]:
    return _CPU if array.device.emulated else _CUDA, 0


def to_dlpack(
    array: Array,
    stream: int | None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    if dl_device not in (None, dlpack_device(array)):
        if copy is False or dl_device != (_CPU, 0):
            raise BufferError(f"An array on {array.device.name} cannot be shared with {dl_device}.")
        return array.get().__dlpack__()
    array = array.copy() if copy else array
    buffer = array._gpulab_view.buffer
    if stream not in (None, -1, 1):  # the other library's stream would not wait for ours
        buffer.backend.synchronize()
    described = _description(array, buffer.backend.address_in_process(array.ptr))
    holder = SimpleNamespace(__array_interface__=described, keeps=buffer.holder())
    capsule = np.asarray(holder).__dlpack__()
    _set_device(capsule, dlpack_device(array)[0])
    return capsule


def from_dlpack(x: Any) -> Array:
    """An array of another library, on the current device. On one GPU, both share the memory."""
    from gpulab.arrays.creation import asarray

    if isinstance(x, Array):
        return asarray(x)
    if not hasattr(x, "__dlpack_device__"):
        raise ArgumentError(f"A {type(x).__name__} does not support DLPack. Try gl.asarray.")
    if tuple(x.__dlpack_device__()) != (_CUDA, 0):
        return asarray(np.from_dlpack(x))
    capsule = x.__dlpack__(stream=1)
    _set_device(capsule, _CPU)
    owner = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    return asarray(_borrow(owner, owner.__array_interface__))


def _description(array: Array, address: int) -> dict[str, Any]:
    return {
        "version": 3,
        "shape": array.shape,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "strides": None if array.c_contiguous else array.strides,
        "data": (address, False),
    }


def _borrow(owner: object, interface: dict[str, Any]) -> Array:
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    dtype = np.dtype(interface["descr"]) if dtype.kind == "V" and "descr" in interface else dtype
    layout = Layout(shape, tuple(interface.get("strides") or packed_strides(shape, dtype.itemsize)))
    buffer = Buffer.borrow(backend_named("gpu"), interface["data"][0], owner)
    return Array(View(buffer, shape, dtype))._view(layout)


def _set_device(capsule: object, device_type: int) -> None:
    """In a DLTensor, the device's type comes right after the pointer to the data."""
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    tensor = pointer_in(capsule, b"dltensor")
    ctypes.c_int32.from_address(tensor + ctypes.sizeof(ctypes.c_void_p)).value = device_type
