"""The exercises of 04_reductions.ipynb."""

import numpy as np
from numpy.random import Generator

from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import ATOMICS, WARP, by_shuffles, in_parallel
from gpulab.workbook.exercises import Budget, Launch, Out, exercise

BINS = 256


def _counting(rng: Generator, n: int, grid: int, block: int, budgets: list[Budget]) -> Launch:
    pixels = rng.integers(0, BINS, n, dtype=np.uint8)
    pixels[: n // 2] = BINS - 1  # many threads must want the same counter
    counts = Out(np.bincount(pixels, minlength=BINS), start=np.zeros(BINS, np.int32))
    advice = "Read the pixels in a grid-stride loop, so that a warp's reads are coalesced."
    coalesced = Budget("global_load_sectors", at_most=n / 8 + 8, advice=advice, quiet=True)
    return Launch(pixels, counts, n, grid=grid, block=block, budgets=[*budgets, coalesced])


@exercise(
    sizes=[(4, 1, 4), (11, 2, 4), (1001, 3, 64)],
    hints=[
        "Use a grid-stride loop, as in notebook 1. A pixel's value is the index of its bin.",
        "atomicAdd takes the address of the counter, which you get with &, and what to add.",
    ],
)
def histogram(rng: Generator, n: int, grid: int, block: int) -> Launch:
    return _counting(rng, n, grid, block, [])


@exercise(
    sizes=[(4, 1, 256), (11, 2, 32), (5001, 3, 96), (5001, 2, 512)],
    hints=[
        "There are three loops, with a barrier between each and the next.",
        "The block's own threads collide too, so counting in shared memory needs atomicAdd.",
        "To clear or merge the bins, start at bin threadIdx.x and step by blockDim.x.",
    ],
)
def histogram_shared(rng: Generator, n: int, grid: int, block: int) -> Launch:
    advice = "Count in shared memory, and add each of a block's bins to the total only once."
    budget = Budget("global_atomics", at_most=BINS * grid, advice=advice)
    return _counting(rng, n, grid, block, [budget])


@exercise(
    sizes=[(4, 4), (3, 4), (13, 8), (1001, 256)],
    hints=[
        "A thread without an element must not return. It stores 0, the identity of a sum.",
        "The stride starts at blockDim.x / 2, and is halved in each round, down to 1.",
        "Only threads below the stride add, but the barrier after each round is for all threads.",
    ],
)
def block_sums(rng: Generator, n: int, block: int) -> Launch:
    x, grid = rng.standard_normal(n, dtype=np.float32), blocks(n, block)
    sums = np.add.reduceat(x.astype(float), range(0, n, block))
    budgets = [
        Budget(ATOMICS, at_most=0, advice="Add up in a tree, without atomics."),
        Budget(
            "shared_load_requests + global_load_requests",
            at_most=grid * (block / 8 + 20),
            advice="In each round, let the first half of the remaining threads do the adding.",
        ),
    ]
    out = Out(sums)
    return Launch(x, out, n, grid=grid, block=block, shared=4 * block, budgets=budgets, atol=1e-4)


@exercise(
    sizes=[(1, 4, 4), (2, 3, 4), (3, 101, 128)],
    hints=[
        "While thread t reads s[t - stride], what is thread t - stride doing to it?",
        "Split the round in two: every thread reads into a variable, waits, and then adds.",
        "A thread that has returned never reaches a barrier. Let it stay, with a value of 0.",
    ],
)
def running_sums(rng: Generator, rows: int, cols: int, block: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    loads = Budget(
        "shared_load_requests + global_load_requests",
        at_most=rows * blocks(block, WARP) * (3 * block.bit_length() + 2),
        advice="Keep the rounds that double their stride.",
    )
    out = Out(x.cumsum(axis=1, dtype=float))
    budgets = [loads, in_parallel(3 * block.bit_length() + 2, "Keep a thread for each column.")]
    return Launch(x, out, cols, grid=rows, block=block, budgets=budgets, atol=1e-4)


@exercise(
    sizes=[(1, 4), (2, 3), (3, 150)],
    hints=[
        "Read the report on the race. Which call of block_sum writes, and which one reads?",
        "A quick thread enters the second call while a slow one still adds up the first.",
        "No thread may leave block_sum until all have finished reading.",
    ],
)
def normalize_rows(rng: Generator, rows: int, cols: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32) + 2
    exact = x.astype(float)
    out = Out((exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + 1e-5))
    return Launch(x, out, cols, grid=rows, block=64, atol=1e-4)


@exercise(
    sizes=[(2, 32), (1, 3), (3, 33), (9, 301)],
    hints=[
        "First each lane finds the largest of the columns lane, lane + 32, lane + 64 and so on.",
        "Start from -INFINITY, not 0: a row may be all negative, and a lane may get no column.",
        "Then shuffle as in warp_total, with fmaxf in place of +. Lane 0 writes the result.",
    ],
)
def row_max(rng: Generator, rows: int, cols: int) -> Launch:
    x = rng.standard_normal((rows, cols), dtype=np.float32)
    x[-1] -= 10
    budgets = [
        Budget(
            f"shared_store_requests + {ATOMICS}",
            at_most=0,
            advice="Shuffles are enough here: use no shared memory and no atomics.",
        ),
        Budget(
            "global_load_requests",
            at_most=2 * rows * (blocks(cols, WARP) + 1),
            advice="The 32 lanes should read their row together, 32 neighbours at a time.",
        ),
        Budget(
            "global_store_requests",
            at_most=2 * rows,
            advice="Combine the lanes' values with shuffles, and store each result once.",
            quiet=True,
        ),
    ]
    return Launch(
        x, Out(x.max(axis=1)), rows, cols, grid=blocks(rows, 2), block=64, budgets=budgets
    )


@exercise(
    sizes=[(3, 1, 32), (70, 1, 64), (301, 2, 96), (5001, 2, 1024), (5001, 3, 256)],
    hints=[
        "The thread's lane is threadIdx.x % 32, and its warp is threadIdx.x / 32.",
        "Lane 0 of each warp stores its sum. After a barrier, warp 0 calls warp_sum again.",
        "There are only blockDim.x / 32 sums. The other lanes of warp 0 must contribute 0.",
    ],
)
def sum_fast(rng: Generator, n: int, grid: int, block: int) -> Launch:
    x = rng.uniform(-1, 2, n).astype(np.float32)
    budgets = [
        Budget(ATOMICS, at_most=grid, advice="One thread of each block adds to the total."),
        Budget("barriers", at_most=2 * grid * block // WARP, advice="Shuffles need no barriers."),
        Budget(
            "global_load_sectors",
            at_most=n / 4 + 4,
            advice="Read in a grid-stride loop, so that a warp's reads are coalesced.",
        ),
        by_shuffles(grid * block // WARP),
        in_parallel(
            blocks(n, grid * block) + 3, "Add up the warps' sums with shuffles too, in warp 0."
        ),
    ]
    total = Out(x.sum(dtype=float), start=np.zeros(1, np.float32))
    return Launch(x, total, n, grid=grid, block=block, budgets=budgets)
