"""What a notebook's variable holds when the `%%cuda` cell behind it no longer gives it a value.

If it kept its last version, a launch or a check would silently test old code.
"""

import re
from typing import Any, NoReturn

from gpulab.backends.compiler.tokens import tokenize
from gpulab.core.kernel import Kernel
from gpulab.core.module import KernelTemplate, Module
from gpulab.errors import CompileError


class Outdated:
    """Stands in for a kernel, a template or a module. Any use of it raises."""

    def __init__(self, name: str, cause: str, advice: str) -> None:
        self._name = name
        self._cause = cause  # what its cell did
        self._advice = advice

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
        return f"{self._name} cannot be used, because its %%cuda cell {self._cause}. {self._advice}"

    def __repr__(self) -> str:
        return f"<{self._name}, whose %%cuda cell {self._cause}>"


def withdraw(variables: dict[str, Any], cell: str, module: str | None, problem: str) -> None:
    """Replaces the variables that `cell` would have set anew."""
    # The cell is broken, so this asks for little: `__global__ ... name(`, or only `void name`.
    code = " ".join(token.text for token in tokenize(cell))
    advice = f"Mend that cell, and run it again. Its error was:\n{problem}"
    for name, value in list(variables.items()):
        is_ours = isinstance(value, Kernel | KernelTemplate | Module | Outdated)
        declaration = rf"__global__[^;{{}}]* {re.escape(name)} \(|\bvoid {re.escape(name)}\b"
        if is_ours and (name == module or re.search(declaration, code)):
            variables[name] = Outdated(name, "did not compile", advice)


def overloaded(name: str, spelled: str) -> Outdated:
    """For a name that several kernels share. `spelled` is one of them, with its types."""
    advice = f'Begin the cell with `%%cuda --module m`, and choose one, as in m["{spelled}"].'
    return Outdated(name, "has several kernels of that name", advice)
