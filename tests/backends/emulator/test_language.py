import numpy as np
import pytest

import gpulab as gl
from gpulab.backends.emulator.events import Observer
from tests.helpers import kernels, line_with


def collatz_steps(x):
    n, steps = x + 1, 0
    while n != 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def break_and_continue(x):
    total = 0
    for i in range(20):
        for _ in range(x % 4 + 1 if (i + x) % 3 else 0):
            if total > 300:
                return total
            total += i
    return total


def unions_and_bit_fields(x):
    word = x * 0x01020304 % 2**32
    return (word >> 8 * (x % 4) & 255) + (word & 7) + ((word >> 3) + 16) % 32 - 16


REFERENCES = {
    "collatz_steps": collatz_steps,
    "integers_of_128_bits": lambda x: -(1024 * x // 3),
    "break_and_continue": break_and_continue,
    "switch_falls_through": lambda x: [11, 10, -1, 7, 7, 50, 99, 99][x % 8],
    "jump_into_a_loop": lambda x: sum(range(x % 7 + 1)) + 100 * (x % 7 - x % 7 % 2),
    "recursion": lambda x: [0, 1, 1, 2, 3, 5, 8, 13, 21][x % 9],
    "recursion_with_structs": lambda x: 100 * len(str(x or "")) + sum(map(int, str(x))),
    "function_pointers": lambda x: x * x if x % 2 else 2 * x,
    "virtual_methods": lambda x: 4 - x % 2,
    "templates_and_lambdas": lambda x: 10 * x + 3,
    "own_arrays": lambda x: int(b"gpulab"[x % 6] - 300 * (x % 15 == 1) + [2, 3.5, 5.5][x % 3]),
    "unions_and_bit_fields": unions_and_bit_fields,
    "vectors": lambda x: 3 * x + 255 + 32,
    "halves": lambda x: 3 * (x % 50) + 2 if x % 50 > 6 else -1,
    "volatile_halves": lambda x: 2 * x,
    "complex_numbers": lambda x: x * x + 4,
    "cufft_types": lambda x: x * x - 1 + 2 * x,
    "standard_arrays": lambda x: 10 * (2 * x + 1),
    "standard_names": lambda x: min(x, 9) + 6 + 6 + 1 + 2,
    "copies_memory": lambda x: x if x % 40 else 2 * x,
    "inline_ptx": lambda x: 6 if x > 40 else -5,
    "tables": lambda x: [2, 3, 5, 7][x % 4] + (x % 4) ** 3 + b"oe"[x % 2],
    "pointer_to_any_space": lambda x: [x, 1000, -2, 7][x % 4],
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("grid", "block"), [(1, 1), (1, 70), (3, 45), (9, 1)])
def test_feature(device, rng, name, grid, block):
    x = rng.integers(0, 200, grid * block, np.int32)
    y = np.full_like(x, -77)
    kernels("language")[name](x, y, grid=grid, block=block)
    assert y.tolist() == [REFERENCES[name](each) for each in x.tolist()]


class Results(Observer):
    needs_instrumentation = True

    def undefined_use(self, use):
        raise AssertionError(use)

    def end(self, written):
        self.arrays = [each.bytes[: each.size].view(np.int32).tolist() for each in written]


@pytest.mark.parametrize("name", REFERENCES)
def test_the_build_that_check_runs_computes_the_same(emulator, rng, name):
    x, results = rng.integers(0, 200, 90, np.int32), Results()
    _arrays, context = kernels("language")[name].launch_context((x, x.copy()), 2, 45, 0)
    context.run(results)
    assert [REFERENCES[name](each) for each in x.tolist()] in results.arrays


@pytest.mark.parametrize(
    "name",
    [
        "array_of_structs",
        "several_in_one_declaration",
        "aligned_and_in_a_lambda",
        "beside_dynamic_memory",
        "in_a_template",
    ],
)
def test_shared_structs_with_constructors(device, rng, name):
    x, y = rng.random(64, np.float32), np.full(64, np.nan, np.float32)
    kernel, launch = kernels("constructors")[name], {"grid": 1, "block": 64, "shared": 64 * 12}
    assert kernel.check(x, y, **launch).ok
    kernel(x, y, **launch)
    np.testing.assert_array_equal(y, x[::-1])


def test_the_constructor_of_a_shared_variable_does_not_run(emulator):
    x = np.zeros(64, np.float32)
    report = kernels("constructors").trusts_the_constructor.check(x, x, grid=1, block=64)
    (problem,) = report.problems
    assert (problem.kind, problem.lines) == (
        "uninitialized",
        (line_with("constructors", "// wrong:"),),
    )
    assert " sums[1][0] (shared memory)" in problem.message


@pytest.mark.parametrize(
    ("outside", "inside", "message"),
    [
        ("", "__shared__ float s = 0;", "starts with no value"),
        ("", "__shared__ Number s(3);", "starts with no value"),
        ("", "__shared__ Number s{3};", "starts with no value"),
        ("__shared__ Number s;", "", "declare it inside the kernel"),
        (
            "struct Odd { __device__ Odd(int) {} };",
            "__shared__ Number s; __shared__ Odd t;",
            "default constructor",
        ),
    ],
)
def test_shared_variables_that_a_gpu_refuses(device, outside, inside, message):
    number = "struct Number { int n; __device__ Number(int n = 0) : n(n) {} };"
    with pytest.raises(gl.CompileError, match=message) as error:
        gl.compile(f"{number}\n{outside} __global__ void k() {{ {inside} }}")
    assert error.value.line == 2


def test_a_standard_array_is_passed_and_checked_as_an_array(device):
    pick = gl.compile("""
        #include <array>
        __global__ void pick(std::array<int, 3> given, int i, int* y) {
            auto own = given;
            *y = own[i];
        }
    """).pick
    y = np.zeros(1, np.int32)
    pick([4, 5, 6], 2, y, grid=1, block=1)
    assert y[0] == 6
    (problem,) = pick.check([4, 5, 6], 3, y, grid=1, block=1).problems
    assert "own[3]" in problem.message and "own has 3 elements" in problem.message
