"""Plans: the allocations, launches and copies of a call, worked out once and run many times.

A `Planner` watches a function work on placeholders, which have no memory. Nothing runs: each thing
that the function asks of the device becomes a step. A graph replays work on the same memory, while
a plan runs on any arrays that are laid out alike, and allocates anew.

A run keeps what differs from call to call in numbered slots: first the arguments, and then what
the steps allocate or derive, which each appends.
"""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpulab.backends.interface import Backend
from gpulab.core.buffer import ArrayInfo, Buffer
from gpulab.core.fast_path import FastPath, Late
from gpulab.core.readback import Readback, idle_readback, members
from gpulab.core.recording import Unplannable, planning

# A step is given each slot's buffer, and each slot's address or number.
Step = Callable[[list[Any], list[Any]], None]


class Address(int):
    """An address that knows which slot it is `offset` bytes into."""

    slot: int
    offset: int

    def __new__(cls, value: int, slot: int, offset: int = 0) -> "Address":
        address = super().__new__(cls, value)
        address.slot, address.offset = slot, offset
        return address

    def __add__(self, offset: int) -> "Address":
        return Address(int(self) + offset, self.slot, self.offset + offset)


class Placeholder(Buffer):
    """Stands for the buffer that a run will have in a slot."""

    _address: Address

    def __init__(self, planner: "Planner", backend: Backend, address: Address) -> None:
        self._planner, self.backend, self._address = planner, backend, address
        self.slot = address.slot

    @property
    def address(self) -> Address:
        return self._address

    def clear(self, address: Any, nbytes: int) -> None:
        slot, offset = self.slot, address.offset
        self.check_writable()
        self._planner.steps.append(
            lambda buffers, values: buffers[slot].clear(values[slot] + offset, nbytes)
        )

    def copy_from(self, address: Any, source: Buffer, source_address: Any, nbytes: int) -> None:
        slot, offset = self.slot, address.offset
        source_slot, source_offset = source_address.slot, source_address.offset

        def copy(buffers: list[Any], values: list[Any]) -> None:
            start = values[source_slot] + source_offset
            buffers[slot].copy_from(values[slot] + offset, buffers[source_slot], start, nbytes)

        self.check_writable()
        self._planner.steps.append(copy)


class _Argument(Placeholder):
    """Its address is that of the array's first element."""

    reason: str  # the real buffer's `why_read_only`. The buffer itself would be kept alive

    @property
    def why_read_only(self) -> str:  # type: ignore[override]
        self._planner.written.add(self.slot)  # only who means to write asks
        return self.reason

    def rename(self, name: str) -> None:
        raise Unplannable("renaming an argument")

    def free(self) -> None:
        raise Unplannable("freeing an argument")


class _Temporary(Placeholder):
    def rename(self, name: str) -> None:
        old = self._planner.allocations[self.slot]
        self._planner.allocations[self.slot] = ArrayInfo(name, old.shape, old.dtype, old.nbytes)

    def free(self) -> None:
        self._planner.dropped.append(self.slot)

    __del__ = free


class PlannedReadback(Readback):
    """Stands for the readback that a run will have in a slot."""

    def __init__(self, tally: Placeholder, word: Placeholder) -> None:
        self.slot, self.argument = tally.slot, members(tally, word)

    def wait(self) -> int:
        raise Unplannable("a count that a kernel reports")


class Planner:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.slots = 0
        self.written: set[int] = set()  # the slots of the arguments that the steps may write
        self.allocations: dict[int, ArrayInfo] = {}  # by slot
        self.dropped: list[int] = []  # the slots of the buffers freed since the last allocation

    def argument(self, buffer: Buffer, address: int) -> Placeholder:
        placeholder = _Argument(self, buffer.backend, Address(address, self._new_slot()))
        placeholder.reason = buffer.why_read_only
        return placeholder

    def variable(self, sample: Any) -> Late:
        return Late(self._new_slot(), sample)

    def allocate(
        self, backend: Backend, shape: tuple[int, ...], dtype: np.dtype, name: str
    ) -> Placeholder:
        slot, allocations, dropped = self._new_slot(), self.allocations, self.dropped
        allocations[slot] = ArrayInfo(name, shape, dtype, math.prod(shape) * dtype.itemsize)
        self.dropped = []

        def allocate(buffers: list[Any], values: list[Any]) -> None:
            for each in dropped:
                buffers[each] = None
            buffer = object.__new__(Buffer)
            buffers.append(buffer)
            values.append(buffer.allocate(backend, allocations[slot]))
            buffer.is_untouched = False

        self.steps.append(allocate)
        return _Temporary(self, backend, _unused_address(slot))

    def readback(self, backend: Backend) -> Readback:
        def take(buffers: list[Any], values: list[Any]) -> None:
            readback = idle_readback(backend)
            buffers += readback, None
            values += readback.addresses

        self.steps.append(take)
        slots = self._new_slot(), self._new_slot()
        return PlannedReadback(*(Placeholder(self, backend, _unused_address(x)) for x in slots))

    def derive(self, function: Callable[[Any], Any], source: Late | Address) -> Late:
        slot, source_slot = self._new_slot(), source.slot
        offset = source.offset if isinstance(source, Address) else 0

        def derive(buffers: list[Any], values: list[Any]) -> None:
            buffers.append(None)
            values.append(function(values[source_slot] + offset if offset else values[source_slot]))

        self.steps.append(derive)
        if not isinstance(source, Address):
            return Late(slot, function(source.sample))
        # The address of a placeholder is so high that the driver would refuse it.
        return Late(slot, function(int(source) if source < 2**63 else 2**32 + offset))

    def launch(
        self, fast_path: FastPath, arguments: Sequence[Any], grid: Any, block: Any, shared: Any
    ) -> None:
        flat = fast_path.flatten(arguments, grid, block, shared)
        if flat is None or fast_path.program.variables:
            raise Unplannable(f"this launch of {fast_path.signature}")
        numbers: list[Any] = []
        pointers: list[tuple[int, int, int]] = []
        late: list[tuple[Callable[[bytearray, Any], None], int]] = []
        for each in flat[0]:
            if isinstance(each, Address):
                pointers.append((fast_path.offsets[len(numbers)] // 8, each.slot, each.offset))
            elif isinstance(each, Late):
                late.append((fast_path.writer(len(numbers), each.sample), each.slot))
                each = each.sample
            numbers += each if isinstance(each, tuple) else [each]

        # Each run writes what has changed into the same parameters. Its lock keeps others out.
        try:
            packed = bytearray(fast_path.pack(*numbers))
        except (OverflowError, struct.error):  # which a plain launch explains
            raise Unplannable("a number that does not fit its parameter") from None
        words = memoryview(packed)[: len(packed) // 8 * 8].cast("Q")
        start = fast_path.program.prepare(fast_path.signature, packed, flat[1])

        def launch(_: list[Any], values: list[Any]) -> None:
            for word, slot, offset in pointers:
                words[word] = values[slot] + offset
            for write, slot in late:
                write(packed, values[slot])
            start()

        self.steps.append(launch)

    def _new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1


def _unused_address(slot: int) -> Address:
    return Address(2**63 + slot * 2**44, slot)  # which overlaps nothing


def derived(function: Callable[[Any], Any], source: Any) -> Any:
    """`function(source)` as a kernel's argument. A plan calls `function` again in every run.

    `source` is an address, or a variable of a planned function. The result is a number, or for a
    struct a flat tuple of numbers.
    """
    planner = planning.get()
    if planner and isinstance(source, Late | Address):
        return planner.derive(function, source)
    return function(source)
