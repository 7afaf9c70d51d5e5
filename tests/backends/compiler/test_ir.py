import pytest

from gpulab.backends.compiler import clang, ir
from gpulab.backends.compiler.ir import Instruction, Operand
from tests.helpers import kernels

SHARED = "addrspacecast (ptr addrspace(3) @s to ptr)"
ELEMENT = f"getelementptr inbounds ([8 x float], ptr {SHARED}, i64 0, i64 8)"


@pytest.mark.parametrize(
    ("text", "result", "opcode", "callee", "operands"),
    [
        (
            "%3 = alloca [2 x { i8, i32 }], align 4",
            "%3",
            "alloca",
            "",
            ["[2 x { i8, i32 }]|", "align|4"],
        ),
        (
            f"%9 = load volatile float, ptr {ELEMENT}, !dbg !7",
            "%9",
            "load",
            "",
            ["float|", f"ptr|{ELEMENT}"],
        ),
        ('store %"struct.P<1, 2>" %1, ptr %2', "", "store", "", ['%"struct.P<1, 2>"|%1', "ptr|%2"]),
        (
            "store <2 x i32> <i32 1, i32 2>, ptr %2",
            "",
            "store",
            "",
            ["<2 x i32>|<i32 1, i32 2>", "ptr|%2"],
        ),
        (
            "%4 = call range(i32 0, 9) i32 @f(ptr byval(%struct.V) align 4 %20) #6",
            "%4",
            "call",
            "f",
            ["ptr|%20"],
        ),
        ('call void asm "bar (@f(, $0)", "r"(i32 %1)', "", "call", "", ["i32|%1"]),
        ("%5 = call i32 %4(ptr @f)", "%5", "call", "", ["ptr|@f"]),
        ("ret void, !dbg !3", "", "ret", "", ["void|"]),
    ],
)
def test_the_parts_of_an_instruction(text, result, opcode, callee, operands):
    instruction = Instruction(f"  {text}")
    assert (instruction.result, instruction.opcode, instruction.callee) == (result, opcode, callee)
    assert [f"{each.type}|{each.value}" for each in instruction.operands] == operands


def test_an_instruction_of_several_lines_is_one():
    text = "define void @f() {\n  %1 = invoke i32 @g(ptr %0)\n          to label %2 unwind label %3"
    (invoke,) = ir.parse(text + ", !dbg !9\n}\n").functions[0].body
    assert (invoke.callee, invoke.operands[0].value, invoke.metadata) == ("g", "%0", {"dbg": "!9"})


def test_edits_leave_the_rest_alone():
    store = Instruction("  store i32 %12, ptr %1, align 4, !dbg !5, !tbaa !6")
    assert store.location == ", !dbg !5"
    assert (
        store.without("tbaa").replacing("%1", "%p").text
        == "  store i32 %12, ptr %p, align 4, !dbg !5"
    )
    record = Instruction("    #dbg_declare(ptr %2, !94, !DIExpression(), !103)")
    assert (record.operands[1].value, record.location) == ("!94", ", !dbg !103")
    assert ir.as_instruction(ELEMENT, "%0").operands[1] == Operand("ptr", "", SHARED)


def test_a_round_trip_keeps_every_word_and_is_valid():
    text, _ = clang.to_ir(
        kernels("language")._compilation.source.device_code(clang.preprocess, ""), ""
    )
    module = ir.parse(text)
    lines = [line for line in text.split("\n") if line and not line.startswith(";")]
    assert sorted(str(module).split()) == sorted(" ".join(lines).split())
    options = ["--target=nvptx64-nvidia-cuda", "-x", "ir", "-S", "-emit-llvm"]
    assert "ptx_kernel" in clang.run(options, str(module))[0]
    assert "recursion" in " ".join(each.symbol for each in module.functions if each.is_kernel)
