"""Kernels that are made from a file in kernels/compat and pieces of the user's C++."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpulab.backends.compiler.snapshot import read_source
from gpulab.backends.compiler.source import Source
from gpulab.backends.compiler.types import Field, Pointer, Scalar
from gpulab.compat.arguments import Argument, by_code, pointer
from gpulab.compat.function import Function
from gpulab.compat.module import KERNELS, Module, read_options

BLOCK = 256


class _Filled(Source):
    """Each piece counts as a file of its own, so that a message says "operation, line 2"."""

    def fill(self, pieces: Mapping[str, str]) -> None:
        template, label = self._file.text, self._file.label

        def piece(word: re.Match[str]) -> str:
            if word[0].startswith("//") or not (place := self.locate_in(template, word.start())):
                return word[0]
            name = word[0].lower()
            file = self._snapshot.add(pieces[name], Path(name))
            text, file.text = file.text, ""  # it stands in the template, and is not included
            return f'\n{text}#line {place.line} "{label}"\n'

        self._file.text = re.sub(rf"//.*|\b(?:{'|'.join(pieces).upper()})\b", piece, template)


def generate(file: str, name: str, options: Sequence[str] | None, **pieces: object) -> Module:
    """Each piece replaces its name in capitals. The kernel named as the file is renamed `name`."""
    path, texts = KERNELS / f"{file}.cu", {key: str(text) for key, text in pieces.items()}
    template = read_source(path).replace(f"void {file}(", f"void {name}(")
    if any("pycuda" in text for text in texts.values()):  # most kernels can do without
        template = template.replace("PREAMBLE", "#include <pycuda-complex.hpp>\nPREAMBLE")
    source = _Filled(template, *read_options(options), path)
    source.fill(texts)
    return Module(source)


def splay(n: int, dev: object = None) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """A grid and a block for a loop that strides over `n` elements."""
    return (min(max(1, -(-n // BLOCK)), BLOCK), 1), (BLOCK, 1, 1)


def launch(kernel: Function, values: Sequence[Any], grid: Any, shared: int = 0) -> None:
    """Unlike a plain call, this converts numbers to the parameters' types, as PyCUDA does here."""
    pairs = zip(kernel.signature.parameters, values, strict=True)
    kernel.launch_packed([_converted(*pair) for pair in pairs], grid, (BLOCK, 1, 1), shared)


def first_array(kernel: Function, values: Sequence[Any], own_parameters: int) -> Any:
    """Checks the user's arguments. The first array among them decides how far `i` goes."""
    fields = kernel.signature.parameters[:-own_parameters]
    if len(values) != len(fields):
        wanted = ", ".join(f"{each.type.name} {each.name}" for each in fields)
        raise TypeError(
            f"{kernel.signature.name}({wanted}) takes {len(fields)} arguments, "
            f"but got {len(values)}."
        )
    pairs = zip(fields, values, strict=True)
    arrays = {field.name: value for field, value in pairs if isinstance(field.type, Pointer)}
    if not arrays:
        raise TypeError(f"{kernel.signature.name} needs at least one array among its arguments.")
    for name, array in arrays.items():
        if not hasattr(array, "gpudata"):
            kind = type(array).__name__
            raise TypeError(f"{name} must be a GPUArray, not a {kind}. Use gpuarray.to_gpu.")
        require_contiguous(array)
    return next(iter(arrays.values()))


def require_contiguous(array: Any) -> None:
    if not array.flags.forc:
        raise RuntimeError(
            f"PyCUDA computes only with contiguous arrays, but this one of the shape {array.shape} "
            f"has the strides {array.strides}. Assign it to a new array first."
        )


def _converted(field: Field, value: Any) -> Argument:
    type_ = field.type
    if isinstance(type_, Pointer):
        return pointer(0) if value is None else pointer(value.gpudata or 0, value.dtype)
    if isinstance(type_, Scalar):
        data = by_code(type_.dtype.char, value, field.name).value
    elif "complex" in type_.name or np.iscomplexobj(value):
        data = np.array(complex(value), f"c{type_.size}")
    else:
        data = np.asarray(value)
    return Argument(data, alignment=field.offset & -field.offset or 1)
