"""Cuts a file into its declarations, without understanding what is inside them."""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from gpulab.backends.compiler.tokens import Token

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


class Unbalanced(Exception):
    """The bracket at `position` has no partner."""

    def __init__(self, message: str, position: int) -> None:
        super().__init__(message)
        self.position = position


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
        elif token.text in _CLOSER.values():
            group = stack[-1]
            if _CLOSER.get(group.text) != token.text:
                if any(_CLOSER.get(each.text) == token.text for each in stack):
                    break
                raise Unbalanced(f"this '{token.text}' closes nothing", token.start)
            stack.pop().end = token.end
            stack[-1].items.append(group)
        else:
            stack[-1].items.append(token)
    if len(stack) > 1:
        raise Unbalanced(f"this '{stack[-1].text}' is never closed", stack[-1].start)
    return stack[0].items


def _code_that_counts(tokens: list[Token]) -> Iterator[Token]:
    """Not what `#if 0` hides, nor an #else that opens the same brace as the branch before it."""
    depth = 0
    branches: list[tuple[int, bool]] = []  # the depth at each open #if, and whether to skip now
    for token in tokens:
        if token.kind != "directive":
            if not any(is_skipped for _, is_skipped in branches):
                depth += (token.text in _CLOSER) - (token.text in _CLOSER.values())
                yield token
        elif re.match(r"#\s*if", token.text):
            branches.append((depth, bool(re.fullmatch(r"#\s*if\s+0\s*(/[/*].*)?", token.text))))
        elif branches and re.match(r"#\s*el", token.text):
            branches[-1] = (branches[-1][0], depth != branches[-1][0])
        elif branches and re.match(r"#\s*endif", token.text):
            branches.pop()


def names_in(items: list[Item]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Group):
            yield from names_in(item.items)
        elif item.kind == "name":
            yield item.text


@dataclass(eq=False)
class Declaration:
    items: list[Item]
    is_complete: bool = True  # not if a semicolon is missing, or a macro hides how it ends

    @property
    def span(self) -> tuple[int, int]:
        return self.items[0].start, self.items[-1].end

    @cached_property
    def head(self) -> list[Item]:
        """What comes before the initialiser, without `template <...>` and other `<...>`."""
        head: list[Item] = []
        depth = 0
        for item in self.items:
            if any(earlier.text == "operator" for earlier in head):
                head.append(item)  # in an operator's name, < and = are letters
            elif item.text == "<":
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

    @cached_property
    def declared_names(self) -> set[str]:
        """The names that it introduces: each is followed by the end of a declarator."""
        if self.function_name and not {"typedef", "const"} & set(self.words[:1]):
            return {self.function_name}
        ends = {",", ";", "[", "(", "{", ":", "final"}
        texts = [item.text for item in self.head if item.text not in ATTRIBUTES] + [";"]
        names = {name for name, following in itertools.pairwise(texts) if following in ends}
        for before, item in itertools.pairwise(self.items):
            if before.text == "," and not any(each.text == "template" for each in self.head):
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


def split(items: list[Item], whole_macros: Collection[str]) -> Iterator[Declaration]:
    """The declarations in `items`. A use of one of `whole_macros` needs no semicolon."""
    start = 0
    for index, item in enumerate(items):
        following = items[index + 1].text if index + 1 < len(items) else ""
        declaration = Declaration(items[start : index + 1])
        first = items[start].text
        if item.text == "{":
            # In a constructor, the braces of `: a{1}, b{2} {}` are followed by more.
            is_function = declaration.function_name is not None and following not in (",", "{")
            ends = is_function or declaration.is_scope
        elif item.text == ":":
            ends = first in ("public", "protected", "private")
        else:
            ends = item.text == ";" or (first in whole_macros and following != "(")
        if ends:
            yield declaration
            start = index + 1
    if items[start:]:
        yield Declaration(items[start:], is_complete=False)
