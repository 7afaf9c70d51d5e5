"""The exercises of 10_elm.ipynb."""

import numpy as np
from numpy.random import Generator

from gpulab.arrays.creation import asarray
from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import in_parallel, launch_2d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise
from gpulab.workbook.exercises.comparison import difference


def _normal(rng: Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _layer(rng: Generator, rows: int, features: int, neurons: int) -> tuple[np.ndarray, ...]:
    """x, w, the bias, and the h that they give."""
    x, bias = _normal(rng, rows, features), _normal(rng, neurons)
    w = _normal(rng, features, neurons) / features**0.5
    return x, w, bias, np.tanh(x.astype(float) @ w + bias)


def _system(rng: Generator, n: int, outputs: int, lower_triangle: float = np.nan) -> np.ndarray:
    """A Gram matrix with its lower triangle overwritten, and right-hand sides beside it."""
    h = _normal(rng, 3 * n, n)
    system = np.hstack([h.T @ h / n, _normal(rng, n, outputs)])
    system[np.tril_indices(n, -1)] = lower_triangle
    return system


@exercise(
    sizes=[(1, 2, 1), (3, 2, 4), (21, 19, 35)],
    hints=[
        "Add the bias of this thread's neuron first, and take tanhf of the whole.",
        "A row of h is `neurons` long. Threads beyond either edge of h must store nothing.",
    ],
)
def hidden(rng: Generator, rows: int, features: int, neurons: int) -> Launch:
    *inputs, h = _layer(rng, rows, features, neurons)
    grid = blocks(neurons, 16), blocks(rows, 16)
    return Launch(*inputs, Out(h), rows, features, neurons, grid=grid, block=(16, 16))


@exercise(
    sizes=[(2, 2, 1), (3, 4, 2), (37, 35, 19)],
    hints=[
        "Thread (x, y) loads row start + y of both: column top + x of h, left + x of the targets.",
        "Guard each load by its own row and column, and put 0 in the tile beyond the edges.",
        "The sum runs down column y of h_tile and column x of t_tile, between two barriers.",
    ],
)
def add_products(rng: Generator, rows: int, neurons: int, outputs: int) -> Launch:
    h, targets = _normal(rng, rows, neurons), _normal(rng, rows, outputs)
    before, grid = _normal(rng, neurons, outputs), (blocks(outputs, 16), blocks(neurons, 16))
    loaded = rows * (neurons * grid[0] + outputs * grid[1])  # a sector holds 8, at best
    advice = "In an iteration, a thread loads one element of each matrix, with x along a row."
    return Launch(
        h,
        targets,
        Out(before + h.T.astype(float) @ targets, start=before),
        rows,
        neurons,
        outputs,
        grid=grid,
        block=(16, 16),
        budgets=[
            Budget("global_load_sectors", at_most=20 + 0.35 * loaded, advice=advice),
            in_parallel(36 * blocks(rows, 16), "Each thread keeps one of the sums."),
        ],
    )


@exercise(
    sizes=[(2, 2, 2), (3, 3, 2), (5, 7, 4), (100, 75, 16)],
    hints=[
        "A block is below the diagonal if left is less than top. Test that before anything else.",
        "The sum belongs in row top + y and column left + x. Its mirror image has those swapped.",
        "A block on the diagonal computes both halves of its own tile, so it must not mirror.",
    ],
)
def add_gram(rng: Generator, rows: int, neurons: int, tile: int) -> Launch:
    h, before = _normal(rng, rows, neurons), _normal(rng, neurons, neurons)
    before, side = before + before.T, blocks(neurons, tile)
    warps = side * (side + 1) // 2 * blocks(tile * tile, 32)
    advice = "Only blocks on and above the diagonal should work, with two loads per iteration."
    most = warps * (2 * blocks(rows, tile) + 4)
    return Launch(
        h,
        Out(before + h.T.astype(float) @ h, start=before),
        rows,
        neurons,
        grid=(side, side),
        block=(tile, tile),
        defines={"TILE": tile},
        budgets=[Budget("global_load_requests", at_most=most, advice=advice)],
        atol=1e-4,
    )


@exercise(
    # NaN shows a read of the lower triangle, and a number shows a write to it.
    sizes=[(2, 1, 0, np.nan), (4, 2, 1, np.nan), (4, 2, 0, 7.0), (19, 3, 5, 7.0)],
    hints=[
        "A thread has work if its row is after k, its col is not before its row, and both exist.",
        "The formula needs three more elements. By symmetry, all of them are in row k.",
    ],
)
def eliminate(rng: Generator, n: int, outputs: int, k: int, lower_triangle: float) -> Launch:
    system, width = _system(rng, n, outputs, lower_triangle), n + outputs
    expected = system.astype(float)
    expected[k + 1 :] -= np.outer(expected[k, k + 1 : n] / expected[k, k], expected[k])
    expected[np.tril_indices(n, -1)] = lower_triangle

    def verify(result: np.ndarray) -> None:
        below = np.tri(n, width, -1, dtype=bool)
        changed = np.argwhere(below & ~np.isclose(result, system, 0, 0, equal_nan=True))
        assert not len(changed), (
            f"system{changed[0].tolist()} was changed, but it is below the diagonal. "
            "Update only the elements on or to the right of the diagonal."
        )
        mistake = difference("system", result, expected, (1e-4, 1e-5), system)
        assert not mistake, mistake

    out = Out(expected, start=system, compare=False)
    launch = launch_2d(n, width)
    return Launch(out, n, width, k, **launch, verify=verify, budgets=[in_parallel(5)])


@exercise(
    sizes=[(1, 1, 1), (3, 2, 4), (5, 1, 2), (45, 3, 32), (45, 2, 96)],
    hints=[
        "All threads loop over k together, from n - 1 down to 0. A row of system is `width` long.",
        "A thread updates the rows threadIdx.x, threadIdx.x + blockDim.x, ... before k.",
        "All read element k, which one thread wrote. So each step needs a barrier, the first too.",
    ],
)
def substitute(rng: Generator, n: int, outputs: int, threads: int) -> Launch:
    system = _system(rng, n, outputs)
    beta = np.linalg.solve(np.triu(system[:, :n]).astype(float), system[:, n:])
    most = outputs * (n + 1) * (blocks(n, min(threads, 32)) + 1)
    once = "Only one thread of the block should store beta[k]."
    advice = "The threads of a block should share the rows to update in each step."
    return Launch(
        system,
        Out(beta),
        n,
        outputs,
        grid=outputs,
        block=threads,
        shared=4 * n,
        budgets=[
            Budget("shared_store_requests", at_most=most, advice=advice),
            Budget("global_store_requests", at_most=beta.size, advice=once, quiet=True),
            in_parallel(n * (3 + 3 * blocks(n, threads)) // 2, advice),
        ],
    )


@exercise(
    sizes=[(2, 2), (4, 2), (5, 2), (250, 48)],
    hints=[
        "Loop over range(0, len(x), batch_size). A slice may reach past the end of an array.",
        "For each batch, call hidden_layer, add_gram and add_products. It has len(h) rows.",
        "Both kernels need a thread for each element of their output: **covering(*gram.shape).",
    ],
)
def sum_batches(rng: Generator, rows: int, batch_size: int) -> Call:
    features, neurons, outputs = (3, 4, 2) if rows < 10 else (30, 35, 18)
    x, w, bias, h = _layer(rng, rows, features, neurons)
    targets = _normal(rng, rows, outputs)
    floats = neurons * (neurons + outputs) + 2 * batch_size * (features + neurons + outputs)
    advice = "Keep only a batch of x, of h and of the targets on the device at a time."
    launches = 4 * blocks(rows, batch_size) + 4
    return Call(
        x,
        targets,
        asarray(w),
        asarray(bias),
        batch_size,
        returns=(h.T @ h, h.T @ targets),
        kernels=["hidden", "add_gram", "add_products"],
        budgets=[
            Budget("peak_bytes", at_most=4 * floats, advice=advice),
            Budget("launches", at_most=launches, advice="Fill each batch.", quiet=True),
        ],
        atol=1e-4,
    )
