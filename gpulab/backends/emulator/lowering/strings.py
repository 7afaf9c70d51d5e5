"""Makes the instrumented build read each string that printf prints, since it prints nothing."""

import re
from collections.abc import Iterator

from gpulab.backends.compiler import ir
from gpulab.backends.emulator.format_strings import conversions
from gpulab.backends.emulator.regions import POISON

_READER = "gpulab_read_string"
# No UTF-8 text has this byte. Stopping there keeps an unset string from being an overrun too.
_POISON_BYTE = POISON >> 8 & 0xFF
_DEFINITION = f"""define internal void @{_READER}(ptr %text, i32 %limit) alwaysinline {{
start:
  %is_null = icmp eq ptr %text, null
  br i1 %is_null, label %end, label %test
test:
  %i = phi i32 [0, %start], [%next, %read]
  %is_within = icmp ult i32 %i, %limit
  br i1 %is_within, label %read, label %end
read:
  %address = getelementptr i8, ptr %text, i32 %i
  %character = load i8, ptr %address
  call void asm sideeffect "mark.print $0;", "c"(i8 %character)
  %next = add i32 %i, 1
  %is_zero = icmp eq i8 %character, 0
  %is_poison = icmp eq i8 %character, {_POISON_BYTE}
  %is_last = or i1 %is_zero, %is_poison
  br i1 %is_last, label %end, label %test
end:
  ret void
}}"""


def read_printed(function: ir.Function, module: ir.Module) -> None:
    """Clang stores printf's arguments in a struct, one after the other, and passes that."""
    structs = {x.result: x.operands[1].value for x in function.body if x.opcode == "getelementptr"}
    stored: dict[str, list[ir.Operand]] = {}

    def with_reads(instruction: ir.Instruction) -> Iterator[ir.Instruction | str]:
        if instruction.opcode == "store" and instruction.operands[1].value in structs:
            value, member = instruction.operands[:2]
            stored.setdefault(structs[member.value], []).append(value)
        elif instruction.callee == "vprintf":
            template, packed = instruction.operands
            text = _literal(template.value, module)
            for string, limit in _strings(text, stored.pop(packed.value, [])):
                if _DEFINITION not in module.preamble:
                    module.preamble.append(_DEFINITION)
                yield f"call void @{_READER}(ptr {string}, i32 {limit}){instruction.location}"
        yield instruction

    if any(each.callee == "vprintf" for each in function.body):
        function.rewrite(with_reads)


def _literal(address: str, module: ir.Module) -> str:
    """The text of a string constant, or nothing."""
    symbol = re.search(r"@([\w.$]+)", address)
    variable = module.globals.get(symbol[1]) if symbol else None
    text = variable and re.search(r' constant \[\d+ x i8\] c"([^"]*)"', variable.text)
    return ir.unescaped(text[1]) if text else ""


def _strings(template: str, values: list[ir.Operand]) -> Iterator[tuple[str, str]]:
    """The argument of each `%s`, and its precision. Without one that is -1, the most there is."""
    for flags, kind in conversions(template):
        count = flags.count("*") + 1
        taken, values = values[:count], values[count:]
        types = [each.type for each in taken]
        if kind == "s" and types == ["i32"] * (count - 1) + ["ptr"]:
            _, has_precision, precision = flags.partition(".")
            limit = taken[-2].value if precision == "*" else str(int(precision or 0))
            yield taken[-1].value, limit if has_precision else "-1"
