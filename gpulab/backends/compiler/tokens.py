"""Just enough of a C++ lexer to find directives and the ends of declarations."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# What is never closed runs to the end of its line or file, so that it is scanned only once.
_COMMENT = r"//(?:\\\n|[^\n])*+ | /\*.*?(?:\*/|\Z)"
_STRING = r'"(?:\\.|[^"\\\n])*+"?'
_DIRECTIVE = rf"\#(?:\\\n | {_COMMENT} | {_STRING} | [^\n])*+"
_LITERAL = rf"""
      (?:u8|[uUL])?R"(?P<fence>\w{{0,16}})\(.*?(?:\)(?P=fence)"|\Z) | {_STRING}
    | '(?:\\.|[^'\\\n]){{0,16}}' | \d(?:[\w.]|'\w)*+
"""
_TOKEN = re.compile(
    rf"""
      (?P<comment>   {_COMMENT} )
    | (?P<directive> {_DIRECTIVE} )
    | (?P<literal>   {_LITERAL} )
    | (?P<name>      [^\W\d]\w* )
    | (?P<sign>      :: | == | \S )
    """,
    re.VERBOSE | re.DOTALL,
)
_STRING_OR_COMMENT = re.compile(rf"({_STRING}) | {_COMMENT}", re.VERBOSE | re.DOTALL)


class Token(NamedTuple):
    kind: str  # directive, literal, name or sign
    text: str
    start: int
    end: int

    @property
    def is_unroll_pragma(self) -> bool:
        return self.kind == "directive" and bool(re.match(r"#\s*pragma\s+unroll", self.text))


def tokenize(text: str) -> list[Token]:
    """The tokens of `text`, without comments. A whole directive is one token."""
    return [
        Token(str(match.lastgroup), match.group(), *match.span())
        for match in _TOKEN.finditer(text)
        if match.lastgroup != "comment"
    ]


def directives(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "directive":
            yield Token("directive", match.group(), *match.span())


def plain(directive: str) -> str:
    """A directive on one line, without its comments."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or " ", directive.replace("\\\n", ""))


def blank(text: str) -> str:
    """Spaces in place of `text`, so that what follows keeps its line and column."""
    return re.sub(r"[^\n]", " ", text)
