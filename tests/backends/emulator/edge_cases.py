"""Every arithmetic operator, function, conversion and instruction, on edge values.

`python -m tests.backends.emulator.edge_cases` evaluates them on a GPU, and saves the readings
that test_edge_cases.py holds the emulator to. Run it again after adding an expression or a value.
"""

import argparse
import functools
import itertools
from dataclasses import dataclass

import numpy as np

import gpulab as gl
from gpulab.files import atomic_write
from tests.helpers import DATA, KERNELS

READINGS = DATA / "edge_cases.npz"

DTYPES = {
    "half": "f2", "float": "f4", "double": "f8", "short": "i2", "ushort": "u2", "int": "i4",
    "uint": "u4", "i64": "i8", "u64": "u8",
}  # fmt: skip
PTX_TYPES = {
    "half": "f16", "float": "f32", "double": "f64", "short": "s16", "ushort": "u16", "int": "s32",
    "uint": "u32", "i64": "s64", "u64": "u64",
}  # fmt: skip
REGISTERS = {"float": "f", "double": "d", "int": "r", "uint": "r", "i64": "l", "u64": "l"}
FLOATS = ["half", "float", "double"]
INTEGERS = ["short", "ushort", "int", "uint", "i64", "u64"]
MODES = ["rn", "rz", "ru", "rd"]
PTX_MODES = ["rn", "rz", "rp", "rm"]


@dataclass(eq=False)
class Group:
    """Expressions of a, b and c that share their operands."""

    types: list[str]
    expressions: list[str]

    @property
    def name(self):
        return "-".join(self.types)


def each(form, *choices):
    """`form` filled in with every combination. A choice is a list, or a string of words."""
    lists = (choice.split() if isinstance(choice, str) else choice for choice in choices)
    return [form.format(*words) for words in itertools.product(*lists)]


def ptx(instructions, result, *types):
    """Inline PTX for each instruction, whose operands a, b and c have the given types."""
    names = (
        f"__half_as_ushort({x})" if t == "half" else x for x, t in zip("abc", types, strict=False)
    )
    inputs = (f'"{REGISTERS.get(t, "h")}"({x})' for x, t in zip(names, types, strict=True))
    places = ", ".join(f"%{n}" for n in range(len(types) + 1))
    held_in = "ushort" if result == "half" else result
    form = f'PTX({held_in}, "{REGISTERS.get(result, "h")}", "{{}} {places};", {", ".join(inputs)})'
    return each(f"__ushort_as_half({form})" if result == "half" else form, instructions)


def comparisons(tests, t):
    """The setp instruction for each test."""
    inputs = ", ".join(f'"{REGISTERS.get(t, "h")}"({x})' for x in "ab")
    code = f"{{{{ .reg .pred p; setp.{{}}.{PTX_TYPES[t]} p, %1, %2; selp.s32 %0, 1, 0, p; }}}}"
    return each(f'PTX(int, "r", "{code}", {inputs})', tests)


def conversions(source):
    """The casts and the cvt instructions from one type to all others."""
    found = each("({})a", ["bool", "char", "i8", "u8", *INTEGERS, *FLOATS])
    for target, name in PTX_TYPES.items():
        width, source_width = (int(PTX_TYPES[t][1:]) for t in (target, source))
        flush = ["", ".ftz"] if "float" in (source, target) else [""]
        if source in INTEGERS and target in INTEGERS:
            low, high = (np.iinfo(DTYPES[t]) for t in (target, source))
            flags = ["", ".sat"] if low.min > high.min or low.max < high.max else [""]
        elif source in INTEGERS:
            flags = [*each(".{}", PTX_MODES), ".rn.sat"]
        elif target in INTEGERS:
            flags = each(".{}i{}", PTX_MODES, flush)
        elif target == source:
            flags = [*each(".{}i{}", PTX_MODES, flush), *flush, ".sat"]
        elif width < source_width:
            flags = [*each(".{}{}", PTX_MODES, flush), ".rn.sat"]
        else:
            flags = [*flush, ".sat"]
        found += ptx(each(f"cvt{{}}.{name}.{PTX_TYPES[source]}", flags), target, source)
    if source in ("float", "double", "int"):
        flags = ["", ".sat"] if source == "int" else [".rni", ".rzi"]
        found += ptx(each(f"cvt{{}}.s8.{PTX_TYPES[source]}", flags), "int", source)
        found += ptx(each(f"cvt{{}}.u8.{PTX_TYPES[source]}", flags), "uint", source)
    return found


def float_groups(t):
    f, suffix = ("f", "f32") if t == "float" else ("", "f64")
    library = """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi cyl_bessel_i0
        cyl_bessel_i1 erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs floor ilogb j0 j1
        lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint normcdf normcdfinv
        rcbrt rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc y0 y1"""
    one = [
        *["-a", "!a", "abs(a)", *each("(bool){}(a)", "isnan isinf isfinite signbit")],
        *each(f"{{}}{f}(a)", library),
        *[f"jn{f}(2, a)", f"yn{f}(2, a)", f'nan{f}("")'],
        *[f"[&] {{ int e; return frexp{f}(a, &e); }}()", f"OUTPUT(int, frexp{f}(a, &out))"],
        *[f"[&] {{ A w; return modf{f}(a, &w); }}()", f"OUTPUT(A, modf{f}(a, &out))"],
        *each(f"__{t}2{{}}_{{}}(a)", "int uint ll ull", MODES),
        *each(
            f"OUTPUT(A, A other; {{}}{f}(a, {{}}))",
            "sincos sincospi",
            ["&out, &other", "&other, &out"],
        ),
        *conversions(t),
        *ptx(each(f"{{}}.{suffix}", "abs neg rcp.rn sqrt.rn rsqrt.approx"), t, t),
    ]
    two = [
        *each("a {} b", "+ - * / < <= > >= == !="),
        *each("!(a {} b)", "< <= > >="),
        *["a < b ? a : b", "a > b ? a : b", "min(a, b)", "max(a, b)"],
        *each(
            f"{{}}{f}(a, b)",
            "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder rhypot",
        ),
        *each("IN_{}(atomicAdd(cell, b))", "GLOBAL SHARED"),
        *ptx(each(f"{{}}.{suffix}", "min max copysign"), t, t, t),
        *comparisons(["num", "nan", *each("{}{}", "eq ne lt le gt ge", ["", "u"])], t),
    ]
    three = [f"fma{f}(a, b, c)", *ptx([f"mad.rn.{suffix}"], t, t, t, t)]
    three += [f"norm3d{f}(a, b, c)", f"rnorm3d{f}(a, b, c)", f"norm4d{f}(a, b, c, c)"]
    if t == "float":
        one += each("__{}f(a)", "exp exp10 log log2 log10 sin cos tan saturate")
        one += [*each("__f{}_{}(a)", "rcp sqrt", MODES), "__frsqrt_rn(a)", "__float2half(a)"]
        one += each("__float2half_{}(a)", MODES)
        one += ptx(each("{}.ftz.f32", "abs neg rcp.rn sqrt.rn"), t, t)
        one += ptx(each("{}.approx{}.f32", "rcp sqrt ex2 lg2 sin cos", ["", ".ftz"]), t, t)
        one += ptx(["tanh.approx.f32", "rsqrt.approx.ftz.f32"], t, t)
        two += each("__f{}_{}(a, b)", "add sub mul div", MODES)
        two += [*each("{}(a, b)", "__fdividef fdividef __powf"), "IN_GLOBAL(atomicExch(cell, b))"]
        two += ptx(each("{}.rn.{}.f32", "add sub mul", "ftz sat"), t, t, t)
        two += ptx(each("{}.f32", "min.ftz max.ftz div.rn.ftz div.full div.approx"), t, t, t)
        two += comparisons("eq.ftz lt.ftz", t)
        three += each("__fmaf_{}(a, b, c)", MODES)
        three += ptx(each("fma.rn.{}.f32", "ftz sat"), t, t, t, t)
    else:
        one += [*each("__double2float_{}(a)", MODES), "__double2half(a)"]
        one += each("{}(a)", "__double2hiint __double2loint")
        one += each("__d{}_{}(a)", "rcp sqrt", MODES)
        two += each("__d{}_{}(a, b)", "add sub mul div", MODES)
        three += each("__fma_{}(a, b, c)", MODES)
    with_integer = [*each(f"{{}}{f}(a, b)", "ldexp scalbn"), "pow(a, b)"]
    return [
        Group([t], one),
        Group([t] * 2, two),
        Group([t] * 3, three),
        Group([t, "int"], with_integer),
    ]


def half_groups():
    t, x, y, z = "half", "half2(a, b)", "half2(b, a)", "half2(c, c)"
    functions = "ceil cos exp exp2 exp10 floor log log2 log10 rcp rint rsqrt sin sqrt tanh trunc"
    tests = each("{}{}", "eq ne lt le gt ge", ["", "u"])
    arithmetic = each("{}{{}}{}", "add sub mul", ["", "_rn", "_sat"])
    arithmetic += each("{}{{}}{}", "min max", ["", "_nan"])
    one = [
        *["-a", *each("__h{}(a)", "neg abs isnan isinf"), "htanh_approx(a)"],
        *each("h{}(a)", functions),
        *each("__half2{}_{}(a)", "short ushort int uint ll ull", MODES),
        *each("__half2{}_rz(a)", "char uchar"),
        *conversions(t),
        *ptx(["abs.f16", "neg.f16"], t, t),
    ]
    two = [
        *each("a {} b", "+ - * / < <= > >= == !="),
        *each("__h{}(a, b)", [*tests, "div", *(name.format("") for name in arithmetic)]),
        *each(f"__h{{}}({x}, {y})", ["2div", *(name.format(2) for name in arithmetic)]),
        *each(f"__h{{}}({x}, {y})", [*each("{}2", tests), *each("b{}2", tests), "ltu2_mask"]),
        *each(f"{x} {{}} half2(a, a)", "== != < >="),
        *each(f"__h{{}}2({x})", "neg abs isnan"),
        *each(f"h2{{}}({x})", "ceil floor rint trunc rcp sqrt"),
        *each("IN_{}(atomicAdd(cell, b))", "GLOBAL SHARED"),
        *ptx(each("{}.rn{}.f16", "add sub mul", ["", ".ftz", ".sat"]), t, t, t),
    ]
    three = [
        *each("__hfma{}(a, b, c)", ["", "_sat", "_relu"]),
        *ptx(each("fma.rn{}.f16", ["", ".ftz", ".sat"]), t, t, t, t),
        *each(f"__h{{}}({x}, {y}, {z})", "fma2 fma2_sat fma2_relu cmadd"),
    ]
    return [Group([t], one), Group([t] * 2, two), Group([t] * 3, three)]


def integer_groups(t):
    name = PTX_TYPES[t]
    bits, is_signed = f"b{name[1:]}", name[0] == "s"
    one = ["-a", "~a", "!a", *conversions(t), *each("a {} {}", "/ %", "2 3 7 -1 -4 10")]
    two = [
        *each("A(a {} b)", "+ - * / % & | ^"),
        *each("a {} b", "<< >> < <= =="),
        *ptx(each(f"{{}}.{name}", "min max mul.lo mul.hi div rem"), t, t, t),
    ]
    three = ptx(each(f"mad.{{}}.{name}", "lo hi"), t, t, t, t)
    two += comparisons("eq ne lt le gt ge" + " lo ls hi hs" * (not is_signed), t)
    two += ptx(each(f"{{}}.{bits}", "and or xor"), t, t, t)
    shifted = f'"{REGISTERS.get(t, "h")}"(a), "r"(uint(b))'
    two += each(
        f'PTX(A, "{REGISTERS.get(t, "h")}", "{{}} %0, %1, %2;", {shifted})',
        [f"shl.{bits}", f"shr.{name}"],
    )
    one += ptx(each(f"{{}}.{name}", "abs neg"), t, t) * is_signed
    short_name = {"i64": "ll", "u64": "ull"}.get(t, t)
    one += each(f"__{short_name}2half_{{}}(a)", MODES)
    if "short" not in t:
        one += each(f"__{short_name}2float_{{}}(a)", MODES)
        one += each(f"__{short_name}2double_{{}}(a)", MODES if "64" in t else ["rn"])
        one += ptx([f"bfind.{name}", f"popc.{bits}", f"clz.{bits}"], "uint", t)
        one += ptx([f"brev.{bits}"], t, t) + ["abs(a)"] * is_signed
        two += each("{}(a, b)", "min max")
        two += each("IN_GLOBAL(atomic{}(cell, b))", "Min Max And Or Xor")
        register = REGISTERS[t]
        for first, second in (("add", "addc"), ("sub", "subc")):
            code = f"{{ .reg .{name} t; {first}.cc.{name} t, %1, %2; {second}.cc.{name} t, %2, %3; "
            code += f"{second}.{name} %0, t, %1; }}"
            inputs = ", ".join(f'"{register}"({x})' for x in "abc")
            three += [f'PTX(A, "{register}", "{code}", {inputs})']
        field = '"r"(uint(b)), "r"(uint(c))'
        three += [f'PTX(A, "{register}", "bfe.{name} %0, %1, %2, %3;", "{register}"(a), {field})']
        both = f'"{register}"(a), "{register}"(A(~a * 5))'
        three += [f'PTX(A, "{register}", "bfi.{bits} %0, %1, %2, %3, %4;", {both}, {field})']
    match t:
        case "int":
            one += each("__{}(a)", "clz ffs")
            two += each("__{}(a, b)", "mul24 mulhi hadd rhadd")
            two += ptx(["mul.wide.s32"], "i64", t, t) + ptx(["add.sat.s32", "sub.sat.s32"], t, t, t)
            three += each("__{}(a, b, c)", "sad dp4a")
            three += ['PTX(i64, "l", "mad.wide.s32 %0, %1, %2, %3;", "r"(a), "r"(b), "l"(i64(c)))']
        case "uint":
            one += each("__{}(a)", "popc brev")
            two += each("__{}(a, b)", "umul24 umulhi uhadd urhadd")
            two += each("IN_GLOBAL(atomic{}(cell, b))", "Add Sub Inc Dec Exch")
            two += ptx(["mul.wide.u32"], "u64", t, t)
            three += each("__{}(a, b, c)", "usad dp4a byte_perm")
            three += each("__funnelshift_{}(a, b, c)", "l lc r rc")
            three += ptx(["prmt.b32", *each("shf.{}.{}.b32", "l r", "wrap clamp")], t, t, t, t)
            lop3 = 'PTX(A, "r", "lop3.b32 %0, %1, %2, %3, {};", "r"(a), "r"(b), "r"(c))'
            three += each(lop3, "0x1a 0x96 0xe8")
            three += ["IN_GLOBAL(atomicCAS(cell, b, c))"]
        case "i64":
            one += each("__{}ll(a)", "clz ffs")
            two += [
                "__mul64hi(a, b)",
                "i64(__int128(a) * b >> 64)",
                "i64((__int128(a) << 64) + b >> 70)",
            ]
        case "u64":
            one += each("__{}ll(a)", "popc brev")
            two += ["__umul64hi(a, b)", "IN_GLOBAL(atomicAdd(cell, b))"]
    return [Group([t], one), Group([t] * 2, two), Group([t] * 3, three)]


GROUPS = [
    *half_groups(),
    *float_groups("float"),
    *float_groups("double"),
    *(group for t in INTEGERS for group in integer_groups(t)),
]


def float_edges(dtype, count):
    """Fewer values for more operands, since all combinations are tried."""
    info = np.finfo(dtype)
    sizes = [0, 1, np.inf, info.max, info.smallest_subnormal, 1 + info.eps]
    if count < 3:
        sizes += [0.5, 2, 3, 0.1, info.eps / 2, info.tiny, info.tiny * (1 - info.eps), info.max / 3]
    if count < 2:
        limits = [2.0**n for n in (7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64)]
        sizes += [
            *limits,
            *(x - 0.5 for x in limits),
            *(x * (1 - float(info.epsneg)) for x in limits),
        ]
        sizes += [1.5, 2.5, 0.25, 0.5 - info.epsneg / 2, 1 - info.epsneg, np.pi, np.pi / 2, 10, 30]
        sizes += [88.5, 100, 300, 709.5, 740, 65504, 65520, 70000, 1e10, 1e-10, 1e-40, 1e39]
        sizes += [2.0**-24, 2.0**-25, 3 * 2.0**-25, 1 + 2.0**-11, 1 + 2.0**-24, 2.0**-150]
        sizes += [2.0**-126 * (1 - 2.0**-25), 1 + 2.0**-11 + 2.0**-40]
    with np.errstate(over="ignore"):
        sizes = np.unique(np.array(sizes, float).astype(dtype))
    infinity = np.array(np.inf, dtype).view(f"u{dtype.itemsize}").item()
    quiet, sign = 1 << info.nmant - 1, 1 << info.bits - 1
    nans = [infinity | quiet, sign | infinity | quiet | 5, infinity | 3][: 3 if count < 3 else 2]
    return np.concatenate([sizes, -sizes, np.array(nans, f"u{dtype.itemsize}").view(dtype)])


def integer_edges(dtype, count):
    bits = 8 * dtype.itemsize
    top = 1 << bits - 1
    values = [0, 1, -1, 5, 31, 32, 33, 64, top, top - 1, 0x0123456789ABCDEF, 0xF0E1D2C3B4A59687]
    if count < 3:
        values += [2, 3, -2, -7, 15, 16, 63, 127, -149, 256, 1024, -1074, 2**23, 2**32, top + 1]
    if count < 2:
        ties = (
            2**n + 2 ** (n - digits)
            for digits in (11, 24, 53)
            for n in (digits, 30, 62)
            if n >= digits
        )
        values += [sign * (x + step) for x in ties for step in (-1, 0, 1) for sign in (1, -1)]
        values += [128, 255, 300, 32767, 32768, 65504, 65519, 65520, 65536, -65520, 2**31]
    return np.unique(np.array([x % 2**bits for x in values], f"u{dtype.itemsize}")).view(dtype)


def operands(group, random=0):
    """All combinations of edge values, and then `random` more sets of operands."""
    dtypes = [np.dtype(DTYPES[t]) for t in group.types]
    edges = [(float_edges if d.kind == "f" else integer_edges)(d, len(dtypes)) for d in dtypes]
    rng, columns = np.random.default_rng(0), []
    for grid in np.meshgrid(*edges, indexing="ij"):
        any_bits = rng.integers(0, 256, random // 2 * grid.itemsize, np.uint8).view(grid.dtype)
        modest = rng.integers(-(2**12), 2**12, random // 2) / (
            2**8 + 1 if grid.dtype.kind == "f" else 64
        )
        modest = modest if grid.dtype.kind == "f" else modest.astype(int)
        columns.append(np.concatenate([grid.ravel(), any_bits, modest.astype(grid.dtype)]))
    return columns


@functools.cache
def module_for(group):
    defines = dict(zip("ABC", group.types + group.types[:1] * 2, strict=False))
    defines["RESULTS"] = " ".join(f"RESULT({each})" for each in group.expressions)
    return gl.load(KERNELS / "edge_cases.cu", defines)


def evaluate(group, columns, block=128):
    """The bits of each expression's results, and their size if they are floats."""
    module = module_for(group)
    n, rows = len(columns[0]), len(group.expressions)
    results, float_sizes = np.zeros((rows, n), np.int64), np.zeros(rows, np.int32)
    a, b, c = (columns + columns[:1] * 2)[:3]
    scratch = np.zeros(n, np.int64)
    module.evaluate(a, b, c, results, float_sizes, scratch, n, grid=-(-n // block), block=block)
    return results, float_sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default=READINGS)
    parser.add_argument("--random", type=int, default=0, help="more operands, for a wider search")
    options = parser.parse_args()
    readings = {"device": gl.device().name}
    for group in GROUPS:
        columns = operands(group, options.random)
        readings[f"{group.name}/expressions"] = "\n".join(group.expressions).encode()
        readings[f"{group.name}/results"] = evaluate(group, columns)[0]
        readings |= {f"{group.name}/{x}": each for x, each in zip("abc", columns, strict=False)}
    with atomic_write(options.output) as path, path.open("wb") as file:
        np.savez_compressed(file, **readings)


if __name__ == "__main__":
    with gl.use("gpu"):
        main()
