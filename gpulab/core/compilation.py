"""One source, compiled on demand for each back end and each instance of a template."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpulab.backends import gpus
from gpulab.backends.compiler.types import FUNCTION, CType, FixedArray, pointers_in
from gpulab.backends.interface import Backend, Hardware, Program
from gpulab.backends.lock import locked
from gpulab.errors import ArgumentError, CompileError

if TYPE_CHECKING:
    from gpulab.backends.compiler.source import Source

# Each is called with every new program, and the source that it was compiled from.
compile_listeners: list[Callable[["Source", Program], None]] = []


class Compilation:
    """Each program has its own copy of the `__constant__` and `__device__` variables.

    To the user they are one, so their values follow to whichever program is used next.
    """

    def __init__(self, source: "Source", gpu: Hardware | None = None) -> None:
        self.source = source
        self.gpu = gpu  # that it was written for, whichever is chosen when it is used
        self._programs: dict[tuple[Backend, str, str, bool], Program] = {}
        self._active: tuple[Backend, Program] | None = None
        self._active_gpu: Hardware | None = None  # that the emulator stood for then
        self._initial_values: dict[str, np.ndarray] = {}  # from a pickle, or the original
        self._origin: Backend | None = None  # where the addresses among those are valid
        self._as_compiled: dict[str, np.ndarray] | None = None
        self.pointed_to: dict[str, list[Any]] = {}  # the buffers that each variable keeps alive

    @locked
    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the source and the variables' values, and is compiled where it is used."""
        for name, buffers in self.pointed_to.items():
            if buffers:
                raise ArgumentError(
                    f"This module cannot be pickled, since {name} points to an array on the "
                    "device. Call set_symbol in the process that launches."
                )
        return vars(self._with_source(self.source))

    def program(self, backend: Backend, instance: str = "", as_written: bool = False) -> Program:
        key = (backend, backend.device.name, instance, self.source.trusted and not as_written)
        if key not in self._programs:
            source = self.source.as_written() if as_written else self.source
            try:
                self._programs[key] = backend.compile(source, instance)
            except RecursionError:
                raise CompileError(
                    "This source nests its structs, loops or calls too deeply."
                ) from None
            for listener in compile_listeners:
                listener(self.source, self._programs[key])
        return self._programs[key]

    def with_defines(self, defines: Mapping[str, object]) -> "Compilation":
        """The source with more defines. Variables that have been set keep their present values."""
        variant = self._with_source(self.source.with_defines(defines))
        variant._origin = self._active[0] if self._active else self._origin
        return variant

    def _with_source(self, source: "Source") -> "Compilation":
        """Not yet compiled, but with the variables that have been set."""
        other = Compilation(source, self.gpu)
        other._initial_values, other.pointed_to = self.set_values(), dict(self.pointed_to)
        return other

    def activate(self, backend: Backend, program: Program) -> None:
        """Gives `program` the variables' present values."""
        if self._active and self._active[1] is program:
            return
        is_same_device = backend is (self._active[0] if self._active else self._origin)
        present = _read(*self._active) if self._active else self._initial_values
        values = {
            name: data[: type_.size]
            for name, data in present.items()
            if (type_ := program.variables.get(name)) is not None
            and (type_.size == data.size or self._is_resized_array(name, type_))
            and _can_move(type_, is_same_device)
        }
        _write(backend, program, values)
        self._active, self._active_gpu = (backend, program), gpus.chosen()

    def snapshot(self) -> Callable[[], None]:
        """A function that sets the active program's variables back to their present values."""
        assert self._active
        backend, program = self._active
        values = _read(backend, program)
        return lambda: _write(backend, program, values)

    def set_values(self) -> dict[str, np.ndarray]:
        """Without those that only have their initialiser, which may depend on a define."""
        if not (self._active and self._active[1].variables):
            return self._initial_values
        backend = self._active[0]
        if self._as_compiled is None:
            with gpus.emulating(self._active_gpu):
                self._as_compiled = _read(backend, backend.compile(self.source))
        return {
            name: data
            for name, data in _read(*self._active).items()
            if name in self.pointed_to  # as is every name that set_symbol was given
            or name in self._initial_values
            or not np.array_equal(data, self._as_compiled.get(name, ()))
        }

    def _is_resized_array(self, name: str, type_: CType) -> bool:
        """A define may be the length of an array that `set_symbol` has filled from its start."""
        return name in self.pointed_to and isinstance(type_, FixedArray)


def _read(backend: Backend, program: Program) -> dict[str, np.ndarray]:
    values = {name: np.empty(type_.size, np.uint8) for name, type_ in program.variables.items()}
    for name, data in values.items():
        backend.download(data, program.address_of(name))
    return values


def _write(backend: Backend, program: Program, values: dict[str, np.ndarray]) -> None:
    for name, data in values.items():
        backend.upload(program.address_of(name), data)


def _can_move(type_: CType, is_same_device: bool) -> bool:
    """An address means nothing on another device, nor that of a function in another program."""
    return all(is_same_device and each.target != FUNCTION for each in pointers_in(type_))
