"""The meaning of each instruction that only computes: a NumPy function and its operands' types."""

import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gpulab.backends.compiler.ptx import Instruction
from gpulab.backends.emulator import integers, maths, rounding
from gpulab.backends.emulator.unsupported import UnknownInstruction

Function = Callable[..., np.ndarray]

DTYPES = {
    "pred": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"u{size}") for kind in "bu" for size in (1, 2, 4, 8)},
    **{f"s{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
}
BOOL, U32 = DTYPES["pred"], DTYPES["u32"]

# These ask for less exactness than they get here, or name an address space, which is all one here.
_IGNORED = {"ftz", "approx", "full", "rn", "to", "global", "shared", "local", "const", "param"}

# The operands have the instruction's type, and so has the result.
_PLAIN: dict[str, Function] = {
    "mov": lambda x: x, "cvta": lambda x: x, "add": np.add, "sub": np.subtract, "neg": np.negative,
    "abs": np.abs, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "not": np.invert, "min": np.fmin, "max": np.fmax,
}  # fmt: skip
_PLAIN_INTEGER: dict[str, Function] = _PLAIN | {
    "mul.lo": np.multiply, "mul.hi": integers.multiply_high, "div": integers.divide,
    "rem": integers.remainder, "brev": integers.reverse_bits, "prmt": integers.permute_bytes,
    "lop3": integers.truth_table,
    "mad.lo": lambda a, b, c: a * b + c,
    "mad.hi": lambda a, b, c: integers.multiply_high(a, b) + c,
    **{
        f"shf.{side}.{end}": partial(integers.funnel_shift, left=side == "l", clamp=end == "clamp")
        for side in "lr" for end in ("wrap", "clamp")
    },
}  # fmt: skip
_PLAIN_FLOAT: dict[str, Function] = _PLAIN | {
    "mul": np.multiply, "div": np.divide, "rcp": np.reciprocal, "sqrt": np.sqrt,
    "fma": rounding.fused_multiply_add, "mad": rounding.fused_multiply_add,
    "copysign": lambda sign, size: np.copysign(size, sign),
    "ex2": maths.function("exp2"), "lg2": maths.function("log2"),
    **{name: maths.function(name) for name in ("sin", "cos", "tanh", "rsqrt")},
}  # fmt: skip
_COMPARISONS: dict[str, Function] = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal, "lo": np.less, "ls": np.less_equal, "hi": np.greater,
    "hs": np.greater_equal,
}  # fmt: skip
# A comparison that ends in u is true for NaN, and the others are false.
_FLOAT_COMPARISONS: dict[str, Function] = _COMPARISONS | {
    "ne": lambda a, b: (a < b) | (a > b), "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal, "ltu": lambda a, b: ~(a >= b), "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b), "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)), "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}  # fmt: skip


_NOT_FLOPS = {
    "abs", "ceil", "copysign", "cvt", "fabs", "floor", "fmax", "fmin", "max", "min", "mov", "neg",
    "nearbyint", "rint", "round", "selp", "setp", "trunc",
}  # fmt: skip


class Formula(NamedTuple):
    function: Function
    result: np.dtype
    operands: list[np.dtype]
    cost: int = 1  # compared with an addition


def formula(instruction: Instruction) -> Formula:
    types = [DTYPES[each] for each in instruction.modifiers if each in DTYPES]
    flags = [each for each in instruction.modifiers if each not in DTYPES and each not in _IGNORED]
    count = len(instruction.operands) - 1
    try:
        if instruction.opcode == "cvt":
            return _conversion(types[0], types[1], flags)
        dtype = types[0]
        if instruction.opcode == "selp":
            return Formula(_select, dtype, [dtype, dtype, BOOL], 3)
        if instruction.opcode == "setp":
            table = _FLOAT_COMPARISONS if dtype.kind == "f" else _COMPARISONS
            return Formula(table[".".join(flags)], BOOL, [dtype, dtype])
        if dtype.kind == "f":
            return _float_formula(instruction.opcode, flags, dtype, count)
        return _integer_formula(".".join([instruction.opcode, *flags]), dtype, count)
    except LookupError:
        raise UnknownInstruction from None


def flops(instruction: Instruction) -> int:
    """A multiply-add counts 2. Any other arithmetic on floats counts 1, a maths function too."""
    opcode, modifiers = instruction.opcode, instruction.modifiers
    is_on_floats = bool(modifiers) and modifiers[-1] in ("f16", "f32", "f64")
    if not is_on_floats or (modifiers[0] if opcode == "math" else opcode) in _NOT_FLOPS:
        return 0
    return 2 if opcode in ("fma", "mad") else 1


def _select(a: np.ndarray, b: np.ndarray, takes_a: np.ndarray) -> np.ndarray:
    return np.where(takes_a, a, b)


def _float_formula(opcode: str, flags: list[str], dtype: np.dtype, count: int) -> Formula:
    if not flags:
        function = _PLAIN_FLOAT[opcode]
    elif opcode == "math":
        function = maths.function(flags[0])
    elif len(flags) == 1 and flags[0] in rounding.DIRECTED and dtype.itemsize == 4:
        function = _directed(opcode, flags[0])
    else:
        raise UnknownInstruction
    return Formula(function, dtype, [dtype] * count, 1 if isinstance(function, np.ufunc) else 8)


def _directed(opcode: str, mode: str) -> Function:
    if opcode == "fma":
        return partial(rounding.fused_multiply_add, mode=mode)
    sums: dict[str, Function] = {
        "add": rounding.sum_for_rounding,
        "sub": lambda a, b: rounding.sum_for_rounding(a, -b),
    }
    # In float64, the other operations keep enough bits to tell which way to round.
    in_double = sums.get(opcode) or _PLAIN_FLOAT[opcode]
    return lambda *xs: rounding.narrow(in_double(*(x.astype(float) for x in xs)), xs[0].dtype, mode)


def _integer_formula(name: str, dtype: np.dtype, count: int) -> Formula:
    bits = 8 * dtype.itemsize
    match name:
        case "mul.wide":
            wide = integers.widened(dtype)
            return Formula(partial(np.multiply, dtype=wide), wide, [dtype, dtype], 2)
        case "mad.wide":
            wide = integers.widened(dtype)
            return Formula(lambda a, b, c: a.astype(wide) * b + c, wide, [dtype, dtype, wide], 3)
        case "shl" | "shr":
            direction = operator.lshift if name == "shl" else operator.rshift
            return Formula(partial(integers.shift, direction), dtype, [dtype, U32], 2)
        case "popc":
            return Formula(lambda x: np.bitwise_count(x).astype(U32), U32, [dtype])
        case "clz":
            return Formula(lambda x: bits - integers.bit_length(x), U32, [dtype], 12)
        case "bfind":
            return Formula(
                lambda x: integers.bit_length(np.maximum(x, ~x * (x < 0))) - 1, U32, [dtype]
            )
        case "bfe":
            return Formula(integers.extract_bits, dtype, [dtype, U32, U32], 8)
        case "bfi":
            return Formula(integers.insert_bits, dtype, [dtype, dtype, U32, U32], 8)
    function = _PLAIN_INTEGER[name]
    return Formula(function, dtype, [dtype] * count, 6 if name in ("div", "rem", "mul.hi") else 1)


def _conversion(result: np.dtype, source: np.dtype, flags: list[str]) -> Formula:
    mode = ".".join(flags)
    function: Function
    if source.kind == "f" and mode in rounding.TO_INTEGER:
        to_integer = partial(rounding.to_integer, dtype=result, mode=mode)
        function = rounding.TO_INTEGER[mode] if result.kind == "f" else to_integer
    elif result.kind == "f" and mode in rounding.DIRECTED and source not in (np.int64, np.uint64):
        function = lambda x: rounding.narrow(x.astype(np.float64), result, mode)  # noqa: E731
    elif not mode:
        function = operator.methodcaller("astype", result)
    else:
        raise UnknownInstruction
    return Formula(function, result, [source], 8 if mode else 1)
