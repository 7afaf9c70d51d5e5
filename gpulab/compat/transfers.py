"""Moves bytes in the order of the streams. All the stand-in's copies and memsets come here."""

import functools
from typing import NamedTuple

import numpy as np

from gpulab.analysis.streams import Kind, Operation
from gpulab.backends.lock import locked
from gpulab.compat import host_accesses
from gpulab.compat.devices import emulator
from gpulab.compat.host import is_page_locked, ranges_of
from gpulab.compat.memory import address_of, device_bytes

_KINDS: dict[tuple[bool, bool], Kind] = {(False, True): "upload", (True, False): "download"}


class Side(NamedTuple):
    """The source or the target of a copy."""

    data: np.ndarray  # a view of its bytes, which may have gaps
    address: int | None = None  # if it was given as a device pointer

    def ranges(self) -> np.ndarray:
        return ranges_of(self.data, self.address)


def on_device(pointer: object, size: int) -> Side:
    return Side(device_bytes(pointer, size), address_of(pointer))


@locked
def copy(target: Side, source: Side, name: str, is_async: bool = False) -> None:
    if not target.data.flags.writeable:
        raise ValueError("The target of the copy is read-only.")
    if not target.data.size:
        return
    tracker = emulator().tracker
    host = next((each for each in (target, source) if each.address is None), None)
    is_pageable = bool(host and not is_page_locked(host.data))
    footprint = {}
    if is_async or tracker.needs_footprint(None):
        footprint["write"] = target.ranges()
        if not (host is source and is_pageable):  # which is staged before the call returns
            footprint["read"] = source.ranges()
    kind = _KINDS.get((source.address is not None, target.address is not None), "copy")
    operation = tracker.add(None, kind, name, footprint, target.data.size, is_pageable)

    if is_async and host is target and not is_pageable:
        tracker.hold(operation, functools.partial(np.copyto, target.data, source.data.copy()))
    else:  # A GPU too finishes a copy to pageable memory at once, though it does not promise to.
        target.data[...] = source.data
    if not is_async and (host or _blocks_the_host(operation, target, source)):
        tracker.host_waits(operation.clock)
    else:
        host_accesses.watch(*(x.data for x in (target, source) if x.address is None))


@locked
def fill(target: Side, value: np.ndarray | int) -> None:
    tracker = emulator().tracker
    if target.data.size:
        footprint = {"write": target.ranges()} if tracker.needs_footprint(None) else {}
        operation = tracker.add(None, "memset", "memset", footprint, target.data.size)
        target.data[...] = value
        if _blocks_the_host(operation, target):
            tracker.host_waits(operation.clock)
        host_accesses.watch()


def _blocks_the_host(operation: Operation, *sides: Side) -> bool:
    """A plain memset or copy on the device returns at once, unless the host shares its memory."""
    is_plain = operation.stream is emulator().tracker.order.default
    return is_plain and any(is_page_locked(each.data) for each in sides)
