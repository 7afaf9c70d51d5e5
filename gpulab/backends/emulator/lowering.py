"""From clang's LLVM IR to PTX that still holds every access the user wrote."""

import re

from gpulab.backends.compiler import clang
from gpulab.backends.compiler.debug_info import DebugInfo, Variable
from gpulab.backends.compiler.types import Field, FixedArray, parts

_BACK_END = ["--target=nvptx64-nvidia-cuda", f"-march={clang.ARCHITECTURE}", "-x", "ir", "-S"]
_AS_WRITTEN = [
    *["-O1", "-Xclang", "-disable-llvm-passes"],
    *["-mllvm", "-disable-machine-sink", "-mllvm", "-disable-nvptx-load-store-vectorizer"],
]
_OPTIMISED = ["-O2", "-fno-vectorize", "-fno-slp-vectorize"]

_FUNCTION = re.compile(r"^define .*?^\}", re.M | re.S)
_ATTRIBUTES = re.compile(r'^(attributes #\d+ = \{)(.*"target-cpu".*)', re.M)
_COPY = re.compile(
    r"call void @llvm\.memcpy\.p0\.p0\.i64\(ptr align (?P<to_alignment>\d+) (?P<to>.*), "
    r"ptr align (?P<from_alignment>\d+) (?P<from>.*), i64 (?P<size>\d+), i1 false\)(?P<line>.*)"
)


def to_ptx(ir: str, optimise: bool) -> str:
    info = DebugInfo(ir)
    ir = _COPY.sub(lambda copy: _copy_in_one_access(copy, info), _give_warp_size(ir))
    ir = re.sub(r", !tbaa(\.struct)? !\d+", "", ir)  # kernels do reinterpret memory, and may
    ir = _ATTRIBUTES.sub(_inline_always, ir)
    # The host may change even a static __constant__, so its first value must not be folded in.
    ir = ir.replace(
        "internal addrspace(4) constant", "internal addrspace(4) externally_initialized constant"
    )
    if not optimise:
        ir = _separate_arrays(ir, info)
        ir, _ = clang.run([*_BACK_END, "-O0", "-emit-llvm"], ir)  # only inlines
    ir = ir.replace("emissionKind: FullDebug", "emissionKind: DebugDirectivesOnly")
    return clang.run([*_BACK_END, *(_OPTIMISED if optimise else _AS_WRITTEN)], ir)[0]


def local_array(symbol: str, info: DebugInfo) -> Variable | None:
    """The variable behind a symbol that `_separate_arrays` made."""
    match = re.fullmatch(r"gpulab_local_(\d+)", symbol)
    return info.variable(f"!{match[1]}") if match else None


def _give_warp_size(ir: str) -> str:
    ir = re.sub(
        r"load i32, ptr addrspacecast \([^@]*@warpSize to ptr\), align 4", "add i32 32, 0", ir
    )
    return re.sub(
        r"(?m)^(@warpSize = )external .*?(addrspace\(\d\)).*", r"\1\2 constant i32 32", ir
    )


def _inline_always(attributes: re.Match[str]) -> str:
    return f"{attributes[1]} alwaysinline{re.sub(' (no|always)inline', '', attributes[2])}"


def _copy_in_one_access(copy: re.Match[str], info: DebugInfo) -> str:
    """Clang copies a float4 with memcpy, which would be split. A GPU moves it whole."""
    size, alignment = int(copy["size"]), min(int(copy["to_alignment"]), int(copy["from_alignment"]))
    # After a cast such as (float4*)&tile[i], clang trusts the array's alignment, not the type's.
    if tag := re.search(r"!tbaa (!\d+)", copy["line"]):
        alignment = max(alignment, info.alignment_of_access(tag[1]))
    if size not in (8, 16) or alignment < size:
        return copy.group()
    vector, value, rest = f"<{size // 4} x i32>", f"%copy{copy.start()}", copy["line"]
    return (
        f"{value} = load {vector}, ptr {copy['from']}, align {size}{rest}\n"
        f"  store {vector} {value}, ptr {copy['to']}, align {size}{rest}"
    )


def _separate_arrays(ir: str, info: DebugInfo) -> str:
    """Makes each per-thread array a symbol, so that it keeps its own name and bounds.

    Otherwise PTX merges a thread's arrays into one block, where an overrun goes unseen.
    """
    symbols = []

    def rewrite(match: re.Match[str]) -> str:
        function = match.group()
        for value, node in re.findall(r"#dbg_declare\(ptr (%[\w.]+), !(\d+)", function):
            variable = Field("", info.variable(f"!{node}").type, 0)
            declaration = re.search(rf"{re.escape(value)} = alloca (.*), (align \d+)", function)
            if declaration and any(isinstance(part.type, FixedArray) for part in parts(variable)):
                symbol = f"@gpulab_local_{node}"
                symbols.append(
                    f"{symbol} = addrspace(5) global {declaration[1]} undef, {declaration[2]}\n"
                )
                address = f"{value} = addrspacecast ptr addrspace(5) {symbol} to ptr"
                function = function.replace(declaration.group(), address)
        return function

    return _FUNCTION.sub(rewrite, ir) + "".join(symbols)
