"""cuda_fp16.h against NumPy's float16. The GPU must meet the same references."""

import operator

import numpy as np
import pytest

from tests.helpers import kernels

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]
EDGES = [0, 1, -1, 0.5, 1.5, -2.5, 200.5, -300, 40000, -65504, np.inf, -np.inf, np.nan]


def evaluate(expression, result, dtype, a, b=None, c=None, given="half"):
    """With `given="half2"`, each row of an argument is one pair."""
    module = kernels("expression", IN=given, OUT=result, EXPRESSION=expression)
    out = np.full(a.shape if result == "half2" else len(a), 77, dtype)
    b, c = (a if each is None else each for each in (b, c))
    module.evaluate(a, b, c, out, len(a), grid=-(-len(a) // 96), block=96)
    return out


@pytest.fixture
def pairs(rng):
    """Three arrays of edge cases and of quarters, whose products and sums need no rounding."""
    quarters = rng.integers(-12, 12, (3, 200, 2)) / 4
    return np.concatenate([rng.choice(EDGES, (3, 500, 2)), quarters], axis=1).astype(np.float16)


def saturated(x):
    return np.clip(np.nan_to_num(x), 0, 1)


@pytest.mark.parametrize(
    ("single", "paired", "reference"),
    [
        ("__hadd_rn(a, b)", "__hadd2_rn(a, b)", lambda a, b, c: a + b),
        ("__hsub_rn(a, b)", "__hsub2_rn(a, b)", lambda a, b, c: a - b),
        ("__hmul_rn(a, b)", "__hmul2_rn(a, b)", lambda a, b, c: a * b),
        ("__hadd_sat(a, b)", "__hadd2_sat(a, b)", lambda a, b, c: saturated(a + b)),
        ("__hsub_sat(a, b)", "__hsub2_sat(a, b)", lambda a, b, c: saturated(a - b)),
        ("__hmul_sat(a, b)", "__hmul2_sat(a, b)", lambda a, b, c: saturated(a * b)),
        ("__hfma_sat(a, b, c)", "__hfma2_sat(a, b, c)", lambda a, b, c: saturated(a * b + c)),
        ("__hfma_relu(a, b, c)", "__hfma2_relu(a, b, c)", lambda a, b, c: np.maximum(a * b + c, 0)),
        ("__hmin(a, b)", "__hmin2(a, b)", lambda a, b, c: np.fmin(a, b)),
        ("__hmax(a, b)", "__hmax2(a, b)", lambda a, b, c: np.fmax(a, b)),
        ("__hmin_nan(a, b)", "__hmin2_nan(a, b)", lambda a, b, c: np.minimum(a, b)),
        ("__hmax_nan(a, b)", "__hmax2_nan(a, b)", lambda a, b, c: np.maximum(a, b)),
        ("int(__hisnan(a))", "__hisnan2(a)", lambda a, b, c: np.isnan(a)),
        ("+a++", "+a++", lambda a, b, c: a),
        ("(a++, a)", "++a", lambda a, b, c: a + 1),
        ("--a", "(a--, a)", lambda a, b, c: a - 1),
        ("half(__half_raw(a))", "half2(__half2_raw(a))", lambda a, b, c: a),
    ],
)
def test_arithmetic(pairs, single, paired, reference):
    expected = reference(*pairs.astype(np.float64)).astype(np.float16)
    singles = pairs.reshape(3, -1)
    np.testing.assert_array_equal(evaluate(single, "half", "f2", *singles), expected.ravel())
    np.testing.assert_array_equal(evaluate(paired, "half2", "f2", *pairs, given="half2"), expected)


@pytest.mark.parametrize(("suffix", "tolerance"), [("", 1e-3), ("_approx", 4e-3)])
def test_tanh(pairs, suffix, tolerance):
    x = pairs[0, 500:]
    expression = f"half2(htanh{suffix}(a.x), h2tanh{suffix}(a).y)"
    result = evaluate(expression, "half2", "f2", x, given="half2")
    np.testing.assert_allclose(result, np.tanh(x.astype(np.float64)), atol=tolerance)


def test_complex_multiply_add(pairs):
    quarters = np.ascontiguousarray(pairs[:, 500:])
    a, b, c = quarters @ np.array([1, 1j])
    result = evaluate("__hcmadd(a, b, c)", "half2", "f2", *quarters, given="half2")
    np.testing.assert_array_equal(result @ np.array([1, 1j]), a * b + c)


@pytest.mark.parametrize(("name", "side"), [("__lows2half2", 0), ("__highs2half2", 1)])
def test_one_half_of_each_pair(pairs, name, side):
    result = evaluate(f"{name}(a, b)", "half2", "f2", *pairs, given="half2")
    np.testing.assert_array_equal(result, pairs[:2, :, side].T)


@pytest.mark.parametrize(("test", "sign"), [("ne", "!="), ("lt", "<"), ("ge", ">=")])
def test_comparisons(pairs, test, sign):
    def compared(expression, result, dtype):
        return evaluate(expression, result, dtype, *pairs, given="half2").tolist()

    a, b, _ = pairs
    holds, has_nan = getattr(operator, test)(a, b), np.isnan(a) | np.isnan(b)
    assert compared(f"a {sign} b", "bool", bool) == holds.all(axis=1).tolist()
    for name, expected in ((test, holds & ~has_nan), (f"{test}u", holds | has_nan)):
        assert compared(f"__h{name}(a.x, b.x)", "bool", bool) == expected[:, 0].tolist()
        assert compared(f"__h{name}2(a, b)", "half2", "f2") == expected.tolist()
        assert compared(f"__hb{name}2(a, b)", "bool", bool) == expected.all(axis=1).tolist()
        masks = expected @ [0xFFFF, 0xFFFF0000]
        assert compared(f"__h{name}2_mask(a, b)", "unsigned", "u4") == masks.tolist()


@pytest.mark.parametrize(
    ("name", "dtype", "to_whole"),
    [
        ("char_rz", "i1", np.trunc),
        ("uchar_rz", "u1", np.trunc),
        ("short_rn", "i2", np.rint),
        ("ushort_ru", "u2", np.ceil),
        ("ll_rd", "i8", np.floor),
        ("ull_rz", "u8", np.trunc),
    ],
)
def test_conversions_to_integers_saturate(pairs, name, dtype, to_whole):
    x, limits = pairs[np.isfinite(pairs)], np.iinfo(dtype)
    expected = np.clip(to_whole(x.astype(np.float64)), limits.min, limits.max)
    np.testing.assert_array_equal(evaluate(f"__half2{name}(a)", "long long", "i8", x), expected)


@pytest.mark.parametrize(
    ("type_", "dtype"),
    [("signed char", "i1"), ("unsigned char", "u1"), ("short", "i2"), ("unsigned short", "u2")],
)
def test_casts_to_small_integers_saturate(pairs, type_, dtype):
    x, limits = pairs[np.isfinite(pairs)], np.iinfo(dtype)
    expected = np.clip(np.trunc(x.astype(np.float64)), limits.min, limits.max)
    np.testing.assert_array_equal(evaluate(f"({type_})a", "long long", "i8", x), expected)


def test_cache_hints(pairs):
    x = pairs[0]
    np.testing.assert_array_equal(evaluate("__ldg(as + i)", "half", "f2", x.ravel()), x.ravel())
    np.testing.assert_array_equal(evaluate("__ldcg(as + i)", "half2", "f2", x, given="half2"), x)


@pytest.mark.parametrize("name", ["short", "ushort", "ll", "ull"])
def test_conversions_from_integers_round_as_named(name):
    x = np.int32([7, 4097, 4099])  # from 4096 on, halves are 4 apart
    for mode, expected in (("rn", [7, 4096, 4100]), ("rd", [7, 4096, 4096])):
        result = evaluate(f"__{name}2half_{mode}(a)", "half", "f2", x, given="int")
        assert result.tolist() == expected


def test_constants():
    half = np.finfo(np.float16)
    expected = {
        "ZERO": 0, "NEG_ZERO": -0.0, "ONE": 1, "INF": np.inf, "MAX_NORMAL": half.max,
        "MIN_DENORM": half.smallest_subnormal,
    }  # fmt: skip
    choice = "".join(f"i == {i} ? CUDART_{name}_FP16 : " for i, name in enumerate(expected))
    *values, nan = evaluate(f"{choice}CUDART_NAN_FP16", "half", "f2", np.zeros(7, "f2"))
    assert np.float16(values).tobytes() == np.float16([*expected.values()]).tobytes()
    assert np.isnan(nan)
