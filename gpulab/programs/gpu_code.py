"""Makes PTX for a real GPU out of the IR that the emulator runs. The driver compiles it further."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from gpulab.backends.compiler import clang, ir
from gpulab.backends.gpu import toolkit

_BACK_END = [
    *["--target=nvptx64-nvidia-cuda", f"-march={clang.ARCHITECTURE}", "-x", "ir", "-S", "-O3"],
    "-ffp-contract=fast",  # as nvcc, which fuses a * b + c
]
# libdevice has these under other names, or with their arguments the other way round.
_RENAMED = {("hypot", 4): "norm4d", ("rhypot", 3): "rnorm3d"}
_ORDER_FIRST = ("jn", "yn")
_ASSERTION = """
declare void @__assertfail(ptr, ptr, i32, ptr, i64)
@gpulab.unknown = private constant [1 x i8] zeroinitializer
define internal void @gpulab_assertion_failed(ptr %test) {
  call void @__assertfail(ptr %test, ptr @gpulab.unknown, i32 0, ptr @gpulab.unknown, i64 1)
  ret void
}"""


def to_ptx(text: str, managed: Collection[str]) -> str:
    module = ir.parse(text)
    declarations: set[str] = set()
    for function in module.functions:
        function.rewrite(partial(_call_libdevice, declarations))
        function.rewrite(_for_speed)
    module.preamble = [
        _ASSERTION if "@gpulab_assertion_failed(" in line else line for line in module.preamble
    ]
    module.preamble += sorted(declarations)
    if "warpSize" in module.globals:
        module.define("warpSize", "internal addrspace(1) constant i32 32")
    for variable in module.globals.values():
        if variable.qualifiers == ["internal", "addrspace(4)"] and variable.debug_info:
            variable.text = variable.text.replace(
                ") constant", ") externally_initialized constant", 1
            )
    text = str(module).replace("emissionKind: FullDebug", "emissionKind: NoDebug")
    maths = (
        ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", toolkit.libdevice()]
        if declarations
        else []
    )
    assembly, _ = clang.run([*_BACK_END, *maths], text)
    for symbol in managed:
        declaration = rf"\.global( \.align \d+ \.\w+ {re.escape(symbol)}\b)"
        assembly = re.sub(declaration, r".global .attribute(.managed)\1", assembly)
    return assembly


def _call_libdevice(declarations: set[str], call: ir.Instruction) -> Iterator[ir.Instruction | str]:
    """Our headers write a maths function as an instruction, such as `math.sin.f32`."""
    match = re.search(r' asm "math\.(\w+)\.f(32|64)', call.text)
    if not match:
        yield call
        return
    arguments = call.operands[::-1] if match[1] in _ORDER_FIRST else call.operands
    name = _RENAMED.get((match[1], len(arguments)), match[1])
    callee = f"float @__nv_{name}f" if match[2] == "32" else f"double @__nv_{name}"
    declarations.add(f"declare {callee}({', '.join(each.type for each in arguments)})")
    yield f"{call.result} = call {callee}({', '.join(map(str, arguments))}){call.location}"


def _for_speed(instruction: ir.Instruction) -> list[ir.Instruction]:
    """As nvcc does, this assumes that indices do not overflow. Kernels may reinterpret memory."""
    return [instruction.without("tbaa", "tbaa.struct")]
