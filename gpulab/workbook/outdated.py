"""What a notebook's variable holds when the `%%cuda` cell behind it no longer gives it a value.

If it kept its last version, a launch or a check would silently test old code.
"""

from collections.abc import Iterable
from typing import Any, NoReturn

from gpulab.core.kernel import Kernel
from gpulab.core.module import KernelTemplate, Module
from gpulab.errors import CompileError
from gpulab.programs.program import Program


class Outdated:
    """Stands in for a kernel, a template, a module or a program. Any use of it raises."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise CompileError(str(self))

    def __getitem__(self, key: Any) -> NoReturn:
        raise CompileError(str(self))

    def __getattr__(self, name: str) -> "Outdated":
        """Leaves the raising to the call in `kernel.check(...)`, so that `hasattr` stays safe."""
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __str__(self) -> str:
        return self._reason

    def __repr__(self) -> str:
        return f"<{self._reason.partition('. ')[0]}>"


CompiledCode = Kernel | KernelTemplate | Module | Program | Outdated


def invalidate(variables: dict[str, Any], names: Iterable[str | None], problem: str) -> None:
    """Sets the variables that a cell would have set, unless they hold something else."""
    why = "its %%cuda cell did not compile. Fix that cell, and run it again. Its error was:"
    _replace(variables, names, f"{why}\n{problem}")


def needs_host_code(variables: dict[str, Any], names: Iterable[str | None], problem: str) -> None:
    """For the kernels of a program that builds, if they do not compile on their own."""
    why = "its %%cuda cell compiles only as a whole program. Without the host's code, its error is:"
    _replace(variables, names, f"{why}\n{problem}")


def _replace(variables: dict[str, Any], names: Iterable[str | None], why: str) -> None:
    for name in filter(None, names):
        if name not in variables or isinstance(variables[name], CompiledCode):
            variables[name] = Outdated(f"{name} cannot be used, because {why}")


def overloaded(name: str, spelled: str) -> Outdated:
    """For a name that several kernels share. `spelled` is one of them, with its types."""
    return Outdated(
        f"{name} cannot be used, because its %%cuda cell has several kernels of that name. Begin "
        f'the cell with `%%cuda --module m`, and choose one, as in m["{spelled}"].',
    )
