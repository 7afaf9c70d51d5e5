"""Rewrites `__shared__` variables so that clang takes those whose type has a constructor.

NVIDIA's compilers accept `__shared__ Vec3 s[64];` in a function, and never run the constructor.
Clang refuses it. So the variable goes inside a union, which constructs nothing, and a reference
gives it back its name:

    struct layout { Vec3 s[64]; };
    __shared__ gpulab::Unconstructed<decltype(layout::s), alignof(layout)> storage;
    static constexpr auto& s = storage.value;
"""

import itertools
from collections.abc import Iterator

from gpulab.backends.compiler.declarations import (
    ATTRIBUTES,
    BadBrackets,
    Declaration,
    Group,
    Item,
    nest,
    split,
)
from gpulab.backends.compiler.tokens import blank, tokenize

STORAGE_PREFIX = "gpulab_unconstructed_"
_STORAGE_WORDS = {"__shared__", "__device__", "static"}  # which a struct's member cannot have


def rewrite(code: str) -> str:
    """Lines stay where they were."""
    try:
        items = nest(tokenize(code))
    except BadBrackets:
        return code
    statements = [each for body in _bodies(items) for each in _statements(body.items)]
    for statement in sorted(filter(_can_rewrite, statements), key=lambda s: s.span, reverse=True):
        start, end = statement.span
        code = code[:start] + _in_a_union(statement, code) + code[end:]
    return code


def _bodies(items: list[Item]) -> Iterator[Group]:
    """Those of functions and structs. Outside them, NVIDIA's compilers refuse it too."""
    for declaration in split(items, statement_macros=()):
        if declaration.is_scope and declaration.body:
            yield from _bodies(declaration.body.items)
        else:
            yield from (item for item in declaration.items if isinstance(item, Group))


def _statements(items: list[Item]) -> Iterator[Declaration]:
    """Each that mentions `__shared__`, however deep in brackets."""
    start, is_shared = 0, False
    for index, item in enumerate(items):
        is_shared |= item.text == "__shared__"
        if isinstance(item, Group):
            yield from _statements(item.items)
        if is_shared and item.text == ";":
            yield Declaration(items[start : index + 1])
        if item.text == ";" or (item.text in ("{", ":") and not is_shared):
            start, is_shared = index + 1, False


def _can_rewrite(statement: Declaration) -> bool:
    """Dynamic shared memory needs no help, and an initial value must stay an error."""
    texts = [item.text for item in _without_attributes(statement)]
    has_value = "(" in texts or texts[-1] != ";" or texts[-2] == "{"
    return not has_value and "extern" not in texts


def _without_attributes(statement: Declaration) -> list[Item]:
    head = statement.head
    return [
        item
        for before, item in zip(head[:1] + head, head, strict=False)
        if not {before.text, item.text} & ATTRIBUTES
    ]


def _in_a_union(statement: Declaration, code: str) -> str:
    start, end = statement.span
    members = list(code[start:end])
    for item in statement.items:
        if item.text in _STORAGE_WORDS:
            members[item.start - start : item.end - start] = blank(item.text)
    layout = f"gpulab_layout_{start}"
    pieces = [f"struct {layout} {{ {''.join(members)} }};"]
    for item, following in itertools.pairwise(_without_attributes(statement)):
        if item.kind == "name" and following.text in ("[", ",", ";"):
            name, storage = item.text, STORAGE_PREFIX + item.text
            union = f"gpulab::Unconstructed<decltype({layout}::{name}), alignof({layout})>"
            pieces.append(f"__shared__ {union} {storage};")
            pieces.append(f"static constexpr auto& {name} = {storage}.value;")
    return " ".join(pieces)
