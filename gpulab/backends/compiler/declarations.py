"""Cuts a file into its declarations, without understanding what is inside them."""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from gpulab.backends.compiler.tokens import Token

MAX_NESTING = 256  # what the C++ standard recommends that a compiler allow
_CLOSER = {"(": ")", "[": "]", "{": "}"}
# Parentheses after these words are not a parameter list.
ATTRIBUTES = {
    "__align__", "__attribute__", "__cluster_dims__", "__declspec", "__launch_bounds__",
    "alignas", "decltype", "sizeof", "static_assert",
}  # fmt: skip
_KEYWORDS = {
    "bool",
    "char",
    "double",
    "float",
    "int",
    "long",
    "short",
    "struct",
    "unsigned",
    "void",
}


class BadBrackets(Exception):
    """Something is wrong with the bracket at `position`."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


class TooDeep(BadBrackets):
    pass


@dataclass
class Group:
    """A pair of brackets and what is between them."""

    text: str  # the opening bracket
    items: list["Item"]
    start: int
    end: int = 0
    kind: str = "group"


Item = Token | Group


def nest(tokens: list[Token]) -> list[Item]:
    """Folds everything between a pair of brackets into a group, and leaves out directives."""
    stack = [Group("", [], 0)]
    for token in _code_that_counts(tokens):
        if token.text in _CLOSER:
            stack.append(Group(token.text, [], token.start))
            if len(stack) > MAX_NESTING + 1:
                raise TooDeep(f"brackets are nested more than {MAX_NESTING} deep", token.start)
        elif token.text in _CLOSER.values():
            group = stack[-1]
            if _CLOSER.get(group.text) != token.text:
                if any(_CLOSER.get(each.text) == token.text for each in stack):
                    break
                raise BadBrackets(f"this '{token.text}' closes nothing", token.start)
            stack.pop().end = token.end
            stack[-1].items.append(group)
        else:
            stack[-1].items.append(token)
    if len(stack) > 1:
        raise BadBrackets(f"this '{stack[-1].text}' is never closed", stack[-1].start)
    return stack[0].items


def _code_that_counts(tokens: list[Token]) -> Iterator[Token]:
    """Not what `#if 0` hides, nor an #else that opens the same brace as the branch before it."""
    depth = 0
    # For each open #if: the depth there, and whether its present branch is skipped.
    branches = [(0, False)]
    for token in tokens:
        is_skipped = branches[-1][1]
        if token.kind != "directive":
            if not is_skipped:
                depth += (token.text in _CLOSER) - (token.text in _CLOSER.values())
                yield token
        elif re.match(r"#\s*if", token.text):
            is_false = re.fullmatch(r"#\s*if\s+0\s*(/[/*].*)?", token.text)
            branches.append((depth, is_skipped or bool(is_false)))
        elif len(branches) > 1 and re.match(r"#\s*el", token.text):
            branches[-1] = (branches[-1][0], branches[-2][1] or depth != branches[-1][0])
        elif len(branches) > 1 and re.match(r"#\s*endif", token.text):
            branches.pop()


def tokens_in(items: list[Item]) -> list[Token]:
    """All tokens, in order. Of a pair of brackets, only the first is among them."""
    tokens: list[Token] = []
    waiting = items[::-1]
    while waiting:
        item = waiting.pop()
        if isinstance(item, Group):
            waiting += item.items[::-1]
            item = Token("sign", item.text, item.start, item.start + 1)
        tokens.append(item)
    return tokens


def names_in(items: list[Item]) -> Iterator[str]:
    return (token.text for token in tokens_in(items) if token.kind == "name")


@dataclass(eq=False)
class Declaration:
    items: list[Item]
    is_complete: bool = True  # not if a semicolon is missing, or a macro hides how it ends
    namespaces: tuple[str, ...] = ()  # those around it

    @property
    def span(self) -> tuple[int, int]:
        return self.items[0].start, self.items[-1].end

    @cached_property
    def head(self) -> list[Item]:
        """What comes before the initialiser, without `template <...>` and other `<...>`."""
        head: list[Item] = []
        depth = 0
        for index, item in enumerate(self.items):
            if item.text == "operator" and not depth:
                return head + self.items[index:]  # in an operator's name, < and = are letters
            if item.text == "<":
                depth += 1
            elif item.text == ">" and depth:
                depth -= 1
            elif item.text == "=" and not depth:
                break
            elif not depth:
                head.append(item)
        return head

    @cached_property
    def words(self) -> list[str]:
        return [item.text for item in self.head if item.kind == "name"]

    @cached_property
    def mentions(self) -> set[str]:
        return set(names_in(self.items))

    @cached_property
    def spelled(self) -> str:
        """Its tokens with a space between each two, and 0 for each literal."""
        return " ".join("0" if t.kind == "literal" else t.text for t in tokens_in(self.items))

    @cached_property
    def function_name(self) -> str | None:
        if "operator" in self.words:
            return "operator"
        for before, item in itertools.pairwise(self.head):
            if item.text == "{":
                break
            if isinstance(item, Group) and item.text == "(" and before.text not in ATTRIBUTES:
                is_pointer = [inner.text for inner in item.items[:1]] == ["*"]
                return None if is_pointer else before.text
        return None

    @property
    def qualified_name(self) -> str:
        """That of a function, with its namespaces."""
        head = " ".join(item.text for item in self.head)
        written = re.search(rf"(\w+ :: )*\b{self.function_name}(?= \()", head)
        return "::".join([*self.namespaces, written[0].replace(" ", "") if written else ""])

    @cached_property
    def declared_names(self) -> set[str]:
        """The names that it introduces: each is followed by the end of a declarator."""
        if self.function_name and not {"typedef", "const"} & set(self.words[:1]):
            return {self.function_name}
        ends = {",", ";", "[", "(", "{", ":", "final"}
        texts = [item.text for item in self.head if item.text not in ATTRIBUTES] + [";"]
        names = {name for name, following in itertools.pairwise(texts) if following in ends}
        is_template = "template" in self.words
        for before, item in itertools.pairwise(self.items):
            if before.text == "," and not is_template:
                names.add(item.text)  # const int a = 1, b = 2;
            if isinstance(item, Group) and [each.text for each in item.items[:1]] == ["*"]:
                names.update(names_in(item.items))  # typedef float (*Operation)(float);
        return {name for name in names if name.isidentifier()} - _KEYWORDS

    @property
    def holds_literals(self) -> bool:
        """Whether its parentheses hold values, not parameters."""
        groups = (item for item in self.head if isinstance(item, Group))
        return any(each.kind == "literal" for group in groups for each in group.items)

    @property
    def body(self) -> Group | None:
        groups = (item for item in self.head if isinstance(item, Group) and item.text == "{")
        return next(groups, None)

    @property
    def is_scope(self) -> bool:
        """Whether this is `namespace name {...}` or `extern "C" {...}`."""
        opens_linkage = [item.text for item in self.items[:3]] == ["extern", '"C"', "{"]
        return self.body is not None and (opens_linkage or "namespace" in self.words)


def _has_a_body(items: list[Item]) -> bool:
    declaration = Declaration(items)
    return declaration.function_name is not None or declaration.is_scope


def split(items: list[Item], statement_macros: Collection[str]) -> Iterator[Declaration]:
    """The declarations in `items`. A use of one of `statement_macros` needs no semicolon."""
    start = 0
    for index, item in enumerate(items):
        following = items[index + 1].text if index + 1 < len(items) else ""
        first = items[start].text
        if item.text == "{":
            # In a constructor, the braces of `: a{1}, b{2} {}` are followed by more.
            ends = following not in (",", "{") and _has_a_body(items[start : index + 1])
        elif item.text == ":":
            ends = first in ("public", "protected", "private")
        else:
            ends = item.text == ";" or (first in statement_macros and following != "(")
        if ends:
            yield Declaration(items[start : index + 1])
            start = index + 1
    if items[start:]:
        yield Declaration(items[start:], is_complete=False)
