"""The exercises of 05_matmul.ipynb."""

from typing import Any

import numpy as np
from numpy.random import Generator

from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import in_parallel
from gpulab.workbook.exercises import Budget, Launch, Out, exercise


def _product(rng: Generator, m: int, n: int, k: int) -> tuple[Any, ...]:
    """The arguments that every step takes."""
    a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
    return a, b, Out(a.astype(float) @ b), m, n, k


@exercise(
    sizes=[(1, 1, 2), (2, 3, 4), (9, 5, 3), (21, 34, 19)],
    hints=[
        "Unlike in notebook 1, row comes from the .x of the built-in variables, and col from .y.",
        "Guard both, and then loop over k with the sum in a local variable.",
        "A row of a is k long, and a row of b or c is n long. So a[row, i] is a[row * k + i].",
        "c is uninitialised at first. Start the sum at 0, and assign it to c at the end.",
    ],
)
def naive(rng: Generator, m: int, n: int, k: int) -> Launch:
    block = (4, 2) if m < 10 else (8, 4)
    advice = "Keep the sum in a variable, and store it in c once."
    accesses = Budget("bytes", at_most=4 * m * n * (2 * k + 3), advice=advice, quiet=True)
    return Launch(
        *_product(rng, m, n, k),
        grid=(blocks(m, block[0]), blocks(n, block[1])),
        block=block,
        budgets=[accesses, in_parallel(2 * k + 1)],
    )


@exercise(
    sizes=[(2, 3, 4), (19, 21, 7), (30, 27, 33)],
    hints=[
        "Only the two lines that find row and col differ from your naive kernel.",
        "Threads with neighbouring threadIdx.x should have neighbouring values of col.",
    ],
)
def coalesced(rng: Generator, m: int, n: int, k: int) -> Launch:
    block = (16, 8) if m < 20 else (16, 16)
    grid = blocks(n, block[0]), blocks(m, block[1])
    warps = grid[0] * blocks(m, 2)
    advice = (
        "The threads of a warp should read neighbours in b. Which coordinate chooses the row? "
        "And keep the sum in a variable, not in c."
    )
    budget = Budget("global_load_sectors", at_most=6 * warps * k, advice=advice)
    return Launch(*_product(rng, m, n, k), grid=grid, block=block, budgets=[budget])


@exercise(
    sizes=[(2, 2, 2, 2), (2, 2, 4, 2), (3, 5, 3, 2), (35, 21, 40, 16)],
    hints=[
        "Thread (x, y) fills a_tile[y][x] and b_tile[y][x]. Which elements of a and b go there?",
        "They are a[row, start + x] and b[start + y, col]. Each needs a guard on both indices.",
        "The order is: load, barrier, row y of a_tile times column x of b_tile, barrier.",
    ],
)
def tiled(rng: Generator, m: int, n: int, k: int, tile: int) -> Launch:
    grid = blocks(n, tile), blocks(m, tile)
    warp_iterations = grid[0] * grid[1] * blocks(tile * tile, 32) * blocks(k, tile)
    advice = "For each pair of tiles, a thread should load one element of a and one of b."
    return Launch(
        *_product(rng, m, n, k),
        grid=grid,
        block=(tile, tile),
        defines={"TILE": tile},
        budgets=[
            Budget("global_load_requests", at_most=2.5 * warp_iterations, advice=advice),
            in_parallel(blocks(k, tile) * (2 * tile + 4), "Each thread keeps one of the sums."),
        ],
    )


def _warp_steps(m: int, n: int, k: int, tile: int, side: int) -> int:
    """How many steps along k all the warps take, with BK = 16."""
    return blocks(m, tile) * blocks(n, tile) * blocks(side * side, 32) * blocks(k, 16) * 16


@exercise(
    sizes=[(2, 3, 2, 6, 3), (7, 11, 5, 6, 3), (70, 67, 19, 64, 4)],
    hints=[
        "as[i] is in row i * SIDE + y of a_tile, and bs[j] in column j * SIDE + x of b_tile.",
        "Fill as and bs first. The double loop over i and j should then touch no tile at all.",
        "To store, add top and left to those rows and columns, and guard each element by itself.",
    ],
)
def blocked(rng: Generator, m: int, n: int, k: int, tile: int, work: int) -> Launch:
    side = tile // work
    steps = _warp_steps(m, n, k, tile, side)
    advice = "A step needs 2 * WORK loads. Read each value into as or bs once, and use it there."
    tile_bytes = 4 * k * (m * blocks(n, tile) + n * blocks(m, tile))
    from_tiles = "Fill as and bs from the tiles in shared memory, and store each sum once."
    return Launch(
        *_product(rng, m, n, k),
        grid=(blocks(n, tile), blocks(m, tile)),
        block=(side, side),
        defines={"TILE": tile, "WORK": work},
        budgets=[
            Budget("shared_load_requests", at_most=2.5 * work * steps, advice=advice),
            Budget("bytes", at_most=tile_bytes + 8 * m * n, advice=from_tiles, quiet=True),
        ],
    )


@exercise(
    sizes=[(1, 4, 4), (5, 8, 8), (67, 72, 20)],
    hints=[
        "load4(a, m, k, ...) wants a position in the whole of a: add top to row, and start to col.",
        "Its four values differ in k, so they go to four rows of a_tile, all in column `row`.",
        "Assigning one float4 fills all of bs. This thread's columns start at 4 * x.",
    ],
)
def vectorised(rng: Generator, m: int, n: int, k: int) -> Launch:
    steps = _warp_steps(m, n, k, tile=64, side=16)
    from_tiles = "Read the tiles as float4: one load for all of as, and one for all of bs."
    from_a = "A thread should fetch its four values of a with one call of load4."
    return Launch(
        *_product(rng, m, n, k),
        grid=(blocks(n, 64), blocks(m, 64)),
        block=(16, 16),
        budgets=[
            Budget("shared_load_requests", at_most=2.5 * steps, advice=from_tiles),
            Budget("global_load_requests", at_most=2 * steps / 16, advice=from_a),
        ],
    )
