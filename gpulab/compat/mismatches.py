"""Compares packed arguments with the parameters that will read them, which PyCUDA never does."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpulab.backends.compiler.types import Field, Pointer, Scalar, element_of, parts
from gpulab.backends.interface import Signature
from gpulab.compat.arguments import Argument
from gpulab.compat.labels import is_reinterpreted, label, label_at, numbers_in
from gpulab.compat.memory import region_at

_UNCONVERTED = "PyCUDA passes the bytes as they are."


def mismatches(
    kernel: Signature, arguments: Sequence[Argument], offsets: Sequence[int]
) -> Iterator[str]:
    count = len(kernel.parameters)
    if len(arguments) != count:
        given = [
            (start + offset, kind)
            for each, start in zip(arguments, offsets, strict=True)
            for offset, kind in numbers_in(each.value.dtype)
        ]
        wanted = [
            (each.offset + offset, kind)
            for each in kernel.parameters
            for offset, kind in numbers_in(each.type.dtype)
        ]
        if given != wanted:  # a struct may be passed member by member
            yield f"{kernel} takes {count} argument{'s' * (count != 1)}, but got {len(arguments)}."
        return
    is_shifted = False
    for field, argument, offset in zip(kernel.parameters, arguments, offsets, strict=True):
        if complaint := _complaint(field, argument):
            found, hint = complaint
            yield f"{field.name} is {field.type.name}, but got {found}.\n{_UNCONVERTED} {hint}"
            is_shifted |= argument.value.nbytes != field.type.size
        elif offset != field.offset and not is_shifted:
            is_shifted = True
            yield (
                f"{field.name} is read from byte {field.offset} of the arguments, but lies at byte "
                f"{offset}.\nPyCUDA does not align a {field.type.name}. Put it first."
            )


def label_outputs(kernel: Signature, packed: bytes) -> None:
    """Memory with no type so far takes that of the pointer through which a kernel may write it."""
    for field in (part for each in kernel.parameters for part in parts(each)):
        if isinstance(field.type, Pointer) and not field.type.const:
            address = int.from_bytes(packed[field.offset : field.offset + 8], "little")
            held, target = label_at(address), element_of(field.type.target)
            if target.size > 1 and (not held or held.writer or held.dtype == "V1"):
                label(address, 1, target.dtype, f"{field.type.name} {field.name}")


def _complaint(field: Field, argument: Argument) -> tuple[str, str] | None:
    """What was found in place of the parameter's type, and the hint."""
    type_, value = field.type, argument.value
    if isinstance(type_, Pointer):
        if value.ndim and not (value.nbytes == 8 and value.dtype.kind in "iu"):
            return "a NumPy array", "Wrap it in In, Out or InOut, or copy it to the device."
        if numbers_in(value.dtype) != [(0, "i8")]:
            return f"an np.{value.dtype}", "Pass device memory, or np.uintp(address)."
        return _complaint_about_target(type_, int(value.item()), argument.points_to)
    if argument.is_pointer and region_at(int(value)) and type_.dtype.kind not in "uV":
        return "a pointer to device memory", "Check the order of the arguments."
    is_other = value.nbytes != type_.size or is_reinterpreted(value.dtype, type_.dtype)
    if not isinstance(type_, Scalar):
        found = f"{value.nbytes} bytes of {value.dtype}"
        return (found, f"It needs the {type_.size} bytes of {type_.dtype}.") if is_other else None
    if not is_other and value.dtype.kind in "iu" and type_.kind in "iu":
        if value.item() == value.view(type_.dtype).item():
            return None
        return f"an np.{value.dtype} out of its range", "Give both the same sign."
    found = f"an array of {value.dtype}" if value.ndim else f"an np.{value.dtype}"
    name = "uint8" if type_.kind == "b" else type_.dtype.name
    return (found, f"Pass np.{name}(...), or change the parameter's type.") if is_other else None


def _complaint_about_target(
    pointer: Pointer, address: int, given: np.dtype | None
) -> tuple[str, str] | None:
    found = f"an array of {given}"
    if given is None:
        held = label_at(address)
        if not held or (held.writer and not pointer.const):  # scratch memory may be used anew
            return None
        given, found = held.dtype, f"memory that holds {held.dtype}"
    target = element_of(pointer.target)
    if not target.size or not is_reinterpreted(given, target.dtype):
        return None
    if isinstance(target, Scalar):
        return found, f"Convert it with .astype(np.{target.dtype}), or change the parameter's type."
    return found, f"The dtype of {target.name} is {target.dtype}."
