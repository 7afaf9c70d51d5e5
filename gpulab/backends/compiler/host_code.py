"""Blanks out the host code of a source, so that both back ends compile the same device code.

A file from a textbook has a `main` that calls `cudaMalloc` and prints through `std::cout`. Python
plays that part here. NVRTC refuses host code and the emulator has no C++ library, so neither is
shown it. Lines and columns stay where they were.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpulab.backends.compiler.declarations import Declaration, Item, Unbalanced, nest, split
from gpulab.backends.compiler.tokens import Token, blank, tokenize

_PASTE = "@"  # stands for ##, which the lexer would take for a directive
_DEVICE_WORDS = {"__global__", "__device__", "__constant__", "__shared__", "__managed__"}
_THREAD_WORDS = {"threadIdx", "blockIdx", "__syncthreads"}
_TYPE_WORDS = {"struct", "class", "union"}
_COMPILE_TIME_WORDS = _TYPE_WORDS | {"typedef", "using", "const", "constexpr"}
# Harmless declarations, and statements that strayed out of a function: the compiler's business.
_ALWAYS_KEPT = {"enum", "namespace", "static_assert", "for", "if", "while", "switch", "return"}
_NOT_NAMES = _COMPILE_TIME_WORDS | {
    "auto", "bool", "char", "double", "float", "inline", "int", "long", "short", "signed", "size_t",
    "static", "std", "template", "typename", "unsigned", "void",
}  # fmt: skip


@dataclass
class DeviceCode:
    text: str
    host_names: set[str] = field(default_factory=set)  # what was left out, to explain its absence
    templates: set[str] = field(default_factory=set)  # kernels that wait for template arguments
    variables: set[str] = field(default_factory=set)  # words in declarations of device variables


def keep_device_code(text: str, also_used: str = "") -> DeviceCode:
    """`also_used` is an expression, such as `kernel<Pair>`, whose types must stay."""
    tokens = tokenize(text)
    directives = [token for token in tokens if token.kind == "directive"]
    code = [token for token in tokens if token.kind != "directive"]
    try:
        items = nest(code)
    except Unbalanced:
        return DeviceCode(text)

    sorter = _Sorter(_macros(directives))
    sorter.used.update(re.findall(r"\w+", also_used))
    sorter.sort(items)
    sorter.drop_unused()

    characters = list(text)
    for declaration in sorter.dropped:
        start, end = declaration.items[0].start, declaration.items[-1].end
        characters[start:end] = blank(text[start:end])
        if forgotten := declaration.mentions & _THREAD_WORDS:
            # Left to the compiler, which knows whether this part is switched off by an #if.
            characters[start] = (
                f'static_assert(false, "this uses {min(forgotten)}, '
                'so it belongs in a function marked __global__ or __device__");'
            )
    for directive in directives:  # a #define inside main() still counts
        characters[directive.start : directive.end] = directive.text
    return DeviceCode("".join(characters), sorter.host_names, sorter.templates, sorter.variables)


def _macros(directives: list[Token]) -> dict[str, list[str]]:
    """The tokens of each macro. Those of rival definitions are put together."""
    macros: dict[str, list[str]] = {}
    for directive in directives:
        text = directive.text.replace("##", _PASTE).replace("#", " ").replace("\\\n", " ")
        words = [token.text for token in tokenize(text)]
        if words[:1] == ["define"] and len(words) > 1:
            macros.setdefault(words[1], []).extend(words[2:])
    return macros


class _Sorter:
    """Sorts declarations into device code, host code, and the types and constants of either."""

    def __init__(self, macros: dict[str, list[str]]) -> None:
        self.macros = macros
        self.whole_macros = {name for name, body in macros.items() if body[-1:] in (["}"], [";"])}
        self.device_words = self._with_macros_for(_DEVICE_WORDS)
        self.compile_time_words = self._with_macros_for(_COMPILE_TIME_WORDS)
        self.used = {word for body in macros.values() for word in body}
        self.undecided: list[Declaration] = []
        self.dropped: list[Declaration] = []
        self.host_names: set[str] = set()
        self.templates: set[str] = set()
        self.variables: set[str] = set()

    def _with_macros_for(self, words: set[str]) -> set[str]:
        """`words`, and every macro that expands to one of them."""
        found = set(words)
        while more := {name for name, body in self.macros.items() if found & set(body)} - found:
            found |= more
        return found

    def sort(self, items: list[Item]) -> None:
        for declaration in split(items, self.whole_macros):
            words = set(declaration.words)
            if declaration.is_scope and declaration.body:
                self.sort(declaration.body.items)
            elif declaration.mentions & self.device_words:
                self._note_device_code(declaration)
                self._keep(declaration)
            elif words & (_ALWAYS_KEPT | self.whole_macros) or len(declaration.words) < 2:
                self._keep(declaration)
            elif self._is_host_function(declaration) or not words & self.compile_time_words:
                self._drop(declaration)
            else:
                self.undecided.append(declaration)

    def drop_unused(self) -> None:
        """A type or constant that no device code uses may be built of the host's types."""
        while needed := [each for each in self.undecided if self._is_used(each)]:
            self.undecided = [each for each in self.undecided if not self._is_used(each)]
            for declaration in needed:
                self._keep(declaration)
        self.dropped += self.undecided

    def _is_used(self, declaration: Declaration) -> bool:
        if _PASTE in self.used or declaration.function_name == "operator":
            return True  # used without being named: by a macro that pastes tokens, or as a sign
        return not self.used.isdisjoint(_declared_names(declaration))

    def _is_host_function(self, declaration: Declaration) -> bool:
        if declaration.function_name is None or declaration.mentions & self.device_words:
            return False
        if {"constexpr", "typedef", "using"} & set(declaration.words):
            return False
        is_constant = declaration.words[0] == "const" and declaration.body is None
        return not is_constant  # as in `const int n(5);`

    def _note_device_code(self, declaration: Declaration) -> None:
        if declaration.function_name is None:
            self.variables.update(_declared_names(declaration))
        elif "template" in declaration.words and "__global__" in declaration.words:
            self.templates.add(declaration.function_name)

    def _keep(self, declaration: Declaration) -> None:
        body = declaration.body
        if body is None or declaration.function_name or not _TYPE_WORDS & set(declaration.words):
            self.used |= declaration.mentions
            return
        self.used |= Declaration([item for item in declaration.items if item is not body]).mentions
        for member in split(body.items, self.whole_macros):
            is_defined_here = member.items[-1].text == "{"
            if is_defined_here and self._is_host_function(member):
                self._drop(member)
            else:
                self._keep(member)

    def _drop(self, declaration: Declaration) -> None:
        self.dropped.append(declaration)
        self.host_names.add(declaration.function_name or declaration.words[-1])


def _declared_names(declaration: Declaration) -> Iterator[str]:
    """The names that a declaration introduces, and perhaps a few more."""
    yield from set(declaration.words) - _NOT_NAMES
    for before, item in zip(declaration.items, declaration.items[1:], strict=False):
        if before.text == ",":  # const int a = 1, b = 2;
            yield item.text
    if declaration.function_name is None and declaration.body is None:
        yield from declaration.mentions - _NOT_NAMES  # typedef float (*Operation)(float);
