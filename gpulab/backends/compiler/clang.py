"""Runs the clang inside the `ziglang` wheel, which has an NVPTX back end and needs no toolkit."""

import contextlib
import functools
import importlib.metadata
import itertools
import re
import subprocess
from pathlib import Path

from gpulab.backends.compiler import unconstructed
from gpulab.backends.compiler.diagnostics import NVCC_ONLY
from gpulab.backends.compiler.source import INCLUDE_FOLDER
from gpulab.backends.compiler.tokens import blank, tokenize
from gpulab.errors import Error

ARCHITECTURE = "sm_75"
TARGET = ["--cuda-path=/nonexistent", "--cuda-feature=+ptx78"]
INSTANCE_SYMBOL = "gpulab_instance"

_CUDA_HEADERS = INCLUDE_FOLDER / "clang"
_FRONT_END = [
    *["-x", "cuda", "--cuda-device-only", f"--cuda-gpu-arch={ARCHITECTURE}", "-std=c++20"],
    *["-nocudainc", "-nocudalib", "-nostdinc", "-fdeclspec", "-S", "-emit-llvm"],
    # Names and types come from the debug information.
    *["-g", "-Xclang", "-debug-info-kind=standalone", "-fdebug-compilation-dir=."],
    # An optimiser would erase the very mistakes that the emulator is there to show.
    # So none runs. The -O1 only makes clang note the type of each struct that it copies.
    *["-Xclang", "-O1", "-Xclang", "-disable-llvm-passes", "-Xclang", "-new-struct-path-tbaa"],
    *["-Xclang", "-disable-lifetime-markers", "-fno-finite-loops", "-fno-strict-return"],
    *["-fwrapv", "-fno-delete-null-pointer-checks", "-ffp-contract=off", "-fno-jump-tables"],
    # Accept and refuse what NVIDIA's compilers do.
    *["-Wno-c++11-narrowing", "-Wno-macro-redefined", "-Wno-writable-strings"],
    *["-Werror=vla-cxx-extension", "-Werror=gnu-folding-constant", "-Wno-unused-value"],
    *["-Werror=duplicate-decl-specifier", "-Wno-deprecated-volatile"],
    *[f"-W{name}" for name in NVCC_ONLY],
    *["-Wuninitialized", "-fno-caret-diagnostics", "-fno-spell-checking"],
]


class ClangFailed(Exception):
    """Carries clang's output."""


class ClangMissing(Error):
    """The `ziglang` package is not installed."""


@functools.cache
def _installation() -> importlib.metadata.Distribution:
    try:
        return importlib.metadata.distribution("ziglang")
    except importlib.metadata.PackageNotFoundError:
        raise ClangMissing(
            "The emulator's compiler is missing. Install it with: pip install 'ziglang==0.17.*'"
        ) from None


def version() -> str:
    return _installation().version


def run(arguments: list[str], text: str) -> tuple[str, str]:
    """Clang's output and its warnings for the input `text`."""
    zig = Path(str(_installation().locate_file("ziglang"))) / "zig"
    result = subprocess.run(
        [str(zig), "clang", *TARGET, *arguments, "-", "-o", "-"],
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode:
        raise ClangFailed(result.stderr)
    return result.stdout, result.stderr


def to_ir(code: str, instance: str) -> tuple[str, str]:
    """LLVM IR for the device code, with `instance` of a template kernel, and the warnings."""
    # Our headers are read first, so that a user's macro called N or T cannot reach into them.
    included = re.findall(r'#\s*include\s*[<"](.+?)[>"]', code)
    headers = ["cuda_device.h", *(name for name in included if (_CUDA_HEADERS / name).is_file())]
    options = ["-isystem", str(INCLUDE_FOLDER), "-isystem", str(_CUDA_HEADERS)]
    for header in headers:
        options += ["-include", str(_CUDA_HEADERS / header)]
    # In asm(), NVIDIA's compilers take %laneid as well as %%laneid.
    code = re.sub(
        r'\basm\b[^"]*"[^"]*', lambda asm: re.sub(r"(?<!%)%(?=[a-z]{3})", "%%", asm[0]), code
    )
    code = _without_doubtful_pragmas(code)
    if instance:
        code += f'\n#line 1 "instance"\nGPULAB_INSTANTIATE({INSTANCE_SYMBOL}, {instance})\n'
    try:
        return _front_end(options, code)
    except ClangFailed as refusal:
        # Our headers refuse what NVIDIA's do. Where the meaning is plain, a warning is enough.
        if re.search("is ambiguous|no matching function for call to '__", str(refusal)):
            with contextlib.suppress(ClangFailed):
                ir, log = _front_end([*options, "-DGPULAB_LENIENT"], code)
                excused = re.sub(r": error: (.*)", r": warning: \1 [-Wlenient]", str(refusal))
                return ir, excused + log  # after an error, clang leaves out some warnings
        raise


def _front_end(options: list[str], code: str) -> tuple[str, str]:
    try:
        return run([*_FRONT_END, *options], code)
    except ClangFailed as failure:
        if "initialization is not supported for __shared__" not in str(failure):
            raise
    return run([*_FRONT_END, *options], unconstructed.rewrite(code))


def _without_doubtful_pragmas(code: str) -> str:
    """Unlike NVRTC, clang refuses a `#pragma unroll` that no loop follows. It can do without."""
    for token, following in itertools.pairwise(tokenize(code)):
        if token.is_unroll_pragma and following.text not in ("for", "while", "do"):
            code = code[: token.start] + blank(token.text) + code[token.end :]
    return code


def instance_symbol(ir: str) -> str | None:
    """The symbol of the instance that `to_ir` was asked for."""
    match = re.search(rf"^@{INSTANCE_SYMBOL} = .* ptr @([\w$]+)", ir, re.M)
    return match[1] if match else None
