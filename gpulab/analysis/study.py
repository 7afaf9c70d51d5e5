"""A launch on the emulator that is only watched, and leaves no mark."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpulab.backends.compiler.source import Source
from gpulab.backends.emulator.access import Site, Target
from gpulab.backends.emulator.batch import Frame
from gpulab.backends.emulator.observer import Observer
from gpulab.backends.emulator.program import EmulatedProgram
from gpulab.backends.emulator.regions import Region
from gpulab.backends.interface import Launch, Signature


class Watcher(Observer):
    """An observer that keeps what the kernel overwrites in global memory."""

    def __init__(self) -> None:
        self.originals: dict[Region, np.ndarray] = {}

    def access(
        self, frame: Frame, site: Site, targets: list[Target], values: list[np.ndarray]
    ) -> None:
        for region, _, _ in targets:
            if site.verb != "read" and region.space == "global" and region not in self.originals:
                self.originals[region] = region.bytes.copy()

    def end(self) -> None:
        """The launch is over, and its results are about to be undone."""


@dataclass(frozen=True)
class Study:
    source: Source
    instance: str
    program: EmulatedProgram
    kernel: Signature
    arguments: bytes
    shape: Launch

    def run(
        self, watcher: Watcher, blocks: Sequence[int] | None = None, budget: float | None = None
    ) -> None:
        try:
            self.program.run(self.kernel, self.arguments, self.shape, watcher, blocks, budget)
            watcher.end()
        finally:
            for region, original in watcher.originals.items():
                region.bytes[:] = original
