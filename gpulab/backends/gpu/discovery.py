"""Finds out whether a GPU can be used, and if not, what would change that."""

import ctypes
import sys

from gpulab.backends.gpu import installation
from gpulab.backends.interface import Backend
from gpulab.errors import Error


class NoGPU(Error):
    """The machine has no NVIDIA GPU. Unlike a broken set-up, that deserves no warning."""


def driver_version() -> tuple[int, int]:
    """The newest CUDA that the driver supports. PyCUDA may be missing, so it is not asked."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise NoGPU("No NVIDIA driver was found.") from None
    count, version = ctypes.c_int(), ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        raise NoGPU(
            f"The NVIDIA driver offers no GPU (CUDA error {status}). "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES."
        )
    driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000, version.value % 1000 // 10


def open_gpu() -> Backend:
    driver = driver_version()
    try:
        from gpulab.backends.gpu.backend import GPU
    except ImportError as error:
        raise Error(
            f"There is an NVIDIA GPU, but not the gpu extra ({error}). "
            f"{installation.hint(driver)}  "
            "(or, with no CUDA toolkit: conda env create -f environment.yml)"
        ) from None
    return GPU(driver)
