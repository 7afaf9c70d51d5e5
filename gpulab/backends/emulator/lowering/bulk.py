"""Offers each large memset and memcpy to the emulator's `bulk` instructions.

They include `= {}` for an array and the assignment of a struct. LLVM makes them loops over bytes.
"""

import re
from collections.abc import Iterator

from gpulab.backends.compiler import ir

_MAX_LOOP_BYTES = 1024  # Smaller ones are quick enough, and may stay in registers.
_FUNCTION = re.compile(r"(?:llvm\.|_ZL?6)mem(set|cpy)")


def offer(function: ir.Function) -> None:
    def with_offer(call: ir.Instruction) -> Iterator[ir.Instruction | str]:
        match = _FUNCTION.match(call.callee)
        size = call.operands[2].value if match else ""
        if not match or (size.isdigit() and int(size) <= _MAX_LOOP_BYTES):
            yield call
            return
        target, source, _, *rest = call.operands
        kind, left = "set" if match[1] == "set" else "copy", function.new_name()
        constraint = {"i8": "c", "i32": "r"}.get(source.type, "l")
        assembly = f'"bulk.{kind} $0, $1, $2, $3;", "=l,l,{constraint},l,~{{memory}}"'
        arguments = f"{target.type} {target.value}, {source.type} {source.value}, i64 {size}"
        yield f"{left} = call i64 asm sideeffect {assembly}({arguments}){call.location}"
        yield call.with_arguments(target, source, ir.Operand("i64", "", left), *rest)

    if not _FUNCTION.match(function.symbol):  # its callers know the size
        function.rewrite(with_offer)
