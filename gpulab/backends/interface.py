"""What the rest of gpulab asks of a GPU or of the emulator."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Protocol

import numpy as np

from gpulab.backends.compiler import ptx
from gpulab.backends.compiler.types import CType, Field
from gpulab.backends.tensor_maps import TensorLayout
from gpulab.backends.textures import DeviceTexture, Sampling, Texels
from gpulab.errors import ArgumentError, CompileError, Error

if TYPE_CHECKING:  # the compiler is imported with the first source
    from gpulab.backends.compiler.debug_info import Prototype
    from gpulab.backends.compiler.source import Source

Dim3 = tuple[int, int, int]

_FACTOR_BITS = {
    "tf32": 32, "f16": 16, "bf16": 16, "e4m3": 8, "e5m2": 8, "s8": 8, "u8": 8, "s4": 4, "u4": 4,
    "b1": 1,
}  # fmt: skip
MAX_STATIC_SHARED = 48 * 1024  # bytes of __shared__ variables in one kernel


@dataclass(frozen=True)
class Device:
    """Where kernels run, and the limits of a launch there. Sizes are in bytes."""

    name: str
    emulated: bool
    compute_capability: tuple[int, int]
    multiprocessors: int
    total_memory: int
    l2_cache: int
    max_shared_per_block: int
    max_threads_per_block: int = 1024
    max_block: Dim3 = (1024, 1024, 64)
    max_grid: Dim3 = (2**31 - 1, 65535, 65535)
    warp_size: int = 32

    def __repr__(self) -> str:
        major, minor = self.compute_capability
        memory = f"{self.total_memory / 2**30:.1f} GiB"
        return f"<Device: {self.name}, compute capability {major}.{minor}, {memory}>"


@dataclass(frozen=True)
class Hardware:
    """What decides a GPU's occupancy and its best possible speed."""

    name: str
    architecture: int  # 90 for compute capability 9.0
    multiprocessors: int
    clock: float  # Hz
    lanes: int  # float32 units per multiprocessor
    bandwidth: float  # of device memory, in bytes per second
    # What one multiprocessor holds at a time:
    threads: int
    blocks: int
    shared: int
    # Of the whole GPU:
    memory: int
    l2_cache: int
    bus_width: int  # in bits
    registers: int = 65536  # of one multiprocessor

    @property
    def compute_capability(self) -> tuple[int, int]:
        return divmod(self.architecture, 10)

    @property
    def reserved_shared(self) -> int:
        """From Ampere on, the system keeps some shared memory in each block."""
        return 1024 if self.architecture >= 80 else 0

    @property
    def max_shared_per_block(self) -> int:
        return self.shared - self.reserved_shared

    def block_limits(self, threads: int, shared: int, registers: int) -> dict[str, int]:
        """How many blocks each resource lets a multiprocessor hold, as in cuda_occupancy.h."""
        warps, unit = -(-threads // 32), 128 if self.architecture >= 80 else 256
        shared += self.reserved_shared
        # Each of its four warp schedulers has a quarter of its registers, in units of 8 per thread.
        warps_in_registers = 4 * (self.registers // 4 // (32 * (registers + -registers % 8)))
        return {
            "threads": self.threads // 32 // warps,
            "blocks": self.blocks,
            "registers": warps_in_registers // warps,
            "shared memory": self.shared // max(1, shared + -shared % unit),
        }

    @property
    def memory_clock(self) -> float:
        """In Hz. The bus moves data twice in each cycle."""
        return self.bandwidth / (2 * self.bus_width / 8)

    @property
    def float64_slowdown(self) -> int:
        return {75: 32, 80: 2, 90: 2, 100: 2}.get(self.architecture, 64)

    @property
    def peak_flops(self) -> float:
        return 2 * self.lanes * self.multiprocessors * self.clock

    def peak_tensor_flops(self, factors: str) -> float:
        """For dense factors of a type in PTX, such as f16. Floats are summed in float32."""
        if factors == "f64":  # only the A100 and its successors are quicker than without
            return self.peak_flops / (1 if self.float64_slowdown == 2 else self.float64_slowdown)
        per_cycle = {80: 2048, 90: 4096, 100: 8192}.get(self.architecture, 1024)  # float16, one SM
        is_halved = re.search(r"RTX [2-5]0[5-9]0", self.name) and factors[0] not in "su"  # GeForce
        bits = _FACTOR_BITS[factors]
        return per_cycle * 16 / bits / (2 if is_halved else 1) * self.multiprocessors * self.clock


@dataclass(frozen=True)
class Signature:
    name: str  # as the user wrote it
    symbol: str  # as the compiler mangled it
    parameters: tuple[Field, ...]
    size: int  # of all parameters together
    max_threads: int | None  # from __launch_bounds__
    alignment: int = 1  # the strictest that a parameter asks for
    cluster: Dim3 = (1, 1, 1)  # from __cluster_dims__

    def __str__(self) -> str:
        parameters = ", ".join(f"{each.type.name} {each.name}" for each in self.parameters)
        return f"{self.name}({parameters})"


@dataclass(frozen=True)
class Launch:
    grid: Dim3
    block: Dim3
    shared: int  # dynamic shared memory, in bytes
    cluster: Dim3 = (1, 1, 1)  # in blocks
    is_cooperative: bool = False  # all blocks run at once, so the grid may synchronise

    def thread_name(self, thread: Dim3) -> str:
        return _coordinates(thread, self.block)

    def block_number(self, block: Dim3) -> int:
        x, y, z = block
        return (z * self.grid[1] + y) * self.grid[0] + x

    def block_name(self, block: Dim3) -> str:
        return _coordinates(block, self.grid)


def _coordinates(position: Dim3, sizes: Dim3) -> str:
    """Only the axes that the launch uses: 5, or (5, 2)."""
    axes = max(axis for axis in range(3) if axis == 0 or sizes[axis] > 1) + 1
    return str(position[0] if axes == 1 else position[:axes])


@dataclass(frozen=True)
class Resources:
    """What a compiled kernel uses, as far as that limits its launches."""

    static_shared: int
    max_threads: int | None = None  # fewer than the device's if the registers run out
    registers: int | None = None
    cooperative_on: Hardware | None = None  # if it synchronises its grid, which must all fit there

    def resident_blocks(self, gpu: Hardware, threads: int, shared: int) -> int:
        """How many blocks the whole GPU runs at once. Registers count only if they are known."""
        limits = gpu.block_limits(threads, self.static_shared + shared, self.registers or 1)
        return gpu.multiprocessors * min(limits.values())


@dataclass(frozen=True)
class Usage:
    """What NVIDIA's assembler reports of each thread of a kernel. All but the last are bytes."""

    stack_frame: int  # its local memory
    spill_stores: int  # in its code, however often that runs
    spill_loads: int
    registers: int


class Allocation(Protocol):
    """Device memory, given back when the last reference to it goes. `int()` is its address."""

    def __int__(self) -> int: ...


class MappedWord(Allocation, Protocol):
    """An int64 that a kernel writes, and the host reads."""

    def wait(self) -> int:
        """The count that a kernel in the default stream stores next. It need not have ended."""


class Program(ABC):
    """A source compiled for one back end."""

    kernels: dict[str, Signature]
    variables: dict[str, CType]  # those that are __constant__ or __device__
    warnings: str
    refused: Mapping[str, CompileError] = {}  # why each of the other kernels cannot run here

    @abstractmethod
    def address_of(self, variable: str) -> int: ...

    @abstractmethod
    def resources(self, kernel: Signature) -> Resources: ...

    @abstractmethod
    def launch(
        self, kernel: Signature, arguments: bytes, shape: Launch, stream: object
    ) -> None: ...

    def prepare(self, kernel: Signature, arguments: bytearray, shape: Launch) -> Callable[[], None]:
        """A function that launches in the default stream, with what `arguments` then holds."""
        return lambda: self.launch(kernel, bytes(arguments), shape, None)

    def waits_for(self, kernel: Signature) -> bool:
        """Whether `launch` has to wait for this kernel, where it would not for others."""
        return False


class Backend(ABC):
    """Streams and events are whatever the back end likes. The stream None is the default one."""

    # On the emulator these two follow the GPU that is chosen. Each device has a name of its own.
    device: Device
    hardware: Hardware | None = None  # the emulator has none until a GPU is chosen
    transfers: object  # a stream that neither waits for the default stream nor holds it up

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(
            "A stream, an event or a graph cannot be pickled, since it belongs to this process's "
            "device. Make it in the process that launches."
        )

    @abstractmethod
    def compile(self, source: "Source", instance: str = "") -> Program:
        """`instance`, such as `gemm<32>`, becomes a kernel of exactly that name."""

    @abstractmethod
    def allocate(self, size: int) -> Allocation: ...

    @abstractmethod
    def mapped_word(self) -> MappedWord: ...

    @abstractmethod
    def texture(self, texels: Texels, sampling: Sampling) -> DeviceTexture: ...

    @abstractmethod
    def free_memory(self) -> int: ...

    def empty_cache(self) -> None:  # noqa: B027
        """Gives back the memory that it has kept for reuse, if it keeps any."""

    @abstractmethod
    def upload(self, address: int, data: np.ndarray, stream: object = None) -> None:
        """`data` is a flat array of bytes, here and in `download`. The host waits for the copy."""

    @abstractmethod
    def download(self, data: np.ndarray, address: int, stream: object = None) -> None: ...

    def transfers_after(self, event: object) -> object:
        """A stream for copies, which run beside the kernels that were launched after the event."""
        self.wait(self.transfers, event)
        return self.transfers

    def address_in_process(self, address: int) -> int:
        """The address under which other libraries find the same memory."""
        return address

    @abstractmethod
    def copy(self, target: int, source: int, size: int, stream: object = None) -> None: ...

    @abstractmethod
    def clear(self, address: int, size: int, stream: object = None) -> None: ...

    def in_sequence(self, steps: Sequence[Callable[[object], None]]) -> Callable[[], None]:
        """A function that does the steps. Each is given the stream to put its work in."""

        def replay() -> None:
            for step in steps:
                step(None)

        return replay

    def as_graph(self, steps: Sequence[Callable[[object], None]]) -> Callable[[], None]:
        """As `in_sequence`, but the steps may be called just once, to capture what they do."""
        return self.in_sequence(steps)

    @abstractmethod
    def encode_tensor_map(self, address: int, layout: TensorLayout) -> bytes:
        """A CUtensorMap. The layout has no problems at that address."""

    def cublas_gemm(self, dtype: np.dtype, *arguments: object) -> None:
        raise Error(f'cuBLAS needs a GPU, and this is the {self.device.name}. Use engine="gpulab".')

    @abstractmethod
    def synchronize(self, stream: object = None) -> None:
        """Waits for a stream, or for the whole device."""

    @abstractmethod
    def create_stream(self) -> object: ...

    @abstractmethod
    def record(self, stream: object = None) -> object:
        """A new event, at the present end of the stream."""

    @abstractmethod
    def wait(self, stream: object, event: object) -> None:
        """Holds back the stream's later work until the event has happened."""

    @abstractmethod
    def seconds_between(self, start: object, end: object) -> float: ...


def signature(prototype: "Prototype", entry: ptx.Function) -> Signature:
    """Joins what the C++ says of a kernel's parameters with where the PTX wants them."""
    offsets, size = ptx.parameter_offsets(entry)
    placed = zip(prototype.parameters, offsets, strict=True)
    parameters = tuple(Field(each.name, each.type, offset) for each, offset in placed)
    alignment = max((each.alignment for each in entry.parameters), default=1)
    x, y, z = (*entry.cluster, 1, 1, 1)[:3]
    return Signature(
        prototype.name, entry.name, parameters, size, entry.max_threads, alignment, (x, y, z)
    )


def by_name(signatures: Iterable[Signature]) -> dict[str, Signature]:
    """Overloaded kernels are told apart by their types, as in `scale(float*, int)`."""
    signatures = list(signatures)
    counts = Counter(each.name for each in signatures)
    kernels = {}
    for each in signatures:
        types = ", ".join(parameter.type.name for parameter in each.parameters)
        name = each.name if counts[each.name] == 1 else f"{each.name}({types})"
        kernels[each.symbol if name in kernels else name] = each
    return kernels
