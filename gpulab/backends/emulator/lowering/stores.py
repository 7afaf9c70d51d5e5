"""Keeps every store to memory that the user wrote, and every load that follows one."""

from collections.abc import Iterator

from gpulab.backends.compiler import ir

_COMPILER_BARRIER = 'call void asm sideeffect "", "~{memory}"()'


def keep(function: ir.Function) -> None:
    """The code generator would hand a stored value on in a register, and drop the store if
    another replaces it. It cannot look past an empty `asm`, which costs no instruction."""
    local = set()
    for each in function.body:
        is_within = each.opcode == "getelementptr" and each.operands[1].value in local
        if each.opcode == "alloca" or is_within:
            local.add(each.result)

    def with_barrier(instruction: ir.Instruction) -> Iterator[ir.Instruction | str]:
        yield instruction
        is_copy = instruction.callee.startswith("llvm.memcpy")
        is_store = is_copy or instruction.opcode == "store"
        if is_store and instruction.operands[0 if is_copy else 1].value not in local:
            yield _COMPILER_BARRIER + instruction.location

    function.rewrite(with_barrier)
