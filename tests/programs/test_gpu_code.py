"""The PTX that a whole program carries for a GPU. Making it needs no GPU."""

import re
import sys

import pytest

from gpulab.backends.compiler import clang
from gpulab.programs import gpu_code, passes
from gpulab.programs.toolchain import Toolchain, native_target

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no libdevice")


def ptx(source, folder):
    (folder / "kernels.cu").write_text(source)
    unit = passes.Unit(folder / "kernels.cu", "cu", ())
    compiled = passes.compile_unit(Toolchain(native_target()), unit, for_gpu=True)
    return gpu_code.to_ptx(compiled.gpu_ir)


def test_arithmetic_is_as_nvcc_makes_it(tmp_path):
    source = "__global__ void f(float* x) { *x = x[1] * x[2] + sqrtf(x[3]) + __sinf(x[4]); }"
    operations = set(re.findall(r"\b(?:fma|mul|sqrt|sin)\.\w+", ptx(source, tmp_path)))
    assert operations == {"fma.rn", "sqrt.rn", "sin.approx"}


def test_every_maths_function_is_defined(tmp_path):
    header = (clang.CUDA_HEADERS / "builtin/maths.h").read_text()
    listed = re.findall(r"GPULAB_MATH_([12])\((?!name)(\w+)\)", header)
    calls = [f"{name}({', '.join(['*x'] * int(count))})" for count, name in listed]
    calls += ["ldexp(*x, n)", "pow(*x, n)", "jn(n, *x)", "ynf(n, *x)", "jnf(n, *x)", "yn(n, *x)"]
    calls += ["norm3d(*x, 1, 2)", "norm4df(*x, 1, 2, 3)", "rhypot(*x, 1)", "rnorm3df(*x, 1, 2)"]
    calls += [f"__{name}f(*x)" for name in ("exp", "exp10", "log", "log2", "log10", "cos", "tan")]
    body = "".join(f"*x = {call};\n" for call in [*calls, "__powf(*x, x[1])"])
    source = "".join(f"__global__ void f({t}* x, int n) {{ {body} }}" for t in ("float", "double"))
    assembly = ptx(source, tmp_path)
    assert len(listed) > 50
    assert re.findall(r".*(?:\.extern|math\.).*", assembly) == []
