"""Just enough of a C++ lexer to find directives and the ends of declarations."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<comment>   //(?:\\\n|[^\n])* | /\*.*?\*/ )
    | (?P<directive> \#(?:\\\n | /\*.*?\*/ | //[^\n]* | "(?:\\.|[^"\\\n])*" | [^\n])* )
    | (?P<literal>   R"(?P<fence>\w*)\(.*?\)(?P=fence)" | "(?:\\.|[^"\\\n])*"
                   | '(?:\\.|[^'\\\n])*' | \d(?:[\w.]|'\w)* )
    | (?P<name>      [^\W\d]\w* )
    | (?P<sign>      :: | == | \S )
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str  # directive, literal, name or sign
    text: str
    start: int
    end: int

    @property
    def is_unroll_pragma(self) -> bool:
        return bool(re.match(r"#\s*pragma\s+unroll", self.text))


def tokenize(text: str) -> list[Token]:
    """The tokens of `text`, without comments. A whole directive is one token."""
    return [
        Token(str(match.lastgroup), match.group(), *match.span())
        for match in _TOKEN.finditer(text)
        if match.lastgroup != "comment"
    ]


def blank(text: str) -> str:
    """Spaces in place of `text`, so that what follows keeps its line and column."""
    return re.sub(r"[^\n]", " ", text)
