"""How the checker, the profiler and the tracer watch a launch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gpulab.backends.compiler.source import Location
    from gpulab.backends.emulator.access import Site, Target
    from gpulab.backends.emulator.batch import Batch, Frame
    from gpulab.backends.emulator.flow import Wait


class Observer:
    """Is told of each event just before it takes effect. `frame.mask` has the threads in it."""

    def begin(self, batch: Batch) -> None:
        """Another batch of blocks starts."""

    def basic_block(self, frame: Frame) -> None:
        """`frame.block` is about to run."""

    def branch(self, frame: Frame, taken: np.ndarray) -> None:
        """`frame.block` ends in a branch, which the threads in `taken` take."""

    def access(
        self, frame: Frame, site: Site, targets: list[Target], values: list[np.ndarray]
    ) -> None:
        """An access that is within bounds. `values` are those of a write."""

    def fence(self, frame: Frame) -> None:
        """A __threadfence of any scope."""

    def missing_lanes(self, batch: Batch, location: Location | None, readers: np.ndarray) -> int:
        """`readers` shuffle from lanes that take no part. Returns the bits that they get."""
        return 0

    def barrier(self, batch: Batch, wait: Wait, mask: np.ndarray) -> None:
        """Threads pass a barrier of their block."""

    def warp_barrier(self, batch: Batch, mask: np.ndarray, members: np.ndarray) -> None:
        """Threads pass a __syncwarp, which each shared with the lanes in its `members`."""
