"""The emulator behind the back-end interface. `core/emulator.py` adds streams and events to it."""

import functools
import gc

import numpy as np
import psutil

from gpulab.backends import gpus, tensor_maps
from gpulab.backends.compiler import clang
from gpulab.backends.compiler.cache import cached
from gpulab.backends.compiler.source import Source, SourceLines
from gpulab.backends.emulator import lowering
from gpulab.backends.emulator.compiling import compile_source
from gpulab.backends.emulator.heap import Heap
from gpulab.backends.emulator.kernel_heap import KernelHeap
from gpulab.backends.emulator.program import EmulatedProgram, default_budget
from gpulab.backends.emulator.regions import MAPPED_START, SLOT_SHIFT, Region, key_of
from gpulab.backends.emulator.textures import Descriptor, Handle, OwnTexture
from gpulab.backends.emulator.unsupported import UnsupportedError
from gpulab.backends.emulator.unsupported import explain as explain_unsupported
from gpulab.backends.interface import Backend, Device, Hardware
from gpulab.backends.lock import locked
from gpulab.backends.textures import Sampling, Texels
from gpulab.errors import OutOfMemory

__all__ = [
    "MAPPED_START",
    "SLOT_SHIFT",
    "Descriptor",
    "EmulatedProgram",
    "Emulator",
    "Handle",
    "KernelHeap",
    "UnsupportedError",
    "default_budget",
    "describe_native_code",
    "explain_unsupported",
]


@functools.cache
def _device(chosen: Hardware | None) -> Device:
    gpu = chosen or gpus.DEFAULT
    return Device(
        name=f"gpulab emulator ({gpu.name})" if chosen else "gpulab emulator",
        emulated=True,
        compute_capability=gpu.compute_capability,
        multiprocessors=gpu.multiprocessors,
        total_memory=min(gpu.memory, psutil.virtual_memory().total // 2),
        l2_cache=gpu.l2_cache,
        max_shared_per_block=gpu.max_shared_per_block,
    )


class _Word:
    """The emulator's memory is the host's, and a kernel has ended when its launch returns."""

    def __init__(self, emulator: Backend) -> None:
        self._emulator, self._memory = emulator, emulator.allocate(8)

    def __int__(self) -> int:
        return int(self._memory)

    def wait(self) -> int:
        word = np.empty(8, np.uint8)
        self._emulator.download(word, int(self))
        return word.view(np.int64).item()


class Emulator(Backend):
    """One memory, and the architecture and limits of whichever GPU is chosen at the time."""

    def __init__(self) -> None:
        self._heap = Heap()

    @property
    def device(self) -> Device:  # type: ignore[override]
        return _device(gpus.chosen())

    @property
    def hardware(self) -> Hardware | None:  # type: ignore[override]
        return gpus.chosen()

    def compile(self, source: Source, instance: str = "") -> EmulatedProgram:
        return compile_source(self._heap, source, instance)

    def load(self, source: SourceLines, ir: str) -> EmulatedProgram:
        """The device code of a whole program, which was compiled together with its host code."""
        key = ["lowered", clang.version(), ir]
        assembly = cached(key, lambda: {"ptx": lowering.to_ptx(ir, optimise=False)})["ptx"]
        return EmulatedProgram(self._heap, source, ir, assembly, {})

    def map(self, address: int, size: int, memory: np.ndarray, symbol: str = "") -> Region:
        """Lets kernels use memory that a program's host code has at `address`."""
        return self._heap.map(address, size, memory, symbol)

    def allocate(self, size: int) -> Region:
        if size > self.free_memory():
            gc.collect()  # arrays in reference cycles may hold enough
        if size > self.free_memory():
            raise OutOfMemory
        return self._heap.allocate(size)

    def mapped_word(self) -> _Word:
        return _Word(self)

    def encode_tensor_map(self, address: int, layout: tensor_maps.TensorLayout) -> bytes:
        return tensor_maps.encode_for_emulator(address, layout)

    def texture(self, texels: Texels, sampling: Sampling) -> OwnTexture:
        memory = self.allocate(texels.nbytes)
        handle = self.handle_for(Descriptor(int(memory), texels.row_bytes, texels, sampling))
        return OwnTexture(self, memory, handle)

    def handle_for(self, descriptor: Descriptor) -> Handle:
        """A texture or surface object, on memory that the caller keeps."""
        return Handle(self._heap, descriptor)

    def region_at(self, address: int) -> Region | None:
        """The live allocation that an address belongs to, even if it lies beyond its ends."""
        return self._heap.regions.get(key_of(address))

    @property
    def kernel_heap(self) -> KernelHeap:
        """Where malloc allocates in the kernels of Python programs."""
        return self._heap.for_kernels

    def free_memory(self) -> int:
        return self.device.total_memory - self._heap.used

    @locked
    def upload(self, address: int, data: np.ndarray, stream: object = None) -> None:
        self._heap.span(address, data.nbytes)[:] = data

    @locked
    def download(self, data: np.ndarray, address: int, stream: object = None) -> None:
        data[:] = self._heap.span(address, data.nbytes)

    def address_in_process(self, address: int) -> int:
        return self._heap.span(address, 1).ctypes.data

    @locked
    def copy(self, target: int, source: int, size: int, stream: object = None) -> None:
        self._heap.span(target, size)[:] = self._heap.span(source, size)

    @locked
    def clear(self, address: int, size: int, stream: object = None) -> None:
        self._heap.span(address, size)[:] = 0


def describe_native_code() -> str:
    from gpulab.backends.emulator.native import launching  # which short launches never import

    return launching.describe()
