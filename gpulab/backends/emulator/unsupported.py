"""What the emulator cannot run, and how it says so."""

import re

from gpulab.backends.compiler.diagnostics import Diagnostic
from gpulab.backends.compiler.source import Location
from gpulab.errors import CompileError

# Each pattern is looked for in a line that failed to compile, or in an unknown instruction.
_CONSTRUCTS = {
    "tensor cores": r"\bwmma\b|\bwgmma\b|\bmma\.|\bldmatrix\b|\bfragment\s*<",
    "textures and surfaces": r"\b(tex|surf)([123]D|Cubemap)\w*|cuda(Texture|Surface)Object_t"
    r"|\b(texture|surface)\s*<|^(tex|suld|sust)\.",
    "dynamic parallelism": r"<<<|\bcudaDeviceSynchronize\b",
    "grid-wide synchronisation or clusters": r"grid_group'|this_cluster|__cluster_dims__",
    "memory allocation in a kernel": r"\b(malloc|free)\s*\(|\bnew\s+\w|\bdelete\b|^_Z(n[wa]|d[la])",
    "bfloat16 or 8-bit floats": r"bfloat16|\bbf16|cuda_fp8|__nv_fp8",
    "asynchronous copies": r"memcpy_async|\bcp\.async|__pipeline_|cuda_pipeline|\bmbarrier\.",
    "warp reductions of compute capability 8.0": r"\b__reduce_\w+_sync|^redux\.",
    "NVIDIA's device libraries": r"[<\"](cub/|cuda/|thrust/|curand_kernel)",
}


class UnknownInstruction(Exception):
    """The decoder has no meaning for an instruction."""


def explain(errors: list[Diagnostic]) -> CompileError | None:
    """A better error, if the first of clang's comes from something that only a GPU runs."""
    first = errors[0]
    if first.location is None or first.text.startswith("expected"):  # a mere slip of syntax
        return None
    construct = _construct_in(first.location.text.partition("//")[0]) or _construct_in(first.text)
    return _refusal(construct, first.location) if construct else None


def refuse_instruction(name: str, location: Location | None) -> CompileError:
    return _refusal(_construct_in(name) or f"the instruction {name}", location)


def refuse_call(symbol: str, location: Location | None) -> CompileError:
    if construct := _construct_in(symbol) or _construct_in(f"{symbol}("):
        return _refusal(construct, location)
    problem = Diagnostic(
        "error", "this calls a function that is declared but not defined", location
    )
    return CompileError(str(problem), location.line if location else None)


def _construct_in(text: str) -> str | None:
    return next((name for name, pattern in _CONSTRUCTS.items() if re.search(pattern, text)), None)


def _refusal(construct: str, location: Location | None) -> CompileError:
    problem = Diagnostic("error", f"the emulator cannot run {construct}", location)
    return CompileError(f"{problem}\nThis kernel needs a GPU.", location.line if location else None)
