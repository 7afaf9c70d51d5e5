# ruff: noqa: F401, I001
# mypy: implicit-reexport
from functools import partial

from gpulab.compat.arguments import ArgumentHandler, In, InOut, Out
from gpulab.compat.constants import (
    compute_mode, ctx_flags, device_attribute, event_flags, func_cache, function_attribute,
    host_alloc_flags, limit, mem_attach_flags, mem_host_register_flags,
)  # fmt: skip
from gpulab.compat.copies import (
    Memcpy2D, Memcpy3D, from_device, from_device_like, memcpy_dtod, memcpy_dtod_async, memcpy_dtoh,
    memcpy_dtoh_async, memcpy_htod, memcpy_htod_async, memset_d2d8, memset_d2d8_async,
    memset_d2d16, memset_d2d16_async, memset_d2d32, memset_d2d32_async, memset_d8, memset_d8_async,
    memset_d16, memset_d16_async, memset_d32, memset_d32_async, to_device,
)  # fmt: skip
from gpulab.compat.devices import Context, Device, Event, Stream
from gpulab.compat.errors import (
    CompileError, Error, LaunchError, LogicError, MemoryError, RuntimeError, refuse,
)  # fmt: skip
from gpulab.compat.function import Function
from gpulab.compat.host import (
    ManagedAllocation, PagelockedHostAllocation, aligned_empty, aligned_empty_like, aligned_zeros,
    aligned_zeros_like, managed_empty, managed_empty_like, managed_zeros, managed_zeros_like,
    pagelocked_empty, pagelocked_empty_like, pagelocked_zeros, pagelocked_zeros_like,
    register_host_memory,
)  # fmt: skip
from gpulab.compat.memory import (
    DeviceAllocation, PointerHolderBase, mem_alloc, mem_alloc_like, mem_alloc_pitch,
    mem_get_address_range, mem_get_info,
)  # fmt: skip
from gpulab.compat.module import Module

__getattr__ = partial(refuse, __name__)


def init(flags: int = 0) -> None:
    pass


def get_version() -> tuple[int, int, int]:
    """The CUDA whose language the emulator follows."""
    return 12, 9, 0


def get_driver_version() -> int:
    return 12090


def start_profiler() -> None:
    """As on a GPU with no profiler attached, nothing happens."""


stop_profiler = start_profiler
