"""Edits source that nvcc accepts and clang refuses. Lines stay where they were.

Most edits start from one of clang's errors, so a file that compiles as it is gets none of them.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gpulab.backends.compiler import clang, unconstructed
from gpulab.backends.compiler.tokens import blank
from gpulab.programs import files

_MESSAGE = re.compile(r"^(.+?):(\d+):(\d+): (error|note): (.*)", re.MULTILINE)
# Visual Studio spaces a launch as `<< <grid, block >> >`.
_SPACED_LAUNCH = re.compile(r"(?<!operator)<<( *)<([^;]*?)>>( *)>")
_SIGNATURE = r"(\w[^;{}()\n]*\([^;{}()]*\))"
_DEVICE_PROTOTYPE = re.compile(rf"^(__device__ ) *(?!__host__){_SIGNATURE};", re.MULTILINE)
_DEFINITION = re.compile(rf"^{_SIGNATURE}(?=\s*\{{)", re.MULTILINE)
_DECLARED_HERE = re.compile("previous (declaration|definition)|member declaration nearly matches")
_SPECIFIERS = re.compile(r"__(?:host|device|global)__")
_QUALIFIERS = re.compile(r"(?:\w+\s*(?:<[^;{}()]*>)?\s*::\s*)*~?\Z")
_ZEROED_ARRAY = re.compile(r"(\w+)\s*(?:\[[^;={}]*\]\s*)+?(=?\s*\{[\s{}0.f]*\})[^;]*;")


class _Message(NamedTuple):
    path: str
    position: int  # in the file's text
    text: str


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def in_clangs_spelling(text: str) -> str:
    """The edits that need no error to find their place."""
    text = _SPACED_LAUNCH.sub(r"<<<\1\2>>>\3", text.replace("\N{NO-BREAK SPACE}", " "))
    text = _with_specifiers_of_prototypes(text)
    return clang.without_stray_pragmas(clang.with_escaped_registers(text))


def _with_specifiers_of_prototypes(text: str) -> str:
    """Clang takes `int f() {}` after `__device__ int f();` for a second function, of the host."""
    prototypes = {signature: before for before, signature in _DEVICE_PROTOTYPE.findall(text)}
    return _DEFINITION.sub(lambda found: prototypes.get(found[1], "") + found[0], text)


def repair(texts: Mapping[str, str], log: str) -> dict[str, str]:
    """The user's files, by path, with the errors in `log` put right where that is possible."""
    edits: dict[str, set[_Edit]] = {files.key(path): set() for path in texts}
    by_key = {files.key(path): text for path, text in texts.items()}
    for error, notes in _errors(log, by_key):
        if error.path in edits:
            edits[error.path].update(_edits(error, notes, by_key))
    repaired = {}
    for path, text in texts.items():
        for edit in sorted(edits[files.key(path)], reverse=True):
            text = text[: edit.start] + edit.text + text[edit.end :]
        if "initialization is not supported for __shared__" in log and "Unconstructed<" not in text:
            text = unconstructed.rewrite(text)
        repaired[path] = in_clangs_spelling(text)
    return repaired


def _errors(log: str, texts: Mapping[str, str]) -> list[tuple[_Message, list[_Message]]]:
    """Each error, with its notes."""
    lines = {path: text.split("\n") for path, text in texts.items()}
    errors: list[tuple[_Message, list[_Message]]] = []
    for label, line, column, severity, text in _MESSAGE.findall(log):
        path, position = files.key(label), 0
        if 0 < int(line) <= len(lines.get(path, ())):
            *before, own = lines[path][: int(line)]
            start = own.encode()[: int(column) - 1].decode(errors="ignore")  # columns count bytes
            position = sum(len(each) + 1 for each in before) + len(start)
        if severity == "error":
            errors.append((_Message(path, position, text), []))
        elif errors:
            errors[-1][1].append(_Message(path, position, text))
    return errors


def _edits(error: _Message, notes: list[_Message], texts: Mapping[str, str]) -> Iterator[_Edit]:
    text, at = texts[error.path], error.position
    line_so_far = text[text.rfind("\n", 0, at) + 1 : at]

    if ambiguous := re.match(r"reference to '(\w+)' is ambiguous", error.text):
        # With `using namespace std`, a global called `count` meets std::count, which the headers
        # of libc++ declare far more often than GCC's do.
        name = ambiguous[1]
        is_global = any(each.path in texts and each.text.endswith(f"'{name}'") for each in notes)
        if is_global and any("'std::" in x.text for x in notes) and text.startswith(name, at):
            yield _Edit(at, at, " ::")

    elif re.match(r"__host__ function .* cannot overload|out-of-line definition", error.text):
        # A definition may leave out the __device__ or __global__ that its declaration has.
        declaration = next((each for each in notes if _DECLARED_HERE.match(each.text)), None)
        if declaration and declaration.path in texts and not _specifiers(text, at):
            specifiers = _specifiers(texts[declaration.path], declaration.position)
            qualifiers = _QUALIFIERS.search(line_so_far)
            start = at - len(qualifiers[0] if qualifiers else "")
            yield _Edit(start, start, "".join(f" {each} " for each in specifiers))

    elif error.text == "variable-sized object may not be initialized":
        if array := _ZEROED_ARRAY.match(text, at) or _ZEROED_ARRAY.match(
            text, _name_before(text, at)
        ):
            yield _Edit(*array.span(2), blank(array[2]))
            clear = f" __builtin_memset({array[1]}, 0, sizeof {array[1]});"
            yield _Edit(array.end(), array.end(), clear)

    elif error.text.startswith("a type specifier is required") and text.startswith("main", at):
        yield _Edit(at, at, "int ")

    elif error.text == "expected expression" and "<<<" in line_so_far and text.startswith("{", at):
        yield _Edit(at, at, "dim3")


def _specifiers(text: str, name: int) -> list[str]:
    """Those of the function whose name starts at this position."""
    start = max(text.rfind(sign, 0, name) for sign in ";{}")
    return _SPECIFIERS.findall(text, start + 1, name)


def _name_before(text: str, position: int) -> int:
    """Clang may point at an array's size. This is where its name starts."""
    start = text.rfind("\n", 0, position) + 1
    match = re.search(r"\w+\s*(?:\[[^;={}]*)?\Z", text[start:position])
    return start + match.start() if match else position
