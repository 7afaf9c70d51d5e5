"""Works out which elements of NumPy arrays an instruction of Python is about to read or write.

An array cannot tell who reads it. But each instruction has its place in the source, so its operands
can be looked up there. Only names, attributes, subscripts and views are followed, which runs none
of the user's code. What is not known to touch elements, such as `len(a)`, counts as no use.
"""

import ast
import builtins
import dis
import functools
import inspect
import linecache
import operator
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

# By the kind of node, how the names of the instructions that carry it out begin.
_INSTRUCTIONS = {
    ast.Call: ("CALL",),
    ast.Subscript: ("BINARY_", "STORE_S"),
    ast.BinOp: ("BINARY_OP",),
    ast.AugAssign: ("BINARY_OP",),
    ast.Compare: ("COMPARE_OP", "CONTAINS_OP"),
    ast.UnaryOp: ("UNARY_",),
    ast.Name: ("LOAD_",),
    ast.Attribute: ("LOAD_ATTR",),
}
_OPERATORS = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod,
    ast.FloorDiv: operator.floordiv, ast.BitAnd: operator.and_, ast.BitXor: operator.xor,
}  # fmt: skip
_PRINTING = {"print", "str", "repr", "format", "bytes", "float", "int", "bool", "abs"}
_ITERATING = {"sum", "min", "max", "any", "all", "sorted", "list", "tuple", "zip", "enumerate"}
_LIBRARIES = {"numpy", "scipy", "matplotlib", "sklearn"}
_VIEW_METHODS = {"reshape", "ravel", "view", "transpose", "squeeze", "swapaxes"}
_WITHOUT_ACCESS = _VIEW_METHODS | {
    "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "require", "frombuffer",
    "empty_like", "zeros_like", "ones_like", "full_like", "shape", "size", "ndim", "result_type",
    "split", "array_split", "hsplit", "vsplit", "moveaxis", "expand_dims", "broadcast_to", "flip",
    "atleast_1d", "atleast_2d", "shares_memory", "may_share_memory", "isscalar", "iscomplexobj",
    "setflags", "as_strided", "ndarray",
}  # fmt: skip
_WRITING = {"fill", "put", "copyto", "putmask", "place", "fill_diagonal", "shuffle"}


Nodes = list[tuple[ast.AST, ast.AST]]  # each with its parent


class Use(NamedTuple):
    array: np.ndarray
    verb: str  # read or write
    operand: ast.expr


class _Unknown(Exception):
    """The value of an expression cannot be had without running it."""


def uses_of(nodes: Nodes, frame: FrameType) -> Iterator[Use]:
    """Those of the frame's next instruction, which carries out the nodes."""
    for node, parent in nodes:
        for operand, verb in [*_operands(node, parent, frame), *_as_operand(node, parent)]:
            value = _value_or_none(operand, frame)
            for array in value if type(value) in (list, tuple) and verb == "read all" else [value]:
                if isinstance(array, np.ndarray) and _touches_elements(array, verb):
                    yield Use(array, "write" if verb == "write" else "read", operand)


def _touches_elements(array: np.ndarray, verb: str) -> bool:
    """Indexing and iterating give views, until they arrive at single elements."""
    return {"index": array.ndim == 0, "iterate": array.ndim == 1}.get(verb, True)


@functools.lru_cache(maxsize=256)
def _nodes_by_end(text: str) -> dict[object, list[tuple[Any, ast.AST]]]:
    """Each node with its parent. The start of a call's instruction is not always its node's."""
    found: dict[object, list[tuple[Any, ast.AST]]] = defaultdict(list)
    try:
        tree = ast.parse(text)
    except SyntaxError:  # a notebook's cell with magics
        return {}
    for parent in ast.walk(tree):
        for node in ast.iter_child_nodes(parent):
            is_idle = isinstance(node, ast.Name | ast.Attribute) and not _as_operand(node, parent)
            if (
                isinstance(node, ast.expr | ast.stmt)
                and type(node) in _INSTRUCTIONS
                and not is_idle
            ):
                found[node.end_lineno, node.end_col_offset].append((node, parent))
    return dict(found)


@functools.lru_cache(maxsize=1024)
def nodes_by_offset(code: CodeType, file: str) -> dict[int, Nodes]:
    """For each instruction that may use an array. Equal code may come from several files."""
    nodes = _nodes_by_end("".join(linecache.getlines(file)))
    found = defaultdict(list)
    for instruction in dis.get_instructions(code):
        place = instruction.positions or dis.Positions()
        for node, parent in nodes.get((place.end_lineno, place.end_col_offset), ()):
            starts_there = (node.lineno, node.col_offset) == (place.lineno, place.col_offset)
            is_its_kind = instruction.opname.startswith(_INSTRUCTIONS[type(node)])
            if is_its_kind and (starts_there or isinstance(node, ast.Call)):
                found[instruction.offset].append((node, parent))
    return dict(found)


def _operands(node: ast.AST, parent: ast.AST, frame: FrameType) -> list[tuple[ast.expr, str]]:
    match node:
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right, *_]):
            return [(left, "read"), (right, "read")]
        case ast.UnaryOp(_, operand):
            return [(operand, "read")]
        case ast.AugAssign(target, _, value):
            return [(target, "write"), (value, "read")]
        case ast.Subscript(array, index, context):
            if not isinstance(_value_or_none(array, frame), np.ndarray):
                return []
            uses = [(node, "write" if isinstance(context, ast.Store) else "index"), (index, "read")]
            if isinstance(context, ast.Store) and isinstance(parent, ast.Assign):
                uses.append((parent.value, "read all"))
            return uses
        case ast.Call():
            return _arguments(node, frame)
    return []


def _as_operand(node: ast.AST, parent: ast.AST) -> list[tuple[Any, str]]:
    """Uses that have no instruction of their own in the source."""
    match parent:
        case ast.FormattedValue(value) if value is node:
            return [(node, "read")]
        case ast.For(iter=values) | ast.comprehension(iter=values) | ast.Starred(values):
            return [(node, "iterate")] * (values is node)
    return []


def _arguments(call: ast.Call, frame: FrameType) -> list[tuple[ast.expr, str]]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    owner = _value_or_none(call.func.value, frame) if isinstance(call.func, ast.Attribute) else None
    function, arguments = _value_or_none(call.func, frame), call.args
    if isinstance(owner, np.ndarray) and isinstance(call.func, ast.Attribute):
        arguments = [call.func.value, *arguments]
    elif type(owner) is str or function is vars(builtins).get(name, call):
        verb = "read all" if name in _PRINTING else "iterate" if name in _ITERATING else ""
        return [(each, verb) for each in arguments if verb]
    elif not (isinstance(function, np.ufunc) or _library_of(function) in _LIBRARIES):
        return []
    if name in _WITHOUT_ACCESS:
        return []
    writes_first = name in _WRITING or (name == "sort" and isinstance(owner, np.ndarray))
    uses = [(x, "write" if writes_first and not n else "read all") for n, x in enumerate(arguments)]
    return uses + [(x.value, "write" if x.arg == "out" else "read") for x in call.keywords]


def _library_of(function: object) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0] if callable(function) else ""


def _value_or_none(node: ast.expr, frame: FrameType) -> Any:
    try:
        return _value(node, frame)
    except (_Unknown, LookupError, AttributeError, TypeError, ValueError, ArithmeticError):
        return None  # if the program is wrong here, it finds that out itself


def _value(node: ast.expr | None, frame: FrameType) -> Any:
    match node:
        case ast.Name(id=name):
            for scope in frame.f_locals, frame.f_globals, frame.f_builtins:
                if name in scope:
                    return scope[name]
        case ast.Constant(value=constant):
            return constant
        case ast.Subscript(value=container, slice=index):
            return _item(_value(container, frame), _value(index, frame))
        case ast.BinOp(left=left, op=kind, right=right):
            operands = _integer(_value(left, frame)), _integer(_value(right, frame))
            return _OPERATORS[type(kind)](*operands)
        case ast.Attribute(value=owner, attr=name):
            return _attribute(_value(owner, frame), name)
        case None:
            return None
        case ast.Tuple(items) | ast.List(items):
            return tuple(_value(each, frame) for each in items)
        case ast.Slice(start, stop, step):
            return slice(_value(start, frame), _value(stop, frame), _value(step, frame))
        case ast.UnaryOp(ast.USub(), operand):
            return -_integer(_value(operand, frame))
        case ast.Call(ast.Name("len"), [argument]):
            sized = _value(argument, frame)
            if isinstance(sized, np.ndarray) or type(sized) in (list, tuple):
                return len(sized)
        case ast.Call(ast.Attribute(owner, name), arguments, []) if name in _VIEW_METHODS:
            if type(array := _value(owner, frame)) is np.ndarray:
                return getattr(array, name)(*(_value(each, frame) for each in arguments))
    raise _Unknown


def _integer(value: object) -> int:
    if not isinstance(value, int | np.integer):
        raise _Unknown
    return int(value)


def _attribute(owner: object, name: str) -> Any:
    if type(owner) is np.ndarray:
        return getattr(owner, name)
    found = inspect.getattr_static(owner, name)  # which runs no property
    return found.__get__(owner) if inspect.ismemberdescriptor(found) else found


def _item(container: Any, index: Any) -> Any:
    """An element of an array is given as a view without axes, so that it has an address."""
    if type(container) in (list, tuple, dict):
        return container[index]
    parts = index if type(index) is tuple else (index,)
    is_basic = all(x is ... or isinstance(x, int | np.integer | slice | None) for x in parts)
    if type(container) is not np.ndarray or not (is_basic or type(index) is str):
        raise _Unknown
    if type(index) is str or any(each is ... for each in parts):
        return container[index]
    return container[*parts, ...]
