"""A kernel, as the user launches and times it."""

from collections.abc import Callable
from typing import Any

from gpulab.backends.interface import Signature
from gpulab.core.arguments import Arguments
from gpulab.core.compilation import Compilation
from gpulab.core.device import current_backend, device
from gpulab.core.launch import Dimensions, checked_launch
from gpulab.core.streams import Stream, handle_of
from gpulab.core.timing import Timing, sample
from gpulab.errors import ArgumentError, UnknownName


class Kernel:
    """A `__global__` function. Get one from a module. It runs on whichever device is current."""

    def __init__(self, compilation: Compilation, name: str, instance: str = "") -> None:
        self.name = name
        self._compilation = compilation
        self._instance = instance

    def __call__(
        self,
        *arguments: Any,
        grid: Dimensions,
        block: Dimensions,
        shared: int = 0,
        stream: Stream | None = None,
    ) -> None:
        """Launches the kernel. NumPy arrays are copied in, and back unless the pointer is const.

        `grid` and `block` are a size or a tuple of up to three. `shared` is the number of bytes of
        dynamic shared memory. With device arrays alone, a GPU is still at work when this returns.
        """
        bound, run = self._prepare(arguments, grid, block, shared, handle_of(stream))
        if stream is not None:
            for buffer in bound.buffers:
                buffer.is_on_a_stream = True
        run()
        bound.download()

    def time(
        self,
        *arguments: Any,
        grid: Dimensions,
        block: Dimensions,
        shared: int = 0,
        repeat: int | None = None,
        warmup: int = 1,
        cold: bool = False,
        nbytes: float | None = None,
        flops: float | None = None,
    ) -> Timing:
        """Times the kernel alone, without copies. The other options are those of `gl.timeit`.

        Every run starts from the same data, and the caller's arrays stay as they were.
        """
        bound, run = self._prepare(arguments, grid, block, shared, None)
        refill_arrays, restore_variables = bound.use_scratch_copies(), self._compilation.snapshot()

        def reset() -> None:
            restore_variables()
            refill_arrays()

        try:
            return Timing(sample(run, reset, repeat, warmup, cold), device(), nbytes, flops)
        finally:
            restore_variables()

    def __repr__(self) -> str:
        return f"<Kernel {self._signature()}>"

    def _signature(self) -> Signature:
        kernels = self._compilation.program(current_backend(), self._instance).kernels
        if self.name not in kernels:  # an #if may hide it from one back end
            raise UnknownName(
                f"The source has no kernel {self.name} when compiled for {device().name}."
            )
        return kernels[self.name]

    def _prepare(
        self,
        values: tuple[Any, ...],
        grid: Dimensions,
        block: Dimensions,
        shared: int,
        stream: object,
    ) -> tuple[Arguments, Callable[[], None]]:
        backend, signature = current_backend(), self._signature()
        program = self._compilation.program(backend, self._instance)
        if len(values) != len(signature.parameters):
            count = len(signature.parameters)
            raise ArgumentError(
                f"{signature} takes {count} argument{'s' * (count != 1)}, but got {len(values)}."
            )
        try:
            bound = Arguments(backend, signature.parameters, values, signature.size)
        except ArgumentError as error:
            raise ArgumentError(f"{error}\nThe kernel is {signature}.") from None
        shape = checked_launch(
            grid, block, shared, backend.device, signature, program.resources(signature)
        )
        self._compilation.activate(backend, program)
        bound.upload()
        return bound, lambda: program.launch(signature, bytes(bound.packed), shape, stream)
