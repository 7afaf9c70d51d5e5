"""Cuts a file into its declarations, without understanding what is inside them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from gpulab.backends.compiler.tokens import Token

_CLOSER = {"(": ")", "[": "]", "{": "}"}
# Parentheses after these words are not a parameter list.
_ATTRIBUTES = {
    "__align__", "__attribute__", "__cluster_dims__", "__declspec", "__launch_bounds__",
    "alignas", "decltype", "sizeof", "static_assert",
}  # fmt: skip


class Unbalanced(Exception):
    """The brackets do not pair up. The compiler will say where."""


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
    """Folds everything between a pair of brackets into a group."""
    stack = [Group("", [], 0)]
    for token in tokens:
        if token.text in _CLOSER:
            stack.append(Group(token.text, [], token.start))
        elif token.text in _CLOSER.values():
            group = stack.pop()
            if _CLOSER.get(group.text) != token.text:
                raise Unbalanced
            group.end = token.end
            stack[-1].items.append(group)
        else:
            stack[-1].items.append(token)
    if len(stack) > 1:
        raise Unbalanced
    return stack[0].items


def names_in(items: list[Item]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Group):
            yield from names_in(item.items)
        elif item.kind == "name":
            yield item.text


@dataclass
class Declaration:
    items: list[Item]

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
        for before, item in zip(self.head, self.head[1:], strict=False):
            if item.text == "{":
                break
            if isinstance(item, Group) and item.text == "(" and before.text not in _ATTRIBUTES:
                is_pointer = [inner.text for inner in item.items[:1]] == ["*"]
                return None if is_pointer else before.text
        return None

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
