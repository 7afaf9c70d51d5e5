"""Compiles one file to LLVM IR: once for the host, and a .cu file once more for the device."""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpulab.backends.compiler import clang, diagnostics, unconstructed
from gpulab.backends.compiler.snapshot import read_source
from gpulab.backends.emulator.backend import explain_unsupported
from gpulab.errors import CompileError
from gpulab.programs import files
from gpulab.programs.toolchain import INCLUDE, OWN_HEADERS, Toolchain

PLACEHOLDER = "GPULAB_DEVICE_CODE"  # the host pass embeds this, where the device's code will go

_LANGUAGES = {
    "c": ["-x", "c", "-Wno-error=implicit-function-declaration", "-Wno-error=implicit-int"],
    "c++": ["-x", "c++", "-std=gnu++20", "-Wno-c++11-narrowing", "-Wno-writable-strings"],
    # This version of CUDA makes clang call the runtime in today's way.
    "cu": [*clang.DIALECT, "-std=gnu++20", "-Xclang", "-target-sdk-version=12.8"],
}
_AS_GCC = [
    *["-Wno-register", "-Wno-vla-cxx-extension", "-Wno-deprecated", "-Wno-format-security"],
    *["-Wno-reserved-user-defined-literal", "-Wno-invalid-source-encoding", "-Wno-pragma-pack"],
    *["-Wno-deprecated-declarations", "-Wno-missing-template-arg-list-after-template-kw"],
    *["-D_USE_MATH_DEFINES", "-D_LIBCPP_ENABLE_CXX17_REMOVED_RANDOM_SHUFFLE"],
    *["-fno-caret-diagnostics", "-fno-spell-checking"],
]
_HOST_PASS = [
    *["-gline-tables-only", "-fdebug-compilation-dir=.", "-ffp-contract=off"],
    # The lines are marked before any optimiser runs. These keep a student's slips from vanishing.
    *["-Xclang", "-disable-llvm-passes", "-fno-strict-return", "-fno-finite-loops", "-fwrapv"],
    "-fno-strict-aliasing",
]
# Most of a compilation goes on these, so they are precompiled.
_COMMON_HEADERS = ("iostream", "vector", "chrono", "algorithm", "random")


@dataclass(frozen=True)
class Unit:
    """A file, and the options that it is compiled with."""

    path: Path
    language: str  # cu, c++ or c
    options: tuple[str, ...]  # -I, -D and -U
    optimisation: int = 0  # of the host's code


@dataclass(frozen=True)
class Compiled:
    host_ir: str
    device_ir: str
    read: list[str]  # the path of each file that the compiler read, less the precompiled ones
    texts: dict[str, str]  # of those that are the user's
    warnings: str


def compile_unit(toolchain: Toolchain, unit: Unit) -> Compiled:
    text = read_source(unit.path)
    try:
        return _compile(toolchain, unit, _as_clang_wants_it(text))
    except CompileError as error:
        if "initialization is not supported for __shared__" not in str(error):
            raise
    return _compile(toolchain, unit, unconstructed.rewrite(_as_clang_wants_it(text)))


def _as_clang_wants_it(text: str) -> str:
    """Visual Studio spaces a launch as `<< <grid, block >> >`, which only nvcc takes."""
    text = re.sub(r"<< <([^;]*?)>> ?>", r"<<< \1>>> ", text.replace("\N{NO-BREAK SPACE}", " "))
    return clang.without_stray_pragmas(clang.with_escaped_registers(text))


def _compile(toolchain: Toolchain, unit: Unit, text: str) -> Compiled:
    host = [*_HOST_PASS, *["-O2"] * bool(unit.optimisation)]
    passes = [host] if unit.language != "cu" else [[*host, "--cuda-host-only"], clang.DEVICE_PASS]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        Path(folder, "edited").write_bytes(text.encode())
        Path(folder, "device").write_bytes(PLACEHOLDER.encode())

        def run(number: int) -> tuple[str, str]:
            options = [
                *_LANGUAGES[unit.language],
                *_AS_GCC,
                *toolchain.headers(unit.language == "c"),
            ]
            options += passes[number]
            if unit.language == "cu":
                options += ["-include-pch", str(_precompiled(toolchain, options, text))]
                options += [
                    "-Xclang",
                    "-fcuda-include-gpubinary",
                    "-Xclang",
                    f"{folder}/device",
                ] * (number == 0)
            options += ["-Xclang", "-remap-file", "-Xclang", f"{unit.path};{folder}/edited"]
            options += ["-Xclang", "-header-include-file", "-Xclang", f"{folder}/headers{number}"]
            options += ["-Xclang", "-sys-header-deps", *unit.options, "-S", "-emit-llvm", "-o", "-"]
            try:
                return clang.run_on_files([*options, "--", str(unit.path)])
            except clang.ClangFailed as failure:
                return "", str(failure)

        results = list(pool.map(run, range(len(passes))))
        lists = sorted(Path(folder).glob("headers*"))
        named = [line for each in lists for line in files.read(each).splitlines()]

    read = [*dict.fromkeys([str(unit.path), *(name.replace("\\\\", "\\") for name in named)])]
    ours = (clang.zig().parent, *OWN_HEADERS)
    texts = {x: files.read(x) for x in read if not any(map(Path(x).is_relative_to, ours))}
    log = "\n".join(log for _, log in results)
    if not all(code for code, _ in results):
        raise _error(log, files.Files(texts))
    warnings = diagnostics.warnings_in(log, files.Files(texts))
    return Compiled(results[0][0], results[-1][0] * (len(results) > 1), read, texts, warnings)


def _precompiled(toolchain: Toolchain, options: list[str], text: str) -> Path:
    """cuda_runtime.h, with the common headers of C++ for a file that includes any."""
    is_cxx = re.search(rf"#\s*include\s*<({'|'.join(_COMMON_HEADERS)})>", text)
    header = INCLUDE / "gpulab" / ("common_cxx.h" if is_cxx else "common_c.h")
    emit = [
        "-S",
        "-Xclang",
        "-emit-pch",
        "-Xclang",
        "-fno-pch-timestamp",
        "-fpch-instantiate-templates",
    ]

    def make(path: Path) -> None:
        clang.run_on_files([*options, *emit, "-o", str(path), str(header)])

    return toolchain.product([options, header.name], ".pch", make)


def _error(log: str, source: files.Files) -> CompileError:
    found = [each for each in diagnostics.parse(log, source) if each.severity == "error"]
    errors = list({str(each): each for each in found}.values())  # both passes meet most of them
    if not errors:
        return CompileError(log.strip())
    first = errors[0]
    if missing := re.search(r"(?:identifier|type name) '((?:cuda|cublas|cu)[A-Z]\w+)'", first.text):
        message = f"{first}\n{missing[1]} is misspelt, or is not in gpulab's CUDA runtime."
        return CompileError(message, first.location.line if first.location else None)
    is_launch = (
        first.location and "<<<" in first.location.text and "__global__ function" not in first.text
    )
    return (None if is_launch else explain_unsupported(errors)) or diagnostics.compile_error(
        errors, set()
    )
