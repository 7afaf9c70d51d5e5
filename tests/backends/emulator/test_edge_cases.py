"""Arithmetic against what an H100 gave for edge_cases.py: bit for bit, or within a stated error."""

import re

import numpy as np
import pytest

import gpulab as gl
from tests.backends.emulator.edge_cases import GROUPS, READINGS, evaluate

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The errors that the CUDA programming guide and the PTX manual allow, in units in the last place.
# Of a float's and a double's, each is the larger.
ULPS = {
    1: r"cbrt|rcbrt|expm1|log|log1p|log2|h(sin|cos|tanh_approx)|rcp\.approx|sqrt\.approx",
    2: r"a?sin|a?cos|sincos|sincospi|atan|cosh|tanh|sinpi|cospi|erf|exp|exp2|exp10|log10|rsqrt"
    r"|rhypot|rnorm3d|__fdividef|(ex2|rsqrt|div)\.approx|div\.full",
    3: r"asinh|atanh|atan2|sinh|hypot|norm3d|norm4d",
    4: r"acosh|tan|erfcx|pow",
    6: r"erfc|erfinv|erfcinv|cyl_bessel_i[01]|lgamma|normcdf",
    10: r"normcdfinv|tgamma",
}
# Where the error is stated otherwise: the operands for which it is, and the error at a result y.
OTHER_ERRORS = {
    r"__(sin|cos)f|(sin|cos)\.approx": lambda y, a: (abs(a) <= np.pi, 2**-20.5),
    r"__tanf": lambda y, a: (abs(a) <= 1.5, 2**-21 * (1 + abs(y)) / np.cos(a)),
    r"__log(2|10)?f|lg2\.approx": lambda y, a: (True, np.maximum(2**-21.41, abs(y) * 2**-21)),
    r"__exp(10)?f": lambda y, a: (True, (2 + 2.95 * abs(a)) * np.spacing(y.astype("f4"))),
    r"__powf": lambda y, a, b: (
        abs(b * np.log2(a)) < 120,
        abs(y) * 2**-21 * (1 + abs(b) + abs(b * np.log2(a))),
    ),
    r"tanh\.approx": lambda y, a: (True, abs(y) * 2**-11),
    r"[jy][01n]f": lambda y, a: (abs(a) > 1e-3, 2.2e-6 * np.maximum(1, abs(y))),
    r"[jy][01n]": lambda y, a: (abs(a) > 1e-3, 5e-12 * np.maximum(1, abs(y))),
}
# The emulator's own error, by the size of the type. It works halves and floats in double.
OWN_ULPS = {2: 0, 4: 1, 8: 4}


def name_of(expression):
    """The instruction or the function that an expression applies."""
    found = re.search(r'(?:", "|other; |^)([\w.]+)(?: %0|\(a\b|\(2)', expression)
    return found[1] if found else expression


def entry_for(name, patterns):
    suffix = r"(f|(\.ftz)?\.f\d+)?"
    return next((each for each in patterns if re.fullmatch(f"({each}){suffix}", name)), None)


def is_unspecified(expression, operands):
    """The operands for which neither C++, CUDA nor PTX says what the result is."""
    a, name = operands[0], name_of(expression)
    if expression in ("A(a / b)", "A(a % b)"):  # it varies with the code around it
        return operands[1] == 0
    if name in ("abs.s16", "neg.s16"):
        return a == -(2**15)
    if name in ("lgamma", "lgammaf"):
        return (a > -10.001) & (a < -2.264)
    return False


def may_be_any_nan(group, expression, operands):
    """Which of several NaNs is passed on depends on the order of an instruction's operands."""
    if expression == "-a" or (group.types[0] == "double" and "GLOBAL(atomicAdd" in expression):
        return True
    return len(operands) == 3 and sum(map(np.isnan, operands)) > 1


def agrees(group, expression, operands, got, wanted, size):
    """For each set of operands, whether two results are close enough."""
    same = (got == wanted) | is_unspecified(expression, operands)
    if not size:
        return same
    x, y = (bits.astype(f"u{size}").view(f"f{size}") for bits in (got, wanted))
    both_nan = np.isnan(x) & np.isnan(y)
    name = "" if group.types[-1] == "int" else name_of(expression)  # pow(x, int) is exact
    if pattern := entry_for(name, OTHER_ERRORS):
        is_stated, error = OTHER_ERRORS[pattern](*(each.astype(float) for each in (y, *operands)))
        return same | both_nan | ~np.asarray(is_stated) | (abs(x.astype(float) - y) <= error)
    if pattern := entry_for(name, ULPS.values()):
        ulps = next(count for count in ULPS if ULPS[count] == pattern) + OWN_ULPS[size]
        is_close = (abs(got - wanted) <= ulps) & (np.signbit(x) == np.signbit(y))
        return same | (both_nan & (size == 8)) | (is_close & ~np.isnan(x) & ~np.isnan(y))
    is_pow = expression == "pow(a, b)"
    return same | both_nan & (is_pow | may_be_any_nan(group, expression, operands))


def differences(group, readings):
    operands = [readings[f"{group.name}/{x}"] for x in "abc"[: len(group.types)]]
    recorded = readings[f"{group.name}/expressions"].item().decode().split("\n")
    wanted = dict(zip(recorded, readings[f"{group.name}/results"], strict=True))
    for expression, got, size in zip(group.expressions, *evaluate(group, operands), strict=True):
        is_right = agrees(group, expression, operands, got, wanted[expression], size)
        for i in np.flatnonzero(~is_right)[:2]:
            values = ", ".join(str(each[i]) for each in operands)
            yield f"{expression} of {values} is {got[i]:#x}, not {wanted[expression][i]:#x}"


each_group = pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.name)


@each_group
def test_results_are_the_gpus(emulator, group):
    with np.load(READINGS) as readings:
        assert list(differences(group, readings)) == []


@each_group
def test_results_do_not_depend_on_the_size_of_the_block(emulator, group):
    """NumPy has one loop for long arrays and another for their ends, and these may differ."""
    with np.load(READINGS) as readings:
        operands = [readings[f"{group.name}/{x}"] for x in "abc"[: len(group.types)]]
    wanted = evaluate(group, operands)[0]
    for block in (1, 7):
        np.testing.assert_array_equal(evaluate(group, operands, block)[0], wanted)
    for i in (0, len(operands[0]) // 2, -1):  # one thread alone
        alone = evaluate(group, [each[[i]] for each in operands], block=1)[0]
        np.testing.assert_array_equal(alone, wanted[:, [i]])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("(unsigned char)300.f", 44),
        ("(short)70000.0", 4464),
        ("(int)1e10f", 2**31 - 1),
    ],
)
def test_a_cast_of_a_constant_gives_what_that_of_a_variable_does(emulator, expression, value):
    y = np.zeros(1, np.int64)
    gl.compile(f"__global__ void k(long long* y) {{ *y = {expression}; }}").k(y, grid=1, block=1)
    assert y[0] == value


def test_a_long_sum_of_atomics_flushes_each_subnormal(device):
    module = gl.compile("__global__ void k(float* sum, float x) { atomicAdd(sum, x); }")
    tiny = np.finfo(np.float32).tiny
    total = np.float32([-50.5 * tiny])  # it passes through -0.5 * tiny, which becomes 0
    module.k(total, tiny, grid=1, block=100)
    assert total[0] == 50 * tiny
