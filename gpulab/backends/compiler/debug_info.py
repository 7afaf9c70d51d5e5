"""Reads names and types from the debug information in clang's LLVM IR.

Unlike the syntax tree, it has the size and offset of every struct member.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpulab.backends.compiler.clang import INSTANCE_SYMBOL
from gpulab.backends.compiler.types import (
    FUNCTION,
    CType,
    Field,
    Scalar,
    Struct,
    array_of,
    pointer_to,
)
from gpulab.backends.compiler.unconstructed import STORAGE_PREFIX

_KINDS = {"boolean": "b", "float": "f", "signed": "i", "signed_char": "i"}  # the rest is unsigned
_TRANSPARENT = {"typedef", "const_type", "volatile_type", "restrict_type", "enumeration_type"}
_IR_SIZES = {"i16": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
_VOID = CType("void", 0)

Node = dict[str, str]


@dataclass(frozen=True)
class Variable:
    name: str
    type: CType


@dataclass(frozen=True)
class Prototype:
    name: str
    parameters: tuple[Variable, ...]


class DebugInfo:
    def __init__(self, ir: str) -> None:
        self._ir = ir
        self._texts = dict(re.findall(r"^(!\d+) = (?:distinct )?!(?!DILocation)(.*)$", ir, re.M))

    def kernels(self) -> dict[str, Prototype]:
        """Each kernel, by its symbol."""
        definitions = re.findall(
            r"^define [^\n]*ptx_kernel void @([\w$]+)\([^\n]* !dbg (!\d+) \{$(.*?)^\}",
            self._ir,
            re.M | re.S,
        )
        return {symbol: self._prototype(node, body) for symbol, node, body in definitions}

    def variables(self) -> dict[str, Variable]:
        """Each variable in global, shared or constant memory, by its symbol."""
        found = {}
        for symbol, reference in re.findall(r"^@([\w$]+) = .* !dbg (!\d+)$", self._ir, re.M):
            found[symbol] = self.variable(self._node(reference)["var"])
        # Dynamic shared memory has no debug information, but the IR tells its name and element.
        for symbol, element in re.findall(r"^@([\w$]+) = external .* \[0 x (.*)\]", self._ir, re.M):
            name = element.rpartition(".")[2]
            struct = re.search(
                rf'^(!\d+) = .*_type, name: "{re.escape(name)}".* size:', self._ir, re.M
            )
            type_ = self._type(struct[1]) if struct else CType(name, _IR_SIZES.get(name, 1))
            found[symbol] = Variable(symbol, array_of(type_, 0))
        return found

    def settable_variables(self) -> dict[str, Variable]:
        """The `__constant__` and `__device__` variables that the host may read and write."""
        found = {}
        pattern = r"^@([\w$]+) = [\w ]*addrspace\([14]\) .* !dbg (!\d+)$"
        for symbol, reference in re.findall(pattern, self._ir, re.M):
            variable = self._node(reference)["var"]
            is_in_a_function = symbol.startswith("_ZZ")
            is_const = self._is_const(self._node(variable)["type"])
            if not (is_in_a_function or is_const or symbol == INSTANCE_SYMBOL):
                found[symbol] = self.variable(variable)
        return found

    def variable(self, reference: str) -> Variable:
        node = self._node(reference)
        name, type_ = self._qualified_name(node), node["type"]
        if name.startswith(STORAGE_PREFIX):  # what the user declared is this union's one member
            (member,) = self._members(self._node(type_))
            name, type_ = name.removeprefix(STORAGE_PREFIX), member["baseType"]
        return Variable(name, self._type(type_))

    def alignment_of_access(self, tag: str) -> int:
        """The `alignas` of the struct that a type-based alias tag names, or else 1."""
        accessed = self._texts[self._list(tag)[1]]
        name = re.search(r'!"(_ZTS\w+)"', accessed)
        declared = name and re.search(rf'align: (\d+),[^\n]*identifier: "{name[1]}"', self._ir)
        return int(declared[1]) // 8 if declared else 1

    def _prototype(self, reference: str, body: str) -> Prototype:
        function = self._node(reference)
        declared = map(self._node, re.findall(r"#dbg_declare\([^!]*(!\d+)", body))
        names = {
            int(node["arg"]): node.get("name")
            for node in declared
            if "arg" in node and node["scope"] == reference
        }
        types = self._list(self._node(function["type"])["types"])[1:]  # the first is the result
        parameters = (
            Variable(names.get(position) or f"#{position}", self._type(type_))
            for position, type_ in enumerate(types, start=1)
        )
        return Prototype(self._qualified_name(function), tuple(parameters))

    def _node(self, reference: str) -> Node:
        text = self._texts.get(reference, "")
        pairs = re.findall(r'(\w+): ("[^"]*"|[^,()]*)', text)
        node = {key: value.strip('"').removeprefix("DW_TAG_") for key, value in pairs}
        return node | {"class": text.partition("(")[0]}

    def _list(self, reference: str | None) -> list[str]:
        return re.findall(r"!\d+|null", self._texts.get(reference or "", ""))

    def _qualified_name(self, node: Node) -> str:
        scope = self._node(node.get("scope", ""))
        outer = self._qualified_name(scope) if scope["class"] == "DINamespace" else ""
        return "::".join(filter(None, [outer, node.get("name")]))

    def _type(self, reference: str, within: tuple[str, ...] = ()) -> CType:
        node = self._node(reference)
        tag, name, size = node.get("tag"), node.get("name", ""), int(node.get("size", 0)) // 8
        base = node.get("baseType", "null")
        if reference == "null":
            return _VOID
        if node["class"] == "DISubroutineType":
            return FUNCTION
        if reference in within:  # a struct that points to its own kind
            return CType(name, size)
        if node["class"] == "DIBasicType":
            kind = _KINDS.get(node.get("encoding", "").removeprefix("DW_ATE_"), "u")
            return Scalar(name, size, kind) if 0 < size <= 8 else CType(name, size)
        if name == "__half":
            return Scalar(name, 2, "f")
        if tag in _TRANSPARENT:
            inner = self._type(base, within)
            return inner if inner.name else replace(inner, name=name)  # typedef struct {...} name
        if tag in ("pointer_type", "reference_type"):
            return pointer_to(self._type(base, within), self._is_const(base))
        if tag == "array_type":
            result = self._type(base, within)
            for dimension in reversed(self._list(node["elements"])):
                result = array_of(result, max(0, int(self._node(dimension).get("count", 0))))
            return result
        members = list(self._members(node))
        if members and self._qualified_name(node).startswith("std::array<"):
            return self._type(members[0]["baseType"], within)  # to users it is just its elements
        is_plain = all("BitField" not in member.get("flags", "") for member in members)
        if tag in ("structure_type", "class_type") and size and is_plain:
            return Struct(name, size, tuple(self._fields(members, (*within, reference))))
        return CType(name or "union", size)

    def _members(self, node: Node) -> Iterator[Node]:
        for member in map(self._node, self._list(node.get("elements"))):
            is_static = "StaticMember" in member.get("flags", "")
            if member.get("tag") in ("member", "inheritance") and not is_static:
                yield member

    def _fields(self, members: list[Node], within: tuple[str, ...]) -> Iterator[Field]:
        for member in members:
            type_, offset = (
                self._type(member["baseType"], within),
                int(member.get("offset", 0)) // 8,
            )
            if member["tag"] == "inheritance" and isinstance(type_, Struct):
                yield from (Field(f.name, f.type, offset + f.offset) for f in type_.fields)
            else:
                yield Field(member.get("name", f"at{offset}"), type_, offset)

    def _is_const(self, reference: str) -> bool:
        node = self._node(reference)
        if node.get("tag") == "const_type":
            return True
        looks_through = node.get("tag") in _TRANSPARENT | {"array_type"}
        return looks_through and self._is_const(node.get("baseType", "null"))
