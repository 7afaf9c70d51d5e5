"""The exercises of 09_nmf.ipynb."""

import numpy as np
from numpy.random import Generator

from gpulab.arrays.creation import asarray
from gpulab.arrays.library import blocks
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise


def _problem(rng: Generator, rows: int, cols: int, rank: int) -> list[np.ndarray]:
    """x, w and h."""
    return [rng.random(shape, np.float32) for shape in [(rows, cols), (rows, rank), (rank, cols)]]


def _step(x: np.ndarray, w: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, w, h = (each.astype(float) for each in (x, w, h))
    w = w * (x @ h.T) / (w @ h @ h.T)
    return w, h * (w.T @ x) / (w.T @ w @ h)


def _loss(x: np.ndarray, w: np.ndarray, h: np.ndarray) -> float:
    return float(((x - w.astype(float) @ h) ** 2).sum())


@exercise(
    sizes=[(3, 1.0), (7, 1e-12), (300, 1.0)],
    hints=[
        "One thread, one element, one guard. Then choose between two values with `? :`.",
        "Test the denominator itself, and write 0 where it is not above 0.",
    ],
)
def rescale(rng: Generator, n: int, scale: float) -> Launch:
    factor, numerator, denominator = rng.uniform(0.1, 1, (3, n)).astype(np.float32)
    numerator *= scale
    denominator *= scale
    expected = factor.astype(float) * numerator / denominator
    denominator[1::3] = expected[1::3] = 0
    arguments = Out(expected, start=factor), numerator, denominator, n
    return Launch(*arguments, grid=blocks(n, 64), block=64)


@exercise(
    sizes=[(3, 4, 2), (150, 131, 3)],
    hints=[
        "Call update twice: first with w and its two products, then with h and its two.",
        "Work out h @ h.T first, which is only rank by rank. The same goes for w.T @ w.",
    ],
)
def plain_step(rng: Generator, rows: int, cols: int, rank: int) -> Call:
    x, w, h = _problem(rng, rows, cols, rank)
    new_w, new_h = _step(x, w, h)
    budgets = [
        Budget("copied_bytes", at_most=0, advice="Leave the arrays on the device."),
        Budget("peak_bytes", at_most=x.nbytes / 2, advice="w @ h is as large as x. Use brackets."),
    ]
    outputs = Out(new_w, start=w), Out(new_h, start=h)
    return Call(asarray(x), *outputs, kernels=["rescale"], budgets=budgets * (rows > 100))


@exercise(
    sizes=[(2, 2), (3, 2), (21, 5), (9, 37)],
    hints=[
        "The loop reads the whole row, and the last line writes to it. What must lie between?",
        "No thread may return before the barrier. Guard the loop instead, and return after it.",
    ],
)
def update_w(rng: Generator, rows: int, rank: int) -> Launch:
    x, w, h = _problem(rng, rows, 6, rank)
    arguments = Out(_step(x, w, h)[0], start=w), x @ h.T, h @ h.T, rows, rank
    return Launch(*arguments, grid=blocks(rows, 2), block=(rank, 2))


@exercise(
    sizes=[(2, 3, 2, 1), (5, 3, 2, 2), (3, 2, 1, 4), (50, 45, 3, 7)],
    hints=[
        "A thread adds up w[row, j] * x[row, col] over its rows, in a local variable.",
        "A grid-stride loop shares the rows out: start at blockIdx.z, and step by gridDim.z.",
        "Other slices add to the same element of out, so the last line must be an atomicAdd.",
    ],
)
def add_wtx(rng: Generator, rows: int, cols: int, rank: int, slices: int) -> Launch:
    x, w, start = _problem(rng, rows, cols, rank)
    results = rank * cols
    advice = "Each slice should add up its own rows, and then make one atomicAdd."
    least, most = min(2, slices) * results, slices * results
    budget = Budget("global_atomics", at_least=least, at_most=most, advice=advice)
    return Launch(
        *(w, x, Out(start + w.T.astype(float) @ x, start=start), rows, cols, rank),
        grid=(blocks(cols, 32), rank, slices),
        block=32,
        budgets=[budget] * (rows == 50),
    )


@exercise(
    sizes=[(2, 3, 1, 1.0), (5, 9, 3, 1.0), (23, 31, 4, 1.0), (23, 31, 4, 1e-3)],
    hints=[
        "A thread works out its element of w @ h in a loop, subtracts it from x[i], and squares.",
        "All 32 threads of a warp must take part in a shuffle. Let the spare ones hold a 0.",
        "After shuffling down by 16, 8, 4, 2 and 1, the first thread of each warp has its sum.",
    ],
)
def add_loss(rng: Generator, rows: int, cols: int, rank: int, noise: float) -> Launch:
    x, w, h = _problem(rng, rows, cols, rank)
    x = w @ h + np.float32(noise) * x
    grid, loss = blocks(x.size, 64), Out(_loss(x, w, h), start=0, dtype=np.float64)
    budget = Budget("global_atomics", at_most=2 * grid, advice="Add up each warp's squares first.")
    return Launch(
        x, w, h, loss, rows, cols, rank, grid=grid, block=64, budgets=[budget], rtol=1e-3, atol=0
    )


@exercise(
    sizes=[(4, 3, 2, 0.0), (9, 7, 3, 1.0), (19, 14, 6, 0.045)],
    hints=[
        "Upload the three arrays with gl.asarray, and measure the loss before the loop.",
        "In the loop: a step, its loss, and the test. Keep the new loss for the next test.",
    ],
)
def factorise(rng: Generator, rows: int, cols: int, max_iter: int, tol: float) -> Call:
    x, *start = _problem(rng, rows, cols, 2)
    (w, h), losses = start, [_loss(x, *start)]
    while len(losses) <= max_iter:
        w, h = _step(x, w, h)
        losses.append(_loss(x, w, h))
        if abs(losses[-1] - losses[-2]) <= tol * (losses[-2] + 1):
            break
    once = x.nbytes + 2 * sum(each.nbytes for each in start) + 16 * len(losses)
    advice = "A kernel copies a NumPy array at every launch. Upload each one before the loop."
    return Call(
        *(x, *start, max_iter, tol),
        returns=(w, h, np.array(losses[1:])),
        budgets=[Budget("copied_bytes", at_most=once + x.nbytes // 2, advice=advice)],
    )
