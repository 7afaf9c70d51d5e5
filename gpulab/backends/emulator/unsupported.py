"""What the emulator cannot run, and how it says so."""

import re

from gpulab.backends.compiler.diagnostics import Diagnostic
from gpulab.backends.compiler.source import Location
from gpulab.errors import CompileError

# Each pattern is looked for in an error, in the code of its line, or in an unknown instruction.
_CONSTRUCTS = {
    "tensor cores": r"\bwmma\b|\bwgmma\b|\bmma\.|\bldmatrix\b|template named 'fragment'",
    "textures and surfaces": r"\b(tex|surf)([123]D|Cubemap)\w*"
    r"|cuda(Texture|Surface)(Object_t|ReadMode)|CU(tex|surf)Object"
    r"|template named '(texture|surface)'|^(tex|suld|sust)\.",
    "dynamic parallelism": r"<<<|\bcudaDeviceSynchronize\b",
    "grid-wide synchronisation or clusters": r"grid_group'|this_cluster|__cluster_dims__",
    "tiles of more than 32 threads": "tiles of more than 32 threads",  # from a static_assert
    "memory allocation in a kernel": r"'(malloc|free|operator (new|delete))\b|^_Z(n[wa]|d[la])",
    "bfloat16 or 8-bit floats": r"bfloat16|\bbf16|cuda_fp8|__nv_fp8",
    "asynchronous copies": r"memcpy_async|\bcp\.async|__pipeline_|cuda_pipeline|\bmbarrier\."
    r"|'CUtensorMap'",
    "warp reductions of compute capability 8.0": r"\b__reduce_\w+_sync|^redux\.",
    "NVIDIA's device libraries": r"'(cub/|cuda/|thrust/|curand_kernel)|\b(cub|cuda|thrust)::"
    r"|\bnamespace (cub|thrust)\b|\bcurand(State|_)",
    "this intrinsic": r"identifier '__(v[a-z]+[24]|fns|is[A-Z]\w+|cvta_\w+)'",
}


class UnknownInstruction(Exception):
    """The decoder has no meaning for an instruction."""


class UnsupportedError(CompileError):
    """The code may be right, but only a GPU can run it."""


def explain(errors: list[Diagnostic]) -> CompileError | None:
    """A better error, if the first of clang's comes from something that only a GPU runs."""
    first = errors[0]
    if first.location is None or re.match("expected (?!namespace)|brackets", first.text):  # slips
        return None
    code = re.sub(r'"(\\.|[^"])*"|//.*|/\*.*?\*/', "", first.location.text)
    construct = _construct_in(first.text) or _construct_in(code)
    return _refusal(construct, first.location) if construct else None


def refuse_instruction(name: str, location: Location | None) -> CompileError:
    return _refusal(_construct_in(name) or f"the instruction {name}", location)


def refuse_call(symbol: str, location: Location | None) -> CompileError:
    if construct := _construct_in(symbol) or _construct_in(f"'{symbol}'"):
        return _refusal(construct, location)
    problem = Diagnostic(
        "error", "this calls a function that is declared but not defined", location
    )
    return CompileError(str(problem), location.line if location else None)


def _construct_in(text: str) -> str | None:
    return next((name for name, pattern in _CONSTRUCTS.items() if re.search(pattern, text)), None)


def _refusal(construct: str, location: Location | None) -> CompileError:
    problem = Diagnostic("error", f"the emulator cannot run {construct}", location)
    # NVRTC does not link the device runtime, which launches from a kernel need.
    on_a_gpu = (
        "gpulab cannot do so on a GPU either." if "dynamic" in construct else "Try it on a GPU."
    )
    return UnsupportedError(f"{problem}\n{on_a_gpu}", location.line if location else None)
