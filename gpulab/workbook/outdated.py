"""What a notebook's variable holds after the `%%cuda` cell behind it has failed to compile.

If it kept the last version that did compile, a launch or a check would silently test old code.
"""

import re
from typing import Any, NoReturn

from gpulab.backends.compiler.tokens import tokenize
from gpulab.core.kernel import Kernel
from gpulab.core.module import KernelTemplate, Module
from gpulab.errors import CompileError, Error


class Outdated:
    """Stands in for a kernel, a template or a module. Any use of it raises."""

    def __init__(self, name: str, error: Error) -> None:
        self._name = name
        self._error = str(error)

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
        return (
            f"{self._name} cannot be used, because its %%cuda cell did not compile when it last "
            f"ran. Mend that cell, and run it again. Its error was:\n{self._error}"
        )

    def __repr__(self) -> str:
        return f"<{self._name}, whose %%cuda cell did not compile>"


def withdraw(variables: dict[str, Any], cell: str, module: str | None, error: Error) -> None:
    """Replaces the variables that `cell` would have set anew."""
    # The cell is broken, so this asks for little: `__global__ ... name(`, or only `void name(`.
    code = " ".join(token.text for token in tokenize(cell))
    for name, value in list(variables.items()):
        is_ours = isinstance(value, Kernel | KernelTemplate | Module | Outdated)
        declaration = rf"(__global__[^;{{}}]*|\bvoid) {re.escape(name)} \("
        if is_ours and (name == module or re.search(declaration, code)):
            variables[name] = Outdated(name, error)
