"""The calls that copy and set memory. A plain one is a 2-D one of a single row."""

from dataclasses import dataclass

import numpy as np

from gpulab.analysis import streams
from gpulab.analysis.streams import Kind, Operation
from gpulab.programs.emulated.allocations import Allocation
from gpulab.programs.emulated.device import require_device
from gpulab.programs.emulated.errors import CudaError, require
from gpulab.programs.emulated.findings import problem
from gpulab.programs.emulated.ordering import ShortCopy
from gpulab.programs.emulated.queue import Work
from gpulab.programs.emulated.state import State, call

_DIRECTIONS = ("HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default")
_ELEMENT_SIZES = (2, 4, 8, 12, 16)


@dataclass
class _Side:
    """The source or the target."""

    state: State
    address: int
    pitch: int
    width: int
    height: int

    def __post_init__(self) -> None:
        self.address = self.state.allocations.unmirrored(self.address)
        self.allocation: Allocation | None = self.state.allocations.near(self.address)
        self.is_pageable = not (
            self.allocation or self.state.allocations.registration(self.address)
        )
        self.is_on_device = bool(self.allocation and self.allocation.kind in ("device", "symbol"))
        self.span = self.pitch * (self.height - 1) + self.width

    def check(self, role: str) -> None:
        require(self.address, f"Its {role} is a null pointer.")
        require(self.width >= 0, "Its size is negative.")
        require(
            self.pitch >= self.width,
            f"The pitch of its {role} is less than the width.",
            "InvalidPitchValue",
        )
        require(
            self.allocation or 0 < self.address < 2**56, f"Its {role} points into no allocation."
        )
        if not (found := self.allocation):
            self._check_host_array(role)
            return
        if not found.region:
            why = f"Its {role} was freed before."
            raise CudaError("InvalidValue", why, kind="use-after-free", rows=found.rows())
        if not found.holds(self.address, self.span):
            offset = self.address - found.address
            why = (
                f"It covers {self.span:,} bytes from byte {offset:,} of its {role}, which has "
                f"{found.size:,}. A size counts bytes, but arithmetic on a pointer counts elements."
            )
            raise CudaError("InvalidValue", why, kind="out-of-bounds", rows=found.rows())

    def _check_host_array(self, role: str) -> None:
        """A GPU would overrun it in silence, and so does a run without `check`."""
        if self.state.options.check and (array := self.state.host.array_around(self.address)):
            start, size, line = array
            if self.address + self.span > start + size:
                why = (
                    f"It covers {self.span:,} bytes from byte {self.address - start:,} of its "
                    f"{role}, an array of the host's that has {size:,}. Sizes count bytes."
                )
                rows = [(self.state.locate(line), f"allocates its {size:,} bytes")]
                raise CudaError("InvalidValue", why, kind="out-of-bounds", rows=rows)

    def ranges(self) -> np.ndarray:
        return streams.merged(streams.rows(self.address, self.width, self.height, self.pitch))

    def read(self) -> np.ndarray:
        if self.allocation:
            return self._rows(self._memory()).copy()
        return self._rows(np.frombuffer(self.state.host.read(self.address, self.span), np.uint8))

    def write(self, data: np.ndarray | int) -> None:
        if self.allocation:
            self._rows(self._memory())[:] = data
            self.allocation.is_filled |= self.width * self.height == self.allocation.size
            return
        rows = np.broadcast_to(np.asarray(data, np.uint8), (self.height, self.width))
        for number, row in enumerate([rows] if self.pitch == self.width else rows):
            self.state.host.write(self.address + number * self.pitch, row.tobytes())

    def is_a_fraction(self) -> bool:
        """Whether its size is that of its allocation, counted in elements instead of bytes."""
        found = self.allocation
        is_at_start = found is not None and found.address == self.address and self.height == 1
        return bool(found and is_at_start and found.size / self.width in _ELEMENT_SIZES)

    def _memory(self) -> np.ndarray:
        assert self.allocation
        if not self.allocation.region:  # by cudaFreeAsync in another stream
            why = "It was freed while this was still in its stream."
            raise CudaError("InvalidValue", why, kind="use-after-free", rows=self.allocation.rows())
        return self.allocation.region.bytes[self.address - self.allocation.address :]

    def _rows(self, memory: np.ndarray) -> np.ndarray:
        return np.lib.stride_tricks.as_strided(memory, (self.height, self.width), (self.pitch, 1))


@call("cudaMemcpy", "cudaMemcpyAsync")
def copy(
    state: State, to: int, source: int, size: int, direction: int, stream: int | None = None
) -> None:
    copy_2d(state, to, size, source, size, size, 1, direction, stream)


@call("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def copy_peer(
    state: State, to: int, to_device: int, source: int, source_device: int, size: int,
    stream: int | None = None,
) -> None:  # fmt: skip
    require_device(to_device)
    require_device(source_device)
    copy(state, to, source, size, _DIRECTIONS.index("DeviceToDevice"), stream)


@call("cudaMemcpy2D", "cudaMemcpy2DAsync")
def copy_2d(
    state: State, to: int, to_pitch: int, start: int, pitch: int, width: int, height: int,
    direction: int, stream: int | None = None,
) -> None:  # fmt: skip
    why = "Its kind is none of the cudaMemcpyKinds that fit here."
    require(0 <= direction < len(_DIRECTIONS), why, "InvalidMemcpyDirection")
    if not (width and height):
        return
    target, source = (
        _Side(state, to, to_pitch, width, height),
        _Side(state, start, pitch, width, height),
    )
    target.check("target")
    source.check("source")
    _check_direction(state, target, source, _DIRECTIONS[direction])

    # Pageable memory is copied to a staging buffer at once, except in a graph.
    is_staged = source.is_pageable and state.stream(stream or 0) not in state.queue.captures
    staged = source.read() if is_staged else None

    def run(operation: Operation) -> None:
        target.write(source.read() if staged is None else staged)
        operation.is_pageable = source.is_pageable or target.is_pageable
        operation.footprint = {"write": target.ranges()}
        if not is_staged:
            operation.footprint["read"] = source.ranges()

    kinds: dict[tuple[bool, bool], Kind] = {(False, True): "upload", (True, False): "download"}
    kind = kinds.get((source.is_on_device, target.is_on_device), "copy")
    operation = _start(
        state, Work(kind, state.name, state.location, run, width * height), stream, target, source
    )
    if operation and state.options.check:
        _watch(state, operation, target, source)


@call("cudaMemset", "cudaMemsetAsync")
def fill(state: State, to: int, byte: int, size: int, stream: int | None = None) -> None:
    fill_2d(state, to, size, byte, size, 1, stream)


@call("cudaMemset2D", "cudaMemset2DAsync")
def fill_2d(
    state: State, to: int, pitch: int, byte: int, width: int, height: int, stream: int | None = None
) -> None:
    if not (width and height):
        return
    require(pitch >= width, "Its pitch is less than its width.")
    target = _Side(state, to, pitch, width, height)
    target.check("target")
    require(not target.is_pageable, "Its target is the host's own memory. Use memset for that.")

    def run(operation: Operation) -> None:
        target.write(byte % 256)
        operation.footprint = {"write": target.ranges()}

    _note_short_write(state, target)
    _start(state, Work("memset", state.name, state.location, run, width * height), stream, target)


def _start(
    state: State, work: Work, stream: int | None, target: _Side, *others: _Side
) -> Operation | None:
    operation = state.queue.put(state.stream(stream or 0), work)
    # Even a call without Async returns at once if it stays within the device.
    if operation and stream is None and not all(each.is_on_device for each in (target, *others)):
        state.queue.wait(operation.clock)
    elif operation and target.is_pageable:  # a GPU finishes this too, but does not promise to
        state.queue.run(operation.clock)
    return operation


def _check_direction(state: State, target: _Side, source: _Side, given: str) -> None:
    """A GPU only refuses pageable memory in the place of the device's. `check` is stricter."""
    if given == "Default":
        return
    sides = list(zip((source, target), given.split("To"), strict=True))
    fails = any(side.is_pageable for side, place in sides if place == "Device")
    if not (fails or any(side.is_on_device for side, place in sides if place == "Host")):
        return
    actual = "To".join("Device" if side.is_on_device else "Host" for side in (source, target))
    rows = [row for side in (target, source) if side.allocation for row in side.allocation.rows()]
    why = (
        f"It says cudaMemcpy{given}, but its pointers make it cudaMemcpy{actual}. "
        "The target comes first, then the source."
    )
    if fails:
        raise CudaError("InvalidValue", why, kind="wrong-direction", rows=rows)
    if state.options.check:
        rows = [(state.location, "copies, and returns no error"), *rows]
        state.findings.add(
            problem("wrong-direction", f"Wrong direction in {state.name}", rows, why)
        )


def _watch(state: State, operation: Operation, target: _Side, source: _Side) -> None:
    ordering = state.ordering
    ordering.overwritten(target.ranges())
    if host := next(
        (x for x in (target, source) if not x.allocation and (x is target or not x.is_pageable)),
        None,
    ):
        ordering.targets[operation] = host.ranges()
    _note_short_write(state, target)
    if (
        source.allocation
        and source.is_on_device
        and source.is_a_fraction()
        and not target.is_on_device
    ):
        short = ShortCopy(
            target.address, target.address + target.width, source.allocation, state.location
        )
        ordering.short_copies = [*ordering.short_copies[-15:], short]


def _note_short_write(state: State, target: _Side) -> None:
    if target.allocation and target.is_a_fraction():
        row = (state.location, f"writes only {target.width:,} of them")
        state.findings.short_copies[target.allocation] = row
