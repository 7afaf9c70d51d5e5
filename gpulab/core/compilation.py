"""One source, compiled on demand for each back end and each instance of a template."""

from collections.abc import Callable

import numpy as np

from gpulab.backends.compiler.source import Source
from gpulab.backends.interface import Backend, Program


class Compilation:
    """Each program has its own copy of the `__constant__` and `__device__` variables.

    To the user they are one, so their values follow to whichever program is used next.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._programs: dict[tuple[Backend, str], Program] = {}
        self._holder: tuple[Backend, Program] | None = None

    def program(self, backend: Backend, instance: str = "") -> Program:
        if (backend, instance) not in self._programs:
            self._programs[backend, instance] = backend.compile(self.source, instance)
        return self._programs[backend, instance]

    def activate(self, backend: Backend, program: Program) -> None:
        """Gives `program` the variables' present values."""
        if self._holder and self._holder[1] is not program:
            _write(backend, program, _read(*self._holder))
        self._holder = (backend, program)

    def snapshot(self) -> Callable[[], None]:
        """A function that sets the active program's variables back to their present values."""
        assert self._holder
        backend, program = self._holder
        values = _read(backend, program)
        return lambda: _write(backend, program, values)


def _read(backend: Backend, program: Program) -> dict[str, np.ndarray]:
    values = {name: np.empty(type_.size, np.uint8) for name, type_ in program.variables.items()}
    for name, data in values.items():
        backend.download(data, program.address_of(name))
    return values


def _write(backend: Backend, program: Program, values: dict[str, np.ndarray]) -> None:
    for name, data in values.items():
        type_ = program.variables.get(name)
        # The address of a function means nothing in another program.
        if type_ and type_.size == data.size and "function*" not in type_.name:
            backend.upload(program.address_of(name), data)
