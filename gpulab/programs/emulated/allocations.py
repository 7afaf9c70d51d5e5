"""The memory that a program has allocated, and has freed."""

import bisect
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator.backend import MAPPED_START, SLOT_SHIFT, Emulator
from gpulab.backends.emulator.events import POISON, Region
from gpulab.errors import OutOfMemory
from gpulab.programs.connection import Connection, Shared
from gpulab.programs.emulated.errors import CudaError, Row

Kind = Literal["device", "managed", "pinned", "symbol"]
MAPPED = (MAPPED_START, 2 * MAPPED_START)  # where all managed and pinned memory lies
_MARGIN = 1 << SLOT_SHIFT - 2  # a pointer that strays this far from an allocation still names it


@dataclass(eq=False)
class Allocation:
    address: int
    size: int
    kind: Kind
    location: Location | None
    region: Region | None  # None once it is freed
    mapping: Shared | None = None
    name: str = ""  # of a variable
    freed_at: Location | None = None
    is_filled: bool = False  # by the host, in full

    def __str__(self) -> str:
        return self.name or f"{self.kind} memory"

    def holds(self, address: int, size: int = 1) -> bool:
        return self.address <= address <= self.address + self.size - size and size >= 0

    def rows(self) -> list[Row]:
        """Its life, for a message."""
        return [(self.location, f"allocates its {self.size:,} bytes"), (self.freed_at, "frees it")]


@dataclass(eq=False)
class Registered:
    """A range of cudaHostRegister.

    Python cannot map the program's own memory, so kernels use a mirror of it at another address.
    CUDA allows that: cudaHostGetDevicePointer tells the address.
    """

    address: int
    size: int
    mirror: Allocation | None = None


class Allocations:
    def __init__(self, emulator: Emulator, host: Connection) -> None:
        self._emulator = emulator
        self._host = host
        self._all: list[Allocation] = []  # by address. A freed one stays, to be named.
        self._live: dict[Allocation, None] = {}
        self._next_slot = MAPPED_START >> SLOT_SHIFT
        self._mapped_bytes = 0
        self.registered: list[Registered] = []

    def live(self) -> list[Allocation]:
        return list(self._live)

    def near(self, address: int) -> Allocation | None:
        index = bisect.bisect(self._all, address + _MARGIN, key=lambda each: each.address) - 1
        found = self._all[index] if index >= 0 else None
        return found if found and address < found.address + found.size + _MARGIN else None

    def free_bytes(self) -> int:
        return self._emulator.free_memory() - self._mapped_bytes

    def allocate(
        self, size: int, kind: Kind, location: Location | None, symbol: str = ""
    ) -> Allocation:
        why = f"It asks for {size % 2**64:,} bytes, and {self.free_bytes():,} are free."
        if not 0 <= size <= self.free_bytes():
            raise CudaError("MemoryAllocation", why)
        if kind == "device":
            with contextlib.suppress(OutOfMemory):
                return self.add(self._emulator.allocate(size), kind, location)
            raise CudaError("MemoryAllocation", why)

        address = (self._next_slot << SLOT_SHIFT) + (1 << SLOT_SHIFT - 1)
        self._next_slot = (address + size + _MARGIN >> SLOT_SHIFT) + 1
        mapping = self._host.share(size)
        if address + size > MAPPED[1] or not self._host.map(address, mapping.size, mapping.offset):
            raise CudaError(
                "MemoryAllocation", "The program has no addresses left for such memory."
            )
        memory = mapping.bytes[: size + -size % 16]
        if kind == "managed":
            memory.view(np.uint32)[:] = POISON
        self._mapped_bytes += size
        allocation = self.add(self._emulator.map(address, size, memory, symbol), kind, location)
        allocation.mapping, allocation.is_filled = mapping, kind == "pinned"
        return allocation

    def add(self, region: Region, kind: Kind, location: Location | None) -> Allocation:
        allocation = Allocation(int(region), region.size, kind, location, region)
        self._live[allocation] = None
        bisect.insort(self._all, allocation, key=lambda each: each.address)
        return allocation

    def free(self, allocation: Allocation, location: Location | None) -> None:
        if allocation.mapping:
            self._host.unmap(allocation.address, allocation.mapping.size)
            self._mapped_bytes -= allocation.size
            allocation.mapping.release()
        self._live.pop(allocation, None)
        allocation.region, allocation.mapping, allocation.freed_at = None, None, location

    def registration(self, address: int) -> Registered | None:
        return next((x for x in self.registered if 0 <= address - x.address < x.size), None)

    def unmirrored(self, address: int) -> int:
        """The host's address for one in a mirror. Any other stays as it is."""
        for each in self.registered:
            if each.mirror and each.mirror.holds(address):
                return each.address + address - each.mirror.address
        return address

    @contextlib.contextmanager
    def mirrors_in_use(self) -> Iterator[None]:
        """Fills the mirrors before a kernel, and then gives the host the bytes that it changed."""
        copies = []
        for each in self.registered:
            if each.mirror and each.mirror.region:
                before = np.frombuffer(self._host.read(each.address, each.size), np.uint8)
                mirror = each.mirror.region.bytes[: each.size]
                mirror[:] = before
                copies.append((each.address, before, mirror))
        yield
        for address, before, after in copies:
            if len(changed := np.flatnonzero(before != after)):
                first, last = int(changed[0]), int(changed[-1])
                self._host.write(address + first, after[first : last + 1].tobytes())
