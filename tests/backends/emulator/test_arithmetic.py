"""Arithmetic against NumPy and Python's exact numbers. The GPU must meet the same references."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import kernels

C_TYPES = {
    "bool": "bool", "int8": "signed char", "uint8": "unsigned char", "int16": "short",
    "uint16": "unsigned short", "int32": "int", "uint32": "unsigned", "int64": "long long",
    "uint64": "unsigned long long", "float16": "__half", "float32": "float", "float64": "double",
}  # fmt: skip
INTEGERS = [name for name in C_TYPES if "int" in name]
seeds = st.integers(0, 2**32 - 1)

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def evaluate(expression, result, a, b=None, c=None):
    module = kernels(
        "expression", IN=C_TYPES[a.dtype.name], OUT=C_TYPES[result], EXPRESSION=expression
    )
    out = np.full(len(a), 77, result)
    b, c = (a if each is None else each for each in (b, c))
    module.evaluate(a, b, c, out, len(a), grid=-(-len(a) // 96), block=96)
    return out


def operands(seed, dtype, count=3):
    """Edge cases against each other, small numbers, and random bit patterns."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = [0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan, 2**31,
                 -(2**31), 2**32, 2**63, info.max, info.min, info.smallest_subnormal]  # fmt: skip
        small = rng.normal(size=(count, 100)) * 10
    else:
        info = np.iinfo(dtype)
        edges = [
            0,
            1,
            2,
            3,
            31,
            32,
            info.max,
            info.max - 1,
            info.min,
            info.min + 1,
            -(info.min < 0),
        ]
        small = rng.integers(-40, 40, (count, 100))
    patterns = np.frombuffer(rng.bytes(count * 100 * dtype.itemsize), dtype).reshape(count, -1)
    if dtype.kind == "f":
        patterns = np.where(np.isnan(patterns), dtype.type(np.nan), patterns)  # quiet NaNs only
    edges = rng.choice(np.array(edges, dtype), (count, 200))
    return list(np.concatenate([edges, small.astype(dtype), patterns], axis=1))


def exactly(function, dtype, *arrays):
    """`function` on Python's integers, wrapped into `dtype`."""
    values = [function(*map(int, row)) % 2**64 for row in zip(*arrays, strict=True)]
    return np.array(values, np.uint64).astype(dtype)


def rounded(value, dtype, mode="rn"):
    """An exact fraction as a float."""
    near = dtype(float(value))
    choices = [np.nextafter(near, dtype(-np.inf)), near, np.nextafter(near, dtype(np.inf))]
    below = max(x for x in choices if Fraction(float(x)) <= value)
    above = min(x for x in choices if Fraction(float(x)) >= value)
    if mode == "rn":
        return min(
            below,
            above,
            key=lambda x: (abs(Fraction(float(x)) - value), x.view(f"u{x.itemsize}") % 2),
        )
    return {"rd": below, "ru": above, "rz": below if value > 0 else above}[mode]


@pytest.mark.parametrize("dtype", INTEGERS)
@given(seed=seeds)
def test_integers_wrap_around(dtype, seed):
    a, b, c = operands(seed, dtype)
    np.testing.assert_array_equal(
        evaluate("(a * b + c - ~a) ^ (b & c | -a)", dtype, a, b, c), (a * b + c - ~a) ^ (b & c | -a)
    )


@pytest.mark.parametrize("dtype", INTEGERS)
@given(seed=seeds)
def test_division_rounds_towards_zero(dtype, seed):
    a, b, _ = operands(seed, dtype)
    b[(b == 0) | (a == np.iinfo(dtype).min) & (b.astype(float) == -1)] = 7  # undefined in C++

    def quotient(x, y):
        return math.trunc(Fraction(x, y))

    np.testing.assert_array_equal(evaluate("a / b", dtype, a, b), exactly(quotient, dtype, a, b))
    np.testing.assert_array_equal(evaluate("a % b", dtype, a, b), np.fmod(a, b))
    # A constant divisor becomes a multiplication.
    np.testing.assert_array_equal(
        evaluate("a / 7", dtype, a), exactly(lambda x: quotient(x, 7), dtype, a)
    )


def test_division_by_zero_does_not_trap():
    a, zero = np.array([5, 0, 9], np.uint32), np.zeros(3, np.uint32)
    assert evaluate("a / b", "uint32", a, zero).tolist() == [2**32 - 1] * 3


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@given(seed=seeds)
def test_shifts_even_past_the_width(dtype, seed):
    a, b, _ = operands(seed, dtype)
    b %= 70
    np.testing.assert_array_equal(evaluate("a << b", dtype, a, b), a << b)
    np.testing.assert_array_equal(evaluate("a >> b", dtype, a, b), a >> b)


def signed_24(x):
    return (x + 2**23) % 2**24 - 2**23


@pytest.mark.parametrize(
    ("expression", "dtype", "reference"),
    [
        ("min(a, b) + max(b, c)", "int32", lambda a, b, c: min(a, b) + max(b, c)),
        ("min(a, b) + max(b, c)", "uint64", lambda a, b, c: min(a, b) + max(b, c)),
        ("abs(a)", "int64", lambda a, b, c: abs(a)),
        ("__popc(a)", "uint32", lambda a, b, c: a.bit_count()),
        ("__popcll(a)", "uint64", lambda a, b, c: a.bit_count()),
        ("__clz(a)", "uint32", lambda a, b, c: 32 - a.bit_length()),
        ("__clzll(a)", "uint64", lambda a, b, c: 64 - a.bit_length()),
        ("__ffs(a)", "int32", lambda a, b, c: (a & -a).bit_length()),
        ("__ffsll(a)", "int64", lambda a, b, c: (a & -a).bit_length()),
        ("__brev(a)", "uint32", lambda a, b, c: int(f"{a:032b}"[::-1], 2)),
        ("__brevll(a)", "uint64", lambda a, b, c: int(f"{a:064b}"[::-1], 2)),
        ("__mul24(a, b)", "int32", lambda a, b, c: signed_24(a) * signed_24(b)),
        ("__umul24(a, b)", "uint32", lambda a, b, c: a % 2**24 * (b % 2**24)),
        ("__mulhi(a, b)", "int32", lambda a, b, c: a * b >> 32),
        ("__umulhi(a, b)", "uint32", lambda a, b, c: a * b >> 32),
        ("__mul64hi(a, b)", "int64", lambda a, b, c: a * b >> 64),
        ("__umul64hi(a, b)", "uint64", lambda a, b, c: a * b >> 64),
        ("__hadd(a, b) + __rhadd(b, c)", "int32", lambda a, b, c: (a + b >> 1) + (b + c + 1 >> 1)),
        ("__usad(a, b, c)", "uint32", lambda a, b, c: abs(a - b) + c),
        ("a >> 5 & 0x3ff", "int32", lambda a, b, c: a >> 5 & 0x3FF),
        ("a << 7 | a >> 25", "uint32", lambda a, b, c: a << 7 | a >> 25),
        ("__funnelshift_l(a, b, c)", "uint32", lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
        ("__funnelshift_rc(a, b, c)", "uint32", lambda a, b, c: (b << 32 | a) >> min(c, 32)),
        (
            "__byte_perm(a, b, c)",
            "uint32",
            lambda a, b, c: sum(
                ((b << 32 | a) >> 8 * (c >> 4 * n & 7) & 255) << 8 * n for n in range(4)
            ),
        ),
        (
            "__dp4a(a, b, c)",
            "uint32",
            lambda a, b, c: c + sum((a >> n & 255) * (b >> n & 255) for n in (0, 8, 16, 24)),
        ),
    ],
)
@given(seed=seeds)
def test_integer_intrinsics(expression, dtype, reference, seed):
    arrays = operands(seed, dtype)
    np.testing.assert_array_equal(
        evaluate(expression, dtype, *arrays), exactly(reference, dtype, *arrays)
    )


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "float16", "float32", "float64"])
@given(seed=seeds)
def test_comparisons_even_of_nan(dtype, seed):
    a, b, _ = operands(seed, dtype)
    bits = "(a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > b) + 32 * !(a >= b)"
    expected = np.dot([1, 2, 4, 8, 16, 32], [a < b, a <= b, a == b, a != b, ~(a > b), ~(a >= b)])
    np.testing.assert_array_equal(evaluate(bits, "int32", a, b), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("sign", ["+", "-", "*"])
@given(seed=seeds)
def test_float_arithmetic_is_exact(dtype, sign, seed):
    a, b, _ = operands(seed, dtype)
    expected = {"+": a + b, "-": a - b, "*": a * b}[sign]
    np.testing.assert_array_equal(evaluate(f"a {sign} b", dtype, a, b), expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("expression", "reference"),
    [
        ("a / b", np.divide),
        ("sqrt(a)", lambda a, b: np.sqrt(a)),
        ("fmod(a, b)", np.fmod),
        ("min(a, b)", np.fmin),
        ("fmax(a, b)", np.fmax),
        ("copysign(abs(a), -1)", lambda a, b: -np.abs(a)),
        ("floor(a)", lambda a, b: np.floor(a)),
        ("ceil(a)", lambda a, b: np.ceil(a)),
        ("trunc(a)", lambda a, b: np.trunc(a)),
        ("rint(a)", lambda a, b: np.rint(a)),
        ("round(a)", lambda a, b: np.where(np.abs(a) % 1 == 0.5, a + np.sign(a) / 2, np.rint(a))),
        ("nextafter(a, b)", np.nextafter),
        (
            "isnan(a) + 2 * isinf(a) + 4 * isfinite(a)",
            lambda a, b: np.isnan(a) + 2 * np.isinf(a) + 4 * np.isfinite(a),
        ),
    ],
)
@given(seed=seeds)
def test_exact_functions(dtype, expression, reference, seed):
    a, b, _ = operands(seed, dtype)
    np.testing.assert_array_equal(evaluate(expression, dtype, a, b), reference(a, b))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@given(seed=seeds)
def test_fma_rounds_once(dtype, seed):
    a, b, c = np.random.default_rng(seed).uniform(-9, 9, (3, 60)).astype(dtype)
    c[:30] = -(a * b)[:30]  # all that is left is what a separate product would lose
    if dtype == np.float32:  # rounding first to float64 would land on a tie, and then go wrong
        a[-1], b[-1], c[-1] = 1 + 2**-12, 1 + 2**-12, 2**-80
    expected = [
        rounded(Fraction(x) * Fraction(y) + Fraction(z), dtype)
        for x, y, z in zip(*(v.tolist() for v in (a, b, c)), strict=True)
    ]
    name = "__hfma" if dtype == np.float16 else "fma"
    np.testing.assert_array_equal(evaluate(f"{name}(a, b, c)", a.dtype.name, a, b, c), expected)


@pytest.mark.parametrize("mode", ["rn", "rz", "ru", "rd"])
@pytest.mark.parametrize(
    ("name", "exact"),
    [("add", Fraction.__add__), ("mul", Fraction.__mul__), ("div", Fraction.__truediv__)],
)
@given(seed=seeds)
def test_named_rounding_of_arithmetic(mode, name, exact, seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(2, 40)) * 2.0 ** rng.integers(-45, 45, (2, 40))).astype(np.float32)
    expected = [
        rounded(exact(Fraction(x), Fraction(y)), np.float32, mode)
        for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    np.testing.assert_array_equal(evaluate(f"__f{name}_{mode}(a, b)", "float32", a, b), expected)


@pytest.mark.parametrize("source", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
@pytest.mark.parametrize("target", ["bool", "int8", "int32", "uint64", "float32", "float64"])
@given(seed=seeds)
def test_conversions_from_integers(source, target, seed):
    a = operands(seed, source)[0]
    np.testing.assert_array_equal(evaluate("a", target, a), a.astype(target))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float64", "float32"),
        ("float32", "float64"),
        ("float32", "float16"),
        ("float16", "float32"),
        ("float64", "float16"),
    ],
)
@given(seed=seeds)
def test_conversions_between_floats(source, target, seed):
    a = operands(seed, source)[0]
    np.testing.assert_array_equal(evaluate("a", target, a), a.astype(target))


@pytest.mark.parametrize(
    ("expression", "source", "target", "to_whole"),
    [
        *(
            ("a", s, t, np.trunc)
            for s in ("float32", "float64")
            for t in ("int32", "uint32", "int64", "uint64")
        ),
        ("__float2int_rn(a)", "float32", "int32", np.rint),
        ("__float2int_rd(a)", "float32", "int32", np.floor),
        ("__double2ll_ru(a)", "float64", "int64", np.ceil),
    ],
)
@given(seed=seeds)
def test_floats_saturate_as_integers(expression, source, target, to_whole, seed):
    a, limits = operands(seed, source)[0], np.iinfo(target)
    for_nan = (
        0 if (source, limits.bits) == ("float32", 32) else limits.min or 2 ** (limits.bits - 1)
    )
    expected = [
        for_nan if math.isnan(x) else int(min(max(x, limits.min), limits.max))
        for x in to_whole(a).tolist()
    ]
    assert evaluate(expression, target, a).tolist() == expected


def test_bits_pass_unchanged(rng):
    a = rng.normal(size=50).astype(np.float32)
    np.testing.assert_array_equal(evaluate("__float_as_int(a)", "int32", a), a.view(np.int32))
    np.testing.assert_array_equal(
        evaluate("__uint_as_float(__ldg(as + i))", "float32", a.view(np.uint32)), a
    )


MATHS = {
    "acos(a)": np.arccos, "acosh(a + 1)": lambda a: np.arccosh(a + 1), "asin(a)": np.arcsin,
    "asinh(a)": np.arcsinh, "atan(a)": np.arctan, "atanh(a)": np.arctanh, "cbrt(a)": np.cbrt,
    "cos(a)": np.cos, "cosh(a)": np.cosh, "cospi(a)": lambda a: np.cos(np.pi * a),
    "sinpi(a + 1)": lambda a: -np.sin(np.pi * a), "erf(a)": scipy.special.erf,
    "erfc(a)": scipy.special.erfc, "erfinv(a)": scipy.special.erfinv, "exp(a)": np.exp,
    "exp2(a)": np.exp2, "exp10(a)": lambda a: 10**a, "expm1(a)": np.expm1, "log(a)": np.log,
    "log2(a)": np.log2, "log10(a)": np.log10, "log1p(a)": np.log1p,
    "logb(a)": lambda a: np.floor(np.log2(a)),
    "lgamma(a)": scipy.special.gammaln, "tgamma(a)": scipy.special.gamma, "j0(a)": scipy.special.j0,
    "normcdf(a)": scipy.special.ndtr, "normcdfinv(a)": scipy.special.ndtri,
    "rsqrt(a)": lambda a: a**-0.5, "sin(a)": np.sin, "sinh(a)": np.sinh, "tan(a)": np.tan,
    "tanh(a)": np.tanh, "pow(a, 3)": lambda a: a**3, "pow(2, a)": np.exp2,
    "std::pow(a, 0.5)": np.sqrt,
    "atan2(a, -1)": lambda a: np.arctan2(a, -1), "hypot(a, 2)": lambda a: np.hypot(a, 2),
    "remainder(a, 0.25)": np.vectorize(lambda a: math.remainder(a, 0.25)),
    "ldexp(a, 5)": lambda a: 32 * a,
    "__expf(a)": np.exp, "__logf(a)": np.log, "__sinf(a)": np.sin,
    "__powf(a, 1.5f)": lambda a: a**1.5,
    "__fdividef(1, a)": np.reciprocal, "__saturatef(3 * a - 1)": lambda a: np.clip(3 * a - 1, 0, 1),
}  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("expression", MATHS)
def test_maths_library(expression, dtype, rng):
    a = rng.uniform(0.01, 0.99, 200).astype(dtype)
    tolerance = 1e-11 if dtype == "float64" and not expression.startswith("__") else 1e-5
    expected = MATHS[expression](a.astype(np.float64))
    np.testing.assert_allclose(
        evaluate(expression, dtype, a), expected, rtol=tolerance, atol=tolerance
    )
