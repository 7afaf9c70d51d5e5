"""The first visible GPU behind the back-end interface."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pycuda.driver as cuda

from gpulab.backends.compiler.source import Source
from gpulab.backends.gpu import binary, cublas, driver, nvrtc
from gpulab.backends.gpu.context import Context, Owned
from gpulab.backends.gpu.mapped import PinnedWord
from gpulab.backends.gpu.pool import Pool
from gpulab.backends.gpu.program import LoadedProgram
from gpulab.backends.gpu.texture import Texture
from gpulab.backends.interface import Allocation, Backend, Device, Hardware, Program
from gpulab.backends.tensor_maps import TensorLayout
from gpulab.backends.textures import Sampling, Texels
from gpulab.errors import Error


class GPU(Backend):
    hardware: Hardware

    def __init__(self, driver_version: tuple[int, int]) -> None:
        try:
            cuda.init()
            card = cuda.Device(0)
            major, minor = card.compute_capability()
            self._architecture = 10 * major + minor
            nvrtc.check_support(self._architecture, driver_version)
            self._context = Context(card)
        except cuda.Error as error:
            raise Error(f"The GPU could not be opened ({error}). Check nvidia-smi.") from None
        self._pool = Pool(self._context)
        self.transfers = driver.side_stream(self._context)
        self.device = Device(
            name=card.name(),
            emulated=False,
            compute_capability=(major, minor),
            multiprocessors=card.multiprocessor_count,
            total_memory=card.total_memory(),
            l2_cache=card.l2_cache_size,
            max_shared_per_block=card.max_shared_memory_per_block_optin,
            max_threads_per_block=card.max_threads_per_block,
            max_block=(card.max_block_dim_x, card.max_block_dim_y, card.max_block_dim_z),
            max_grid=(card.max_grid_dim_x, card.max_grid_dim_y, card.max_grid_dim_z),
            warp_size=card.warp_size,
        )
        self.hardware = Hardware(
            name=card.name(),
            architecture=self._architecture,
            multiprocessors=card.multiprocessor_count,
            clock=1e3 * card.clock_rate,
            lanes=64 if self._architecture <= 80 else 128,
            bandwidth=2e3 * card.memory_clock_rate * card.global_memory_bus_width / 8,
            threads=card.max_threads_per_multiprocessor,
            blocks=card.max_blocks_per_multiprocessor,
            shared=card.max_shared_memory_per_multiprocessor,
            memory=card.total_memory(),
            l2_cache=card.l2_cache_size,
            bus_width=card.global_memory_bus_width,
            registers=card.max_registers_per_multiprocessor,
        )

    def compile(self, source: Source, instance: str = "") -> Program:
        built = binary.build(source, instance, self._architecture)
        return LoadedProgram(self._context, built, self.device.max_shared_per_block, self.hardware)

    def allocate(self, size: int) -> Allocation:
        return self._pool.allocate(size)

    def mapped_word(self) -> PinnedWord:
        return PinnedWord(self._context)

    def texture(self, texels: Texels, sampling: Sampling) -> Texture:
        return Texture(self._context, texels, sampling)

    def free_memory(self) -> int:
        with self._context:
            return int(cuda.mem_get_info()[0]) + self._pool.cached_bytes

    def empty_cache(self) -> None:
        self._pool.release()

    def upload(self, address: int, data: np.ndarray, stream: Any = None) -> None:
        with self._context:
            if stream is None:
                cuda.memcpy_htod(address, data)
            else:
                cuda.memcpy_htod_async(address, data, stream.value)
                stream.value.synchronize()

    def download(self, data: np.ndarray, address: int, stream: Any = None) -> None:
        with self._context:
            if stream is None:
                cuda.memcpy_dtoh(data, address)
            else:
                cuda.memcpy_dtoh_async(data, address, stream.value)
                stream.value.synchronize()

    def copy(self, target: int, source: int, size: int, stream: Any = None) -> None:
        with self._context:
            cuda.memcpy_dtod_async(target, source, size, stream and stream.value)

    def clear(self, address: int, size: int, stream: Any = None) -> None:
        with self._context:
            cuda.memset_d8_async(address, 0, size, stream and stream.value)

    def as_graph(self, steps: Sequence[Callable[[object], None]]) -> Callable[[], None]:
        return driver.capture(self._context, steps)

    def encode_tensor_map(self, address: int, layout: TensorLayout) -> bytes:
        if self.device.compute_capability < (9, 0):
            raise Error(f"{self.device.name} has no Tensor Memory Accelerator (TMA).")
        return driver.encode_tensor_map(self._context, address, layout)

    def cublas_gemm(self, dtype: np.dtype, *arguments: Any) -> None:
        cublas.gemm(self._context, dtype, *arguments)

    def synchronize(self, stream: Any = None) -> None:
        with self._context:
            (stream.value if stream else cuda.Context).synchronize()

    def create_stream(self) -> object:
        with self._context:
            return Owned(self._context, cuda.Stream())

    def record(self, stream: Any = None) -> object:
        with self._context:
            return Owned(self._context, cuda.Event().record(stream and stream.value))

    def wait(self, stream: Any, event: Any) -> None:
        with self._context:
            stream.value.wait_for_event(event.value)

    def seconds_between(self, start: Any, end: Any) -> float:
        with self._context:
            start.value.synchronize()
            end.value.synchronize()
            return float(end.value.time_since(start.value)) / 1000
