"""A launch that is ready to run on the emulator, as often as an analysis needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpulab.backends.compiler.source import Source
from gpulab.backends.emulator.backend import EmulatedProgram
from gpulab.backends.emulator.events import Observer
from gpulab.backends.interface import Launch, Signature


@dataclass(frozen=True)
class LaunchContext:
    source: Source
    instance: str
    program: EmulatedProgram
    kernel: Signature
    arguments: bytes
    shape: Launch

    def run(
        self, observer: Observer, blocks: Sequence[int] | None = None, budget: float | None = None
    ) -> None:
        """Memory is left as it was."""
        self.program.observe(self.kernel, self.arguments, self.shape, observer, blocks, budget)
