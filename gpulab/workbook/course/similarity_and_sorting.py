"""The exercises of 12_similarity_and_sorting.ipynb."""

from typing import Any

import numpy as np
from numpy.random import Generator

from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import in_parallel, launch_1d, launch_2d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise


def _points(rng: Generator, rows: int, cols: int, dims: int, offset: int) -> tuple[Any, ...]:
    """The arguments of a distance kernel."""
    x, y = ((offset + rng.normal(size=(n, dims))).astype(np.float32) for n in (rows, cols))
    distances = np.square(x[:, None].astype(np.float64) - y).sum(axis=2)
    return x, y, Out(distances), rows, cols, dims


@exercise(
    sizes=[(2, 2, 1, 0), (2, 3, 2, 0), (3, 2, 2, 10_000), (19, 37, 11, 0)],
    hints=[
        "Take col from the .x of the built-in variables and row from their .y, and guard both.",
        "Both arrays hold one point per row: dimension k of y[col] is y[col * dims + k].",
        "Keep the sum in a local float, add each difference times itself, and store it once.",
    ],
)
def pair_distances(rng: Generator, rows: int, cols: int, dims: int, offset: int) -> Launch:
    arguments = _points(rng, rows, cols, dims, offset)
    return Launch(*arguments, **launch_2d(rows, cols), budgets=[in_parallel(3 * dims + 1)])


@exercise(
    sizes=[(2, 3, 2, 16), (19, 35, 37, 16), (40, 64, 64, 32)],
    hints=[
        "Thread (tx, ty) loads dimension start + tx of x[top + ty], and the same of y[left + ty].",
        "Store 0 for whatever lies outside x or y. No thread may return early, for all must load "
        "and reach both barriers: one after loading, and one after adding up.",
        "The thread's own pair is row ty of the tile of x, and row tx of the tile of y. Pad the "
        "rows of the second tile by one float.",
    ],
)
def tiled_distances(rng: Generator, rows: int, cols: int, dims: int, tile: int) -> Launch:
    grid = blocks(cols, tile), blocks(rows, tile)
    loads = grid[0] * grid[1] * blocks(dims, tile) * 2 * tile**2
    budgets = [
        Budget(
            "global_load_sectors",
            at_most=loads / 4,
            advice="Load each value once per block, with threadIdx.x along the dimensions.",
        ),
        Budget(
            "shared_load_bank_conflicts + shared_store_bank_conflicts",
            at_most=0,
            advice="A warp reads down a column of a tile, all in one bank. Pad the rows by 1.",
        ),
    ]
    return Launch(
        *_points(rng, rows, cols, dims, offset=1000),
        grid=grid,
        block=(tile, tile),
        defines={"TILE": tile},
        budgets=budgets if tile == 32 else [],
    )


@exercise(
    sizes=[(2, 2, 1), (8, 2, 1), (8, 4, 2), (256, 64, 8)],
    hints=[
        "A thread has nothing to do if it is past the end, or if its partner comes before it.",
        "In C, == binds more tightly than &. Keep the brackets in (i & size) == 0.",
        "Read both values into variables first. Then a swap is two stores.",
    ],
)
def bitonic_step(rng: Generator, n: int, size: int, distance: int) -> Launch:
    keys, i = rng.permutation(n).astype(np.float32), np.arange(n)
    takes_smaller = (i & distance == 0) == (i & size == 0)
    pairs = keys, keys[i ^ distance]
    after = np.where(takes_smaller, np.minimum(*pairs), np.maximum(*pairs))
    block = 6 if n < 10 else 48
    arguments = Out(after, start=keys), n, size, distance
    return Launch(*arguments, grid=blocks(n, block), block=block, budgets=[in_parallel(5)])


@exercise(
    sizes=[4, 7, 1100],
    hints=[
        "Use two loops. For n = 8, (size, distance) is (2, 1), (4, 2), (4, 1), (8, 4), (8, 2) and "
        "(8, 1).",
        "Pass `keys` itself to bitonic_step, with a grid that gives each of the n values a thread.",
    ],
)
def bitonic_sort(rng: Generator, count: int) -> Call:
    values = rng.standard_normal(count, dtype=np.float32)
    values[[0, -1]] = 9, -9  # so that they are never in order by chance
    on_device = Budget("copied_bytes", at_most=16 * count, advice="Keep the keys on the device.")
    return Call(values, returns=np.sort(values), kernels=["bitonic_step"], budgets=[on_device])


@exercise(
    sizes=[(1, 4, 4), (2, 7, 8), (2, 13, 3), (3, 100, 64)],
    hints=[
        "The two loops of bitonic_sort go outside, and the loop over the positions inside them.",
        "A barrier goes before each step and after the last. Keep it out of the innermost loop, "
        "which some threads go through more often than others.",
        "a counts as larger than b if a > b, or if a == b and a's index is larger. Swap the "
        "indices whenever you swap the keys.",
    ],
)
def sort_in_block(rng: Generator, rows: int, length: int, block: int) -> Launch:
    x = rng.integers(-length // 3, length // 3, (rows, length)).astype(np.float32)  # with ties
    x[0, 0] = np.inf
    padded = 1 << (length - 1).bit_length()
    outputs = Out(np.sort(x)), Out(np.argsort(x, kind="stable"))
    once = Budget("bytes", at_most=12 * x.size, advice="Sort in shared memory alone.")
    stages = padded.bit_length() - 1
    accesses = (8 * stages * (stages + 1) // 2 + 6) * blocks(padded, block)
    divided = in_parallel(accesses, "In each step, the threads should share the positions.")
    return Launch(
        *(x, *outputs, length, padded),
        grid=rows,
        block=block,
        shared=8 * padded,
        budgets=[once, divided],
    )


@exercise(
    sizes=[(2, 3, 1), (2, 3, 3), (3, 6, 3), (5, 8, 4), (70, 30, 7)],
    hints=[
        "The label of neighbour i is labels[indices[row * length + i]].",
        "For each of the k neighbours, count how many of the k have its label.",
        "Go from the nearest to the furthest, and change the winner only for a larger count.",
    ],
)
def vote(rng: Generator, rows: int, length: int, k: int) -> Launch:
    indices = rng.random((rows, length)).argsort().astype(np.int32)
    labels = rng.choice(np.array([-4, 2, 700], np.int32), length)
    winners = [max(votes, key=votes.count) for votes in labels[indices[:, :k]].tolist()]
    budgets = [in_parallel(4 * k * k + 1, "Give each row a thread of its own.")]
    return Launch(
        indices, labels, Out(winners), rows, length, k, **launch_1d(rows), budgets=budgets
    )
