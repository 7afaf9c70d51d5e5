"""Blanks out the host code of a source, so that both back ends compile the same device code.

A file from a textbook has a `main` that calls `cudaMalloc` and prints through `std::cout`. Python
plays that part here. NVRTC refuses host code and the emulator has no C++ library, so neither is
shown it. Lines stay where they were.
"""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpulab.backends.compiler.declarations import Declaration, Item, Unbalanced, nest, split
from gpulab.backends.compiler.tokens import Token, blank, tokenize

_PASTE = "@"  # stands for ##, which the lexer would take for a directive
_DEVICE_WORDS = {"__global__", "__device__", "__constant__", "__shared__", "__managed__"}
_TYPE_WORDS = {"struct", "class", "union"}
_COMPILE_TIME_WORDS = _TYPE_WORDS | {"typedef", "using", "const", "constexpr"}
# Harmless declarations, and statements that strayed out of a function: the compiler's business.
_ALWAYS_KEPT = {"enum", "namespace", "static_assert", "for", "if", "while", "switch", "return"}
_USES_A_THREAD = re.compile(r"\b(?:(threadIdx|blockIdx) \.|(__syncthreads)\b)")
_ONLY_ON_A_HOST = re.compile(
    r"< < <|\b(cu(da|blas|dnn|fft|sparse)"
    r"(?!Pitched|Extent|Texture|Surface|(Double)?(Real|Complex)\b)[A-Z]\w*|new|delete|free"
    r"|[cm]alloc|FILE|cout|cerr|[io]f?stream|thrust|chrono\w*|filesystem|std :: (string|vector))\b"
)


@dataclass
class DeviceCode:
    text: str
    host_names: set[str] = field(default_factory=set)  # what was left out, to explain its absence
    templates: set[str] = field(default_factory=set)  # kernels that wait for template arguments
    variables: set[str] = field(default_factory=set)  # the names of device variables
    unbalanced: Unbalanced | None = None  # if so, nothing could be left out


def keep_device_code(text: str, also_used: str = "") -> DeviceCode:
    """`also_used` is an expression, such as `kernel<Pair>`, whose types must stay."""
    tokens = tokenize(text)
    directives = [token for token in tokens if token.kind == "directive"]
    try:
        items = nest(tokens)
    except Unbalanced as problem:
        return DeviceCode(text, unbalanced=problem.with_traceback(None))

    sorter = _Sorter(text, _macros(directives))
    sorter.use(set(re.findall(r"\w+", also_used)))
    sorter.sort(items)
    sorter.drop_unused()

    characters = list(text)
    for token in tokens:
        if token.kind == "name" and not token.text.isascii():  # which NVRTC would refuse
            spelled = token.text.encode("ascii", "backslashreplace").decode().replace("\\", "_")
            characters[token.start : token.end] = [spelled, *[""] * (len(token.text) - 1)]
    for declaration in sorter.dropped:
        start, end = declaration.span
        characters[start:end] = blank(text[start:end])
    for position, insertion in sorter.insertions:
        characters[position] = insertion + characters[position]
    for directive in directives:  # a #define inside main() still counts
        if not directive.is_unroll_pragma:  # which goes or stays with its loop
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

    def __init__(self, text: str, macros: dict[str, list[str]]) -> None:
        self._text = text
        self._macros = macros
        self._whole_macros = {name for name, body in macros.items() if body[-1:] in (["}"], [";"])}
        self._device_words = self._with_macros_for(_DEVICE_WORDS)
        self._compile_time_words = self._with_macros_for(_COMPILE_TIME_WORDS)
        self._host_words = self._with_macros_for(
            name for name, body in macros.items() if _ONLY_ON_A_HOST.search(" ".join(body))
        )
        self._undecided: list[Declaration] = []
        self.used: set[str] = set()
        self.dropped: list[Declaration] = []
        self.insertions: list[tuple[int, str]] = []
        self.host_names: set[str] = set()
        self.templates: set[str] = set()
        self.variables: set[str] = set()

    def sort(self, items: list[Item]) -> None:
        for declaration in split(items, self._whole_macros):
            words, name = set(declaration.words), declaration.function_name
            is_definition = name is not None and declaration.body is not None
            if not declaration.is_complete:
                self.use(declaration.mentions)
            elif declaration.is_scope and declaration.body:
                self.sort(declaration.body.items)
            elif self._is_device_code(declaration):
                self._note_device_code(declaration)
                self._keep(declaration)
            elif words & (_ALWAYS_KEPT | self._whole_macros) or (
                len(words) < 2 and not is_definition
            ):
                (self._drop if self._needs_a_host(declaration) else self._keep)(declaration)
            elif self._is_host_function(declaration) or not words & self._compile_time_words:
                self._drop(declaration)
            else:
                self._undecided.append(declaration)

    def drop_unused(self) -> None:
        """A type or constant that no device code uses may be built of the host's types."""
        while needed := [each for each in self._undecided if self._is_used(each)]:
            self._undecided = [each for each in self._undecided if each not in needed]
            for declaration in needed:
                self._keep(declaration)
        self.dropped += self._undecided

    def _with_macros_for(self, words: Iterable[str]) -> set[str]:
        """`words`, and every macro that expands to one of them."""
        found = set(words)
        while more := {name for name, body in self._macros.items() if found & set(body)} - found:
            found |= more
        return found

    def _spelled(self, declaration: Declaration) -> str:
        tokens = tokenize(self._text[slice(*declaration.span)])
        return " ".join(token.text for token in tokens if token.kind in ("name", "sign"))

    def _needs_a_host(self, declaration: Declaration) -> bool:
        code = self._spelled(declaration).replace("= delete", "")
        return bool(_ONLY_ON_A_HOST.search(code) or declaration.mentions & self._host_words)

    def _is_device_code(self, declaration: Declaration) -> bool:
        # A host function may hold a __device__ lambda, so only its head counts.
        words = declaration.words if declaration.function_name else declaration.mentions
        return not self._device_words.isdisjoint(words)

    def _is_used(self, declaration: Declaration) -> bool:
        is_named = not self.used.isdisjoint(declaration.declared_names)
        if is_named and _TYPE_WORDS & set(declaration.words):
            return True
        # A macro that pastes tokens may make any name, and an operator is used without one.
        might_be = _PASTE in self.used or declaration.function_name == "operator"
        return (is_named or might_be) and not self._needs_a_host(declaration)

    def use(self, names: set[str]) -> None:
        for name in names - self.used:
            self.used.add(name)
            self.use(set(self._macros.get(name, [])))

    def _is_host_function(self, declaration: Declaration) -> bool:
        if declaration.function_name is None or self._is_device_code(declaration):
            return False
        if {"constexpr", "typedef", "using"} & set(declaration.words):
            return False
        if declaration.body is not None:
            return True
        # Neither `const int n(5);` nor the use of a macro declares a function.
        is_constant = declaration.words[:1] == ["const"] and declaration.holds_literals
        return not is_constant and declaration.function_name not in self._macros

    def _note_device_code(self, declaration: Declaration) -> None:
        if declaration.function_name is None:
            self.variables |= declaration.declared_names
        elif "template" in declaration.words and "__global__" in declaration.words:
            self.templates.add(declaration.function_name)

    def _keep(self, declaration: Declaration) -> None:
        body = declaration.body
        if body is None or declaration.function_name or not _TYPE_WORDS & set(declaration.words):
            self.use(declaration.mentions)
            return
        self.use(Declaration([item for item in declaration.items if item is not body]).mentions)
        for member in split(body.items, self._whole_macros):
            is_implicit = [item.text for item in member.items[-2:-1]] in (["default"], ["delete"])
            if is_implicit or not member.is_complete or not self._is_host_function(member):
                self._keep(member)
            else:
                self._settle_host_method(member, declaration)

    def _settle_host_method(self, method: Declaration, owner: Declaration) -> None:
        """Without its constructor or its virtual table, a struct would silently be another one."""
        texts, start = [item.text for item in method.head], method.span[0]
        is_special = method.function_name in owner.words or ("operator", "=") in itertools.pairwise(
            texts
        )
        if (
            is_special
            and method.body
            and not self._needs_a_host(method)
            and "template" not in texts
        ):
            self.insertions.append((start, "__device__ "))
            self.use(method.mentions)
            return
        if "virtual" in texts:
            self.insertions.append((start, f"__device__ virtual void on_the_host_{start}() {{}}"))
        self._drop(method)

    def _drop(self, declaration: Declaration) -> None:
        self.dropped.append(declaration)
        self.host_names |= declaration.declared_names
        use = _USES_A_THREAD.search(self._spelled(declaration))
        if use and "__device__" not in declaration.mentions:
            # Left to the compiler, which knows whether this part is switched off by an #if.
            advice = f"this uses {use[1] or use[2]}, but is not marked __global__ or __device__"
            self.insertions.append((declaration.span[0], f'static_assert(false, "{advice}");'))
