"""A count that a kernel hands to the host without a copy: see kernels/array/readback.cuh."""

from collections import defaultdict
from typing import Any

import numpy as np

from gpulab.backends.interface import Allocation, Backend
from gpulab.core.buffer import Buffer, View
from gpulab.core.recording import planning, refuse_in_a_graph

_TALLY_BYTES, _WORD_BYTES = 16, 8


class Readback:
    """For one count. One that nobody waits for is never used again, since it may yet be written."""

    def __init__(self, backend: Backend) -> None:
        self._word, self._idle = backend.mapped_word(), _idle[backend]
        tally = _Unlisted(backend, backend.allocate(_TALLY_BYTES), _TALLY_BYTES)
        backend.clear(tally.address, tally.nbytes)
        self.argument = members(tally, _Unlisted(backend, self._word, _WORD_BYTES))
        self.addresses = tally.address, int(self._word)

    def wait(self) -> int:
        count = self._word.wait()
        self._idle.append(self)
        return count


class _Unlisted(Buffer):
    """Memory that gpulab keeps for itself, and that memory reports leave out."""

    is_filled = True

    def __init__(self, backend: Backend, allocation: Allocation, nbytes: int) -> None:
        self.backend, self.allocation, self.nbytes = backend, allocation, nbytes
        self._address = int(allocation)

    def __del__(self) -> None:
        pass


_idle: defaultdict[Backend, list[Readback]] = defaultdict(list)
NOBODY_WAITS = (None, None)  # as a kernel's argument


def new_readback(backend: Backend) -> Readback:
    """A planned function may return it, for its caller to wait for."""
    if planner := planning.get():
        return planner.readback(backend)
    refuse_in_a_graph("a copy to the host")
    return idle_readback(backend)


def idle_readback(backend: Backend) -> Readback:
    try:
        return _idle[backend].pop()
    except IndexError:
        return Readback(backend)


def members(tally: Buffer, word: Buffer) -> tuple[Any, ...]:
    """Those of the struct that a kernel takes."""
    return View(tally, (2,), np.dtype(np.uint64)), View(word, (), np.dtype(np.int64))
