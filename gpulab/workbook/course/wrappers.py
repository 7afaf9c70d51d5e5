"""The exercises of 06_wrappers.ipynb."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray
from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import by_shuffles, in_parallel, launch_2d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise
from gpulab.workbook.exercises.watching import Stop

_ONE_LAUNCH = Budget("own_launches", at_most=1, advice="One launch can do it all.", quiet=True)


def _operands(rng: Generator, m: int, n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)


def _described(matrix: np.ndarray, order: str) -> tuple[np.ndarray, int, int]:
    """The notebook's struct: the memory, the row stride and the column stride.

    The order is "C", "F" for Fortran, or "S" for a slice that takes every second column.
    """
    rows, cols = matrix.shape
    if order == "S":
        memory = np.zeros((rows, 2 * cols), matrix.dtype)
        memory[:, ::2] = matrix
        return memory.flatten(), 2 * cols, 2
    return (matrix.flatten("C"), cols, 1) if order == "C" else (matrix.flatten("F"), 1, rows)


def _product(rng: Generator, m: int, n: int, k: int, orders: str) -> tuple[Any, ...]:
    a, b = _operands(rng, m, n, k)
    return _described(a, orders[0]), _described(b, orders[1]), Out(a.astype(float) @ b), m, n, k


@exercise(
    sizes=[(2, 3, 4, "CC"), (2, 3, 4, "FC"), (4, 2, 3, "CF"), (3, 5, 2, "SS"), (11, 21, 9, "FF")],
    hints=[
        "This is the coalesced kernel of notebook 5. Only the indices into a and b are new.",
        "The sum needs row `row` and column i of a, and row i and column `col` of b.",
        "Each matrix has strides of its own: those of a are for a.memory only.",
    ],
)
def strided(rng: Generator, m: int, n: int, k: int, orders: str) -> Launch:
    arguments = _product(rng, m, n, k, orders)
    return Launch(*arguments, **launch_2d(m, n), budgets=[in_parallel(2 * k + 1)])


@exercise(
    sizes=[(2, 3, 4, "CC"), (3, 2, 4, "FF"), (35, 21, 19, "CF"), (21, 35, 19, "FC")],
    hints=[
        "First choose this thread's row i and column j within the tile, by the matrix's order.",
        "Then tile[i][j] is the element in row top + i and column left + j, or 0 if there is none.",
        "The guard, the load and the store must all use the same i and j.",
    ],
)
def any_order(rng: Generator, m: int, n: int, k: int, orders: str) -> Launch:
    tile = 16 if k > 4 else 4
    grid = blocks(n, tile), blocks(m, tile)
    loaded = k * (m * grid[0] + n * grid[1])  # a sector holds 8, but partial tiles waste some
    advice = "threadIdx.x should run along memory: across for C order, and down for Fortran order."
    return Launch(
        *_product(rng, m, n, k, orders),
        grid=grid,
        block=(tile, tile),
        defines={"TILE": tile},
        budgets=[Budget("global_load_sectors", at_most=10 + 0.28 * loaded, advice=advice)],
    )


def _refuses(answer: Callable[..., Any], a: Array, b: Array, transa: str, transb: str) -> bool:
    try:
        answer(a, b, transa, transb)
    except ValueError:
        return True
    except Stop:  # it has launched the kernel, which went out of bounds
        pass
    return False


def _is_refusal(has_raised: bool) -> None:
    assert has_raised, "These shapes do not fit together, so my_dot should raise ValueError."


@exercise(
    sizes=[
        (2, 3, 4, "CC", "nn"),
        (2, 3, 4, "CC", "tN"),
        (3, 3, 3, "CF", "nT"),
        (2, 3, 4, "CC", "nn", 5),
        (2, 3, 4, "CC", "tn", 2),  # these would fit without the flag
        (35, 5, 9, "FC", "Tt"),
        (5, 35, 19, "FF", "Nn"),
    ],
    hints=[
        "Deal with the flags first, by replacing a with a.T. Read m, n and k only after that.",
        "The kernel takes described(a) and described(b). gl.empty makes float64 unless told.",
        "The grid's x covers the n columns and its y the m rows, both rounded up.",
    ],
)
def my_dot(
    rng: Generator, m: int, n: int, k: int, orders: str, flags: str, b_rows: int | None = None
) -> Call:
    operands = _operands(rng, m, n, k)
    a, b = (
        asarray(matrix.T if flag in "tT" else matrix, order=order)
        for matrix, order, flag in zip(operands, orders, flags, strict=True)
    )
    if b_rows:
        b = asarray(np.ones((b_rows, n), np.float32))
        return Call(a, b, *flags, via=_refuses, verify=_is_refusal)
    no_copy = "Only the result needs memory. a.T is a view, and described() takes either order."
    on_device = "Leave all three matrices on the device. Make the result with gl.empty."
    return Call(
        a,
        b,
        *flags,
        returns=operands[0].astype(float) @ operands[1],
        result_type=Array,
        kernels=["any_order"],
        budgets=[
            Budget("peak_bytes", at_most=4 * m * n, advice=no_copy),
            Budget("copied_bytes", at_most=0, advice=on_device),
            _ONE_LAUNCH,
        ],
    )


@exercise(
    sizes=[(2, 2, 2), (2, 3, 4), (13, 7, 10)],
    hints=[
        "The kernel sees the transposes of a, b and c. Which product of two gives the third?",
        "It should multiply an n x k matrix by a k x m matrix, so b comes first, and n before m.",
        "What it takes for a column is one of our rows. So a leading dimension is a row's length.",
    ],
)
def through_fortran(rng: Generator, m: int, n: int, k: int) -> Call:
    a, b = _operands(rng, m, n, k)
    no_copy = "Nothing needs to be transposed or copied. Only the order of the arguments changes."
    return Call(
        asarray(a),
        asarray(b),
        Out(a.astype(float) @ b),
        kernels=["fortran_gemm"],
        budgets=[Budget("peak_bytes + copied_bytes", at_most=0, advice=no_copy), _ONE_LAUNCH],
    )


@exercise(
    sizes=[(1, 1, 1, "nn"), (2, 3, 2, "cn"), (3, 2, 4, "tc"), (11, 21, 9, "cc")],
    hints=[
        "Load one float2 from each matrix into variables, and multiply each .y by its sign.",
        "The sum has two parts, and each gets two of the four products. Only one has a minus.",
    ],
)
def complex_product(rng: Generator, m: int, n: int, k: int, flags: str) -> Launch:
    parts = zip(_operands(rng, m, n, k), _operands(rng, m, n, k), strict=True)
    a, b = (real + np.complex64(1j) * imaginary for real, imaginary in parts)
    structs = [
        (*_described(matrix.conj(), "F"), -1.0)
        if flag == "c"
        else (*_described(matrix, "F" if flag == "t" else "C"), 1.0)
        for matrix, flag in zip((a, b), flags, strict=True)
    ]
    arguments = *structs, Out(a.astype(complex) @ b), m, n, k
    return Launch(*arguments, **launch_2d(m, n), budgets=[in_parallel(4 * k + 2)])


@exercise(
    sizes=[1, 3, 33, 75],
    hints=[
        "A lane takes the columns lane, lane + 32 and so on, and keeps its own sum.",
        "Five calls of __shfl_down_sync bring the row's sum to lane 0. All lanes must make them.",
        "Lane 0 multiplies by b[row]. Other warps add to the same total, so it needs an atomic.",
    ],
)
def quadratic_form(rng: Generator, n: int) -> Launch:
    a, b = rng.standard_normal((n, n), np.float32), rng.standard_normal(n, np.float32)
    together = "The lanes of a warp should read neighbouring elements of their row."
    return Launch(
        a,
        b,
        Out(b.astype(float) @ a @ b, start=0),
        n,
        grid=blocks(n, 4),
        block=128,
        budgets=[
            Budget("global_load_sectors", at_most=n * (n / 3 + 6), advice=together),
            Budget("global_atomics", at_most=n, advice="One lane of each warp adds to the total."),
            by_shuffles(n),
        ],
        atol=1e-5 * n,
    )


@exercise(
    sizes=[(3, 2, 0), (5, 4, 1), (150, 5, 2)],
    hints=[
        "A thread takes the entries threadIdx.x, threadIdx.x + 64 and so on, in both loops.",
        "Keep two sums of your own, and pass each to block_sum. Every thread must call it.",
        "The first loop ends at rows, and the second at length.",
    ],
)
def orthogonalise(rng: Generator, rows: int, count: int, k: int) -> Launch:
    length, later = rows + count - 1, count - k - 1
    columns = rng.standard_normal((count, length), np.float32)
    expected = columns.astype(float)
    pivot = expected[k, :rows]
    expected[k + 1 :] -= np.outer(expected[k + 1 :, :rows] @ pivot / (pivot @ pivot), expected[k])
    advice = "The 64 threads should share each loop, with neighbours on neighbouring entries."
    return Launch(
        Out(expected, start=columns),
        rows,
        length,
        k,
        grid=later,
        block=64,
        budgets=[Budget("global_load_sectors", at_most=later * (1.5 * length + 10), advice=advice)],
    )
