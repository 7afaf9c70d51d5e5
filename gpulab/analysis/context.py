"""A launch that is ready to run on the emulator, as often as an analysis needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpulab.backends.compiler.source import SourceLines
from gpulab.backends.emulator.backend import EmulatedProgram
from gpulab.backends.emulator.events import Observer, WorkMeter
from gpulab.backends.interface import Launch, Signature
from gpulab.backends.lock import locked


@dataclass(frozen=True)
class LaunchContext:
    source: SourceLines
    instance: str
    program: EmulatedProgram
    kernel: Signature
    arguments: bytes
    shape: Launch
    blocks: Sequence[int] | None = None  # if not all are to run: their numbers, in rising order
    work: WorkMeter = field(default_factory=WorkMeter)

    @locked
    def run(
        self, observer: Observer, blocks: Sequence[int] | None = None, budget: float | None = None
    ) -> None:
        """Memory is left as it was."""
        blocks = self.blocks if blocks is None else blocks
        self.program.observe(
            self.kernel, self.arguments, self.shape, observer, self.work, blocks, budget
        )
