"""The statements of a source file, as far as placing a barrier between them needs."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpulab.backends.compiler.tokens import tokenize

_LOOPS = {"for", "while", "do"}
_CONTROL = {*_LOOPS, "if", "switch"}
_JUMPS = {"return", "break", "continue", "goto"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 50  # statements within statements


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement that has its lines to itself, so that another could be put before or after it."""

    lines: range
    depth: int  # the number of branches and loops around it
    ends_a_loop: bool
    needs_braces: bool  # it is the whole body of a loop that has no braces
    may_jump: bool
    may_call: bool


@dataclass(eq=False)
class Function:
    lines: range
    is_kernel: bool
    statements: list[Statement] = field(default_factory=list)


def functions_in(lines: Sequence[str]) -> list[Function]:
    """Each function and lambda, the outer before the inner."""
    return _Parser(lines).functions()


class _Parser:
    """Positions are those of tokens. A span ends just before its `stop`."""

    def __init__(self, lines: Sequence[str]) -> None:
        starts = list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))
        tokens = [
            token
            for token in tokenize("\n".join(lines))
            if token.kind != "directive" or token.is_unroll_pragma  # which belongs to its loop
        ]
        self._texts = [token.text for token in tokens]
        self._lines = [bisect.bisect(starts, token.start) for token in tokens]
        self._closer_of: dict[int, int] = {}
        opened: list[int] = []
        for position, text in enumerate(self._texts):
            if text in _CLOSERS:
                opened.append(position)
            elif opened and text == _CLOSERS[self._texts[opened[-1]]]:
                self._closer_of[opened.pop()] = position
        self._bodies: set[int] = set()  # the opening braces of branches and loops

    def functions(self) -> list[Function]:
        found, head = [], 0
        for position, text in enumerate(self._texts):
            if text == "{" and position in self._closer_of and position not in self._bodies:
                words, end = self._texts[head:position], self._closer_of[position]
                if ")" in words or words[-1:] == ["]"]:
                    lines = range(self._lines[position], self._lines[end] + 1)
                    found.append(Function(lines, "__global__" in words))
                    self._sequence(found[-1], position + 1, end, 0, is_loop=False)
            if text in ("{", "}", ";"):
                head = position + 1
        return [each for each in found if each.statements]

    def _sequence(
        self, function: Function, start: int, stop: int, depth: int, is_loop: bool
    ) -> None:
        while start < stop:
            end = min(self._statement(function, start, stop, depth), stop)
            self._add(function, start, end, depth, is_loop and end == stop, needs_braces=False)
            start = end

    def _statement(self, function: Function, start: int, stop: int, depth: int) -> int:
        """Adds the statements within one, and gives its end."""
        position = start + self._texts[start].startswith("#")
        word = self._text(position)
        if depth < _MAX_DEPTH and word == "{":
            return self._body(function, position, stop, depth, is_loop=False)
        if depth < _MAX_DEPTH and word in _CONTROL:
            position += 1 + (self._text(position + 1) == "constexpr")
            position = position if word == "do" else self._skip(position)
            position = self._body(function, position, stop, depth, word in _LOOPS)
            if word == "if" and self._text(position) == "else":
                return self._body(function, position + 1, stop, depth, is_loop=False)
            if word != "do":
                return position
        while position < stop and self._texts[position] != ";":
            position = self._skip(position)
        return position + 1

    def _body(self, function: Function, start: int, stop: int, depth: int, is_loop: bool) -> int:
        if start >= stop:
            return stop
        if self._texts[start] == "{":
            self._bodies.add(start)
            self._sequence(function, start + 1, self._skip(start) - 1, depth + 1, is_loop)
            return self._skip(start)
        end = min(self._statement(function, start, stop, depth + 1), stop)
        if is_loop:
            self._add(function, start, end, depth + 1, ends_a_loop=True, needs_braces=True)
        return end

    def _add(
        self,
        function: Function,
        start: int,
        stop: int,
        depth: int,
        ends_a_loop: bool,
        needs_braces: bool,
    ) -> None:
        first, last = self._lines[start], self._lines[stop - 1]
        if self._lines[start - 1] == first or self._lines[stop] == last:
            return
        words = self._texts[start:stop]
        may_call = any(
            following == "(" and (word.isidentifier() or word == ">") and word not in _CONTROL
            for word, following in itertools.pairwise(words)
        )
        may_jump = not _JUMPS.isdisjoint(words)
        lines = range(first, last + 1)
        function.statements.append(
            Statement(lines, depth, ends_a_loop, needs_braces, may_jump, may_call)
        )

    def _skip(self, position: int) -> int:
        """Past a token, or past the brackets that it opens."""
        return self._closer_of.get(position, position) + 1

    def _text(self, position: int) -> str:
        return self._texts[position] if position < len(self._texts) else ""
