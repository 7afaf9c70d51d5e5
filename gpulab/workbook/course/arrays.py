"""The exercises of 03_arrays.ipynb."""

import numpy as np
from numpy.random import Generator

from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import in_parallel, launch_1d, launch_2d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise

SECTOR = 32
TILE = 32


def _coalesced(kind: str, nbytes: int, advice: str) -> Budget:
    """Rows that start in the middle of a sector cost a little more than the minimum."""
    return Budget(f"global_{kind}_sectors", at_most=1.6 * nbytes / SECTOR + 64, advice=advice)


@exercise(
    sizes=[(2, 3), (5, 1), (45, 70)],
    hints=[
        "Write down row and col for i = 0, 1, 2. How far apart are those elements in memory?",
        "From one thread to the next, col should go up by one, and row only when a row is full.",
    ],
)
def add_bias(rng: Generator, rows: int, cols: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    bias = rng.standard_normal(cols, dtype=np.float32)
    budget = _coalesced("store", x.nbytes, "Neighbouring threads should take neighbouring columns.")
    grid = blocks(x.size, 128)
    return Launch(x, bias, Out(x + bias), rows, cols, grid=grid, block=128, budgets=[budget])


@exercise(
    sizes=[
        (2, 3, "matrix", "matrix"),
        (2, 3, "matrix", "row"),
        (2, 3, "transposed", "column"),
        (3, 2, "row", "transposed"),
        (19, 37, "column", "row"),
    ],
    hints=[
        "Find row and col from the thread's global index, as in the repaired add_bias.",
        "Each input has its own two strides. The output is row-major.",
    ],
)
def multiply_strided(rng: Generator, rows: int, cols: int, a_is: str, b_is: str) -> Launch:
    def operand(kind: str) -> tuple[np.ndarray, np.ndarray, list[int]]:
        shape = {"row": (1, cols), "column": (rows, 1), "transposed": (cols, rows)}
        stored = rng.standard_normal(shape.get(kind, (rows, cols)), dtype=np.float32)
        seen = np.broadcast_to(stored.T if kind == "transposed" else stored, (rows, cols))
        return stored, seen, [stride // stored.itemsize for stride in seen.strides]

    a, a_seen, a_strides = operand(a_is)
    b, b_seen, b_strides = operand(b_is)
    arguments = (a, *a_strides, b, *b_strides, Out(a_seen * b_seen), rows, cols)
    return Launch(*arguments, **launch_1d(rows * cols), budgets=[in_parallel(3)])


@exercise(
    sizes=[
        *(((2, 3), b) for b in [(2, 3), (1, 3), (2, 1), (1, 1)]),
        ((3, 1), (1, 4)),
        ((1, 45), (37, 1)),
    ],
    hints=[
        "In a row-major matrix, the strides are its own number of columns, and 1.",
        "Along an axis of length 1 the stride is 0. Decide that for each axis of each input.",
    ],
)
def multiply(rng: Generator, a_shape: tuple[int, int], b_shape: tuple[int, int]) -> Call:
    a, b = (rng.standard_normal(shape, dtype=np.float32) for shape in (a_shape, b_shape))
    product = a * b
    budget = Budget(
        "peak_bytes",
        at_most=a.nbytes + b.nbytes + product.nbytes,
        advice="Do not repeat an input in memory. Give it a stride of 0.",
    )
    return Call(a, b, returns=product, kernels=["multiply_strided"], budgets=[budget])


@exercise(
    sizes=[3, 70, 1001],
    hints=[
        "Put z into a variable of type float. Variables live in registers, which cost no traffic.",
        "Do not keep z in out: that is one more write and one more read.",
    ],
)
def swish(rng: Generator, n: int) -> Launch:
    x = rng.standard_normal(n, dtype=np.float32)
    scale, shift = rng.uniform(0.5, 2, 2).round(2).tolist()
    z = scale * x.astype(float) + shift
    once = Budget("bytes", at_most=2 * x.nbytes, advice="Read and write each element only once.")
    out = Out(z / (1 + np.exp(-z)))
    return Launch(x, out, scale, shift, n, **launch_1d(n), budgets=[once, in_parallel(2)])


def _transposing(x: np.ndarray, block_rows: int, budgets: list[Budget], tile: int = TILE) -> Launch:
    rows, cols = x.shape
    return Launch(
        *(x, Out(x.T), rows, cols),
        grid=(blocks(cols, tile), blocks(rows, tile)),
        block=(tile, block_rows),
        defines={"TILE": tile} if tile != TILE else None,
        budgets=budgets,
    )


def _through_a_tile(x: np.ndarray) -> list[Budget]:
    advice = "In both global accesses, threadIdx.x must run along a row. Transpose in the tile."
    return [_coalesced(kind, x.nbytes, advice) for kind in ("load", "store")]


@exercise(
    sizes=[(2, 2), (2, 3), (5, 3), (45, 70)],
    hints=[
        "Each thread copies x[row, col] to out[col, row].",
        "A row of x has cols elements, but a row of out has rows.",
    ],
)
def transpose_naive(rng: Generator, rows: int, cols: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    return Launch(x, Out(x.T), rows, cols, **launch_2d(rows, cols), budgets=[in_parallel(2)])


@exercise(
    sizes=[(2, 2), (2, 3), (33, 3), (45, 70)],
    hints=[
        "The tile that starts at (top, left) in x starts at (left, top) in out.",
        "The two guards differ: a thread with nothing to read may still have something to write.",
        "Thread (tx, ty) stores into tile[ty][tx], and after the barrier fetches tile[tx][ty].",
    ],
)
def transpose_tiled(rng: Generator, rows: int, cols: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    return _transposing(x, TILE, [*_through_a_tile(x), in_parallel(4)])


@exercise(
    sizes=[(2, 3, 32, 8), (11, 3, 32, 8), (21, 19, 16, 3), (35, 37, 64, 2), (45, 70, 32, 8)],
    hints=[
        "Change the tile's declaration so that its rows are one float longer than TILE.",
        "Put each access into a loop whose ty starts at threadIdx.y and steps by blockDim.y.",
        "There are two loops with one barrier between them. Write TILE, never 32.",
    ],
)
def transpose_fast(rng: Generator, rows: int, cols: int, tile: int, block_rows: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    conflicts = Budget(
        "shared_load_bank_conflicts + shared_store_bank_conflicts",
        at_most=0,
        advice="A column of the tile lies in one bank. Pad its rows by one float.",
    )
    advice = "The threads along y should share the rows of the tile."
    budgets = [in_parallel(4 * blocks(tile, block_rows), advice)]
    budgets += [*_through_a_tile(x), conflicts] if tile == TILE else []
    return _transposing(x, block_rows, budgets, tile)
