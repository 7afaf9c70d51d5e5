"""A user's source with its defines and local headers, joined into one text for the compilers."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpulab.backends.compiler.host_code import DeviceCode, keep_device_code
from gpulab.backends.compiler.tokens import blank, tokenize
from gpulab.errors import ArgumentError

INCLUDE_FOLDER = Path(__file__).parent / "include"
MAX_SOURCE_BYTES = 4 * 2**20

# What device code needs from these headers is in include/standard.h, and the rest serves host code.
_STANDARD_HEADER = re.compile(
    r"""
      c?(assert|ctype|errno|float|inttypes|limits|locale|math|signal|stdarg|stdbool|stddef|stdint
         |stdio|stdlib|string|time)(\.h)?
    | algorithm|chrono|exception|filesystem|fstream|functional|initializer_list|iomanip
    | iostream|iterator|list|map|memory|mutex|new|numeric|optional|random|set|sstream|stdexcept
    | bits/stdc\+\+\.h|deque|queue|stack|thrust/(?!complex|functional|pair|tuple)[\w/]+\.h
    | string_view|thread|tuple|type_traits|unordered_map|utility|vector
    | (conio|getopt|malloc|memory|omp|pthread|unistd|[wW]indows|sys/\w+)\.h
    | (cuda|cuda_runtime|cuda_runtime_api|cuda_profiler_api|builtin_types|device_functions
       |device_atomic_functions|device_launch_parameters|driver_types|math_functions|sm_\d+_\w+
       |vector_functions|vector_types|cublas|cublas_v2|cublasLt|curand|cusparse)\.h
    | helper_(cuda|functions|image|string|timer)\.h
    """,
    re.VERBOSE,
)
_STAND_INS = {"array": "gpulab/array.h", "cufft.h": "gpulab/cufft.h"}
_DEVICE_HEADER = re.compile(
    r'#\s*include\s*[<"]'
    r'((?:cuda_fp16|cuComplex|cooperative_groups(?:/reduce|/scan)?|gpulab/\w+)\.h)[>"]'
)
_STANDARD_TYPE = r"u?int(?:\d+|ptr)_t|uint|ushort|ulong"
_OWN_TYPEDEF = re.compile(
    rf"\btypedef\b[\w\s]*\s({_STANDARD_TYPE})\s*;|\busing\s+({_STANDARD_TYPE})\s*="
)


@dataclass(frozen=True)
class Location:
    """A line that the user wrote."""

    file: str  # empty for a string or a notebook cell
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.file else f"line {self.line}"


def read_source(path: Path) -> str:
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise ArgumentError(f"{path} is larger than the 4 MiB that a source file may have.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


class Source:
    """Headers are read at once, so the text alone decides what is compiled and cached."""

    def __init__(
        self,
        text: str,
        defines: Mapping[str, object],
        folders: list[Path],
        path: Path | None = None,
        trusted: bool = False,
    ) -> None:
        if not isinstance(defines, Mapping):
            raise ArgumentError(f'defines must be a dict, such as {{"TILE": 16}}, not {defines!r}.')
        self.trusted = trusted  # free of mistakes, so that the emulator may optimise it
        self._defines = {name: _spell_define(name, value) for name, value in defines.items()}
        self._folders = folders
        self._files: dict[str, tuple[str, list[str]]] = {}
        self._given = (text, dict(defines), folders, path)
        self._labels: dict[Path | None, str] = {}
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self._body = self._expand(text, path, parents=())

    def device_code(self, instance: str = "") -> DeviceCode:
        """What the compilers see. `instance` is a template kernel that will be asked for."""
        own_types = sorted({"".join(match) for match in _OWN_TYPEDEF.findall(self._body)})
        # These headers go first, out of reach of a macro called T or N, unless macros set them up.
        is_hoisted = not re.search(r"#\s*define\s+(__CUDA_NO_|_CG_)", self._body)
        lines = [
            # Code written for NVRTC defines `uint64_t` itself. Ours then steps aside.
            *(f"#define {name} gpulab_{name}" for name in own_types),
            "#include <gpulab/standard.h>",
            *(f"#include <{name}>" for name in _DEVICE_HEADER.findall(self._body) if is_hoisted),
            *(f"#undef {name}" for name in own_types),
            *(f"#undef {name}\n#define {name} {value}" for name, value in self._defines.items()),
            self._body,
        ]
        return keep_device_code("\n".join(lines), instance)

    def as_written(self) -> "Source":
        """The same source, but never to be optimised."""
        twin = copy.copy(self)
        twin.trusted = False
        return twin

    def with_defines(self, more: Mapping[str, object]) -> "Source":
        text, defines, folders, path = self._given
        return Source(text, {**defines, **more}, folders, path, self.trusted)

    def mentions(self, name: str) -> bool:
        return any(
            re.search(rf"\b{re.escape(name)}\b", "\n".join(lines))
            for _, lines in self._files.values()
        )

    def lines_of(self, file: str) -> list[str]:
        """The text of the file that a `Location` names."""
        return next(lines for name, lines in self._files.values() if name == file)

    @property
    def name(self) -> str:
        return next(iter(self._files.values()))[0]

    def locate(self, label: str, line: int) -> Location | None:
        """The user's line that a compiler means, or None if it is in one of our headers."""
        name, lines = self._files.get(re.split(r"[/\\]", label)[-1], ("", []))
        return Location(name, line, lines[line - 1]) if 0 < line <= len(lines) else None

    def locate_in(self, code: str, position: int) -> Location | None:
        """The user's line at a position in what `device_code` made."""
        marks = list(re.finditer(r'#line (\d+) "(.*)"\n', code[:position]))
        if not marks:
            return None
        return self.locate(
            marks[-1][2], int(marks[-1][1]) + code.count("\n", marks[-1].end(), position)
        )

    def _expand(self, text: str, path: Path | None, parents: tuple[Path | None, ...]) -> str:
        # Compilers quote odd file names each in its own way, so they get plain labels.
        label = self._labels.setdefault(path, f"source{len(self._labels)}.cu")
        self._files[label] = (path.name if path else "", text.split("\n"))
        pieces, position, is_once = [f'#line 1 "{label}"\n'], 0, False
        text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from slides
        for token in tokenize(text):
            if token.kind != "directive":
                continue
            pieces.append(text[position : token.start])
            position = token.end
            replacement = token.text
            next_line = text.count("\n", 0, token.end) + 2
            resume = f'\n#line {next_line} "{label}"'
            if include := re.match(r'#\s*include\s*[<"](.+?)[>"]', token.text):
                if header := self._find(include[1], path):
                    is_cycle = header in (*parents, path)
                    content = "" if is_cycle else read_source(header)
                    inner = content and self._expand(content, header, (*parents, path))
                    replacement = f"\n{inner}{resume}"
                elif include[1] in _STAND_INS:
                    replacement = f"#include <{_STAND_INS[include[1]]}>{resume}"
                elif _STANDARD_HEADER.fullmatch(include[1]):
                    replacement = blank(token.text)
            elif re.match(r"#\s*pragma\s+once", token.text):
                replacement, is_once = blank(token.text), True
            elif re.match(r"#\s*(else|elif|endif)", token.text):
                replacement += resume  # a #line inside a skipped branch is skipped too
            elif (macro := re.match(r"#\s*define\s+(\w+)", token.text)) and (
                macro[1] in self._defines
            ):
                replacement = blank(token.text)  # the caller's value wins
            pieces.append(replacement)
        expanded = "".join([*pieces, text[position:], "\n"])
        guard = f"GPULAB_ONCE_{label.removesuffix('.cu')}"
        return f"#ifndef {guard}\n#define {guard}\n{expanded}#endif\n" if is_once else expanded

    def _find(self, name: str, including: Path | None) -> Path | None:
        folders = [including.parent, *self._folders] if including else self._folders
        candidates = (folder / name.replace("\\", "/") for folder in folders)
        # A program called `time` or `set` beside the source is not the header of that name.
        return next((each.resolve() for each in candidates if each.suffix and each.is_file()), None)


def _spell_define(name: str, value: object) -> str:
    if not (isinstance(name, str) and name.isidentifier()):
        raise ArgumentError(f"{name!r} cannot be the name of a define.")
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if not isinstance(value, int | float | str | np.number) or re.search(r"\n|\\$", str(value)):
        raise ArgumentError(
            f"The define {name} must be a number or one line of C++, not {value!r}."
        )
    return f"{value}f" if isinstance(value, np.float32) else str(value)
