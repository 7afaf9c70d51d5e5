"""What a notebook's variable holds when the `%%cuda` cell behind it no longer gives it a value.

If it kept its last version, a launch or a check would silently test old code.
"""

from typing import Any, NoReturn

from gpulab.core.kernel import Kernel
from gpulab.core.module import KernelTemplate, Module
from gpulab.errors import CompileError
from gpulab.workbook import cells


class Outdated:
    """Stands in for a kernel, a template or a module. Any use of it raises."""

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


def invalidate(variables: dict[str, Any], cell: str, module: str | None, problem: str) -> None:
    """Sets the variables that `cell` would have set, unless they hold something else."""
    for name in filter(None, [*cells.kernel_names(cell), module]):
        is_ours = isinstance(variables.get(name), Kernel | KernelTemplate | Module | Outdated)
        if is_ours or name not in variables:
            variables[name] = Outdated(
                f"{name} cannot be used, because its %%cuda cell did not compile. Fix that cell, "
                f"and run it again. Its error was:\n{problem}",
            )


def overloaded(name: str, spelled: str) -> Outdated:
    """For a name that several kernels share. `spelled` is one of them, with its types."""
    return Outdated(
        f"{name} cannot be used, because its %%cuda cell has several kernels of that name. Begin "
        f'the cell with `%%cuda --module m`, and choose one, as in m["{spelled}"].',
    )
