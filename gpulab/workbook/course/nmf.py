"""The exercises of 09_nmf.ipynb."""

from typing import Any

import numpy as np
from numpy.random import Generator

from gpulab.arrays.creation import asarray
from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import WARP, by_shuffles, in_parallel, launch_1d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise


def _problem(rng: Generator, rows: int, cols: int, rank: int) -> list[np.ndarray]:
    """x, w and h."""
    return [rng.random(shape, np.float32) for shape in [(rows, cols), (rows, rank), (rank, cols)]]


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _step(x: np.ndarray, w: np.ndarray, h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, w, h = (each.astype(float) for each in (x, w, h))
    w = w * _ratio(x @ h.T, w @ h @ h.T)
    return w, h * _ratio(w.T @ x, w.T @ w @ h)


def _loss(x: np.ndarray, w: np.ndarray, h: np.ndarray) -> float:
    return float(((x - w.astype(float) @ h) ** 2).sum())


@exercise(
    sizes=[(3, 1.0), (7, 1e-12), (7, 1e-32), (300, 1.0)],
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
    return Launch(*arguments, **launch_1d(n), budgets=[in_parallel(5)])


@exercise(
    sizes=[(3, 4, 2, False), (3, 4, 2, True), (150, 131, 3, False)],
    hints=[
        "Call update twice: first with w and its two products, then with h and its two.",
        "Work out h @ h.T first, which is only rank by rank. The same goes for w.T @ w.",
    ],
)
def plain_step(rng: Generator, rows: int, cols: int, rank: int, zero_denominators: bool) -> Call:
    x, w, h = _problem(rng, rows, cols, rank)
    if zero_denominators:  # which `update` copes with, and a plain division does not
        w[0] = h[:, 0] = 0
    new_w, new_h = _step(x, w, h)
    budgets = [
        Budget("copied_bytes", at_most=0, advice="Leave the arrays on the device."),
        Budget("peak_bytes", at_most=x.nbytes / 2, advice="w @ h is as large as x. Use brackets."),
    ]
    outputs = Out(new_w, start=w), Out(new_h, start=h)
    return Call(asarray(x), *outputs, kernels=["rescale"], budgets=budgets * (rows > 100))


@exercise(
    sizes=[
        (2, 2, 2, 1.0, False),
        (3, 2, 2, 1.0, False),
        (3, 3, 2, 1.0, True),
        (5, 3, 3, 1e-6, False),
        (5, 3, 3, 1e-15, False),
        (21, 5, 8, 1.0, True),
        (9, 37, 2, 1.0, False),
    ],
    hints=[
        "The loop reads the whole row, and the last line writes to it. What must lie between?",
        "No thread may return before the barrier. Guard the loop instead, and return after it.",
        "As in exercise 1, test the denominator itself, and write 0 where it is not above 0.",
    ],
)
def update_w(
    rng: Generator, rows: int, rank: int, block_rows: int, scale: float, zero_denominators: bool
) -> Launch:
    x, w, h = _problem(rng, rows, 6, rank)
    x, h = x * np.float32(scale), h * np.float32(scale)  # other units for the data, with the same w
    if zero_denominators:
        w[1] = h[-1] = 0  # a blank picture, and a blank part
    arguments = Out(_step(x, w, h)[0], start=w), x @ h.T, h @ h.T, rows, rank
    launch: dict[str, Any] = {"grid": blocks(rows, block_rows), "block": (rank, block_rows)}
    return Launch(*arguments, **launch, budgets=[in_parallel(2 * rank + 3)])


@exercise(
    sizes=[(2, 3, 2, 1), (5, 3, 2, 2), (3, 2, 1, 4), (150, 45, 3, 17)],
    hints=[
        "A thread adds up w[row, j] * x[row, col] over its rows, in a local variable.",
        "A grid-stride loop divides the rows: start at blockIdx.z, and step by gridDim.z.",
        "Other slices add to the same element of out, so the last line must be an atomicAdd.",
    ],
)
def add_wtx(rng: Generator, rows: int, cols: int, rank: int, slices: int) -> Launch:
    x, w, start = _problem(rng, rows, cols, rank)
    advice = "Each slice should add up its own rows, and then make one atomicAdd."
    budgets = [
        Budget("global_atomics", at_most=slices * rank * cols, advice=advice),
        in_parallel(2 * blocks(rows, slices) + 1, "Divide the rows evenly among the slices."),
    ]
    return Launch(
        *(w, x, Out(start + w.T.astype(float) @ x, start=start), rows, cols, rank),
        grid=(blocks(cols, 32), rank, slices),
        block=32,
        budgets=budgets,
    )


@exercise(
    sizes=[(2, 3, 1, 1.0, 32), (5, 9, 3, 1.0, 64), (23, 31, 4, 1.0, 96), (23, 31, 4, 1e-3, 64)],
    hints=[
        "A thread works out its element of w @ h in a loop, subtracts it from x[i], and squares.",
        "All 32 threads of a warp must take part in a shuffle. Let the surplus ones hold a 0.",
        "After shuffling down by 16, 8, 4, 2 and 1, the first thread of each warp has its sum.",
    ],
)
def add_loss(rng: Generator, rows: int, cols: int, rank: int, noise: float, block: int) -> Launch:
    x, w, h = _problem(rng, rows, cols, rank)
    x = w @ h + np.float32(noise) * x
    loss, grid = _loss(x, w, h), blocks(x.size, block)
    warps = grid * block // WARP
    return Launch(
        *(x, w, h, Out(2 * loss, start=loss, dtype=np.float64), rows, cols, rank),
        grid=grid,
        block=block,
        budgets=[
            Budget("global_atomics", at_most=warps, advice="Add up each warp's squares first."),
            by_shuffles(warps),
            in_parallel(2 * rank + 3),
        ],
        rtol=5e-4,
        atol=0,
    )


def _results(x: np.ndarray, w: np.ndarray, h: np.ndarray, steps: int) -> list[tuple[Any, ...]]:
    """What `factorise` returns if it stops after 0, 1, ... `steps` steps."""
    results, losses = [(w, h, np.zeros(0))], []
    for _ in range(steps):
        w, h = _step(x, w, h)
        losses.append(_loss(x, w, h))
        results.append((w, h, np.array(losses)))
    return results


@exercise(
    sizes=[
        (4, 3, 2, "never"),
        (9, 7, 3, "just at step 1"),
        (4, 3, 4, "just at step 2"),
        (4, 3, 4, "just not at step 2"),
        (3, 2, 4, "exactly"),
        (19, 14, 5, "just not at step 3"),
    ],
    hints=[
        "Upload the three arrays with gl.asarray, and call loss_of once before the loop.",
        "In the loop: a step, its loss, and the test. Keep the new loss for the next test.",
    ],
)
def factorise(rng: Generator, rows: int, cols: int, max_iter: int, converges: str) -> Call:
    x, w, h = _problem(rng, rows, cols, 2)
    if converges == "exactly":  # one step takes the loss to 0, where it stays
        x[:] = 0
    results = _results(x, w, h, steps=max_iter + 1)
    losses = np.array([_loss(x, w, h), *results[-1][2]])
    changes = abs(np.diff(losses)) / (losses[:-1] + 1)
    tol = 0.0
    if converges.startswith("just"):  # so close that any other stopping rule decides otherwise
        change, margin = changes[int(converges[-1]) - 1], 0.98 if "not" in converges else 1.02
        tol = float(f"{change * margin:.3g}")
    steps = next((done for done in range(1, max_iter) if changes[done - 1] <= tol), max_iter)

    why = "max_iter is reached" if changes[steps - 1] > tol else "the loss has first converged"
    near_misses = {
        f"The values are right, but you stop after step {done}. Stop after step {steps}, where "
        f"{why}. The loss starts at {losses[0]:.4g}, and then is {_listed(losses[1:-1])}.": result
        for done, result in enumerate(results)
        if done != steps
    }
    too_long = "The list should hold the loss after each step, and not that of the start."
    near_misses[too_long] = (*results[steps][:2], losses[: steps + 1])
    once = x.nbytes + 2 * (w.nbytes + h.nbytes) + 16 * (steps + 1)
    advice = "Upload each array once, before the loop, and download w and h once, after it."
    return Call(
        *(x, w, h, max_iter, tol),
        returns=results[steps],
        result_type=(np.ndarray, np.ndarray, object),
        near_misses=near_misses,
        kernels=["update_w", "add_wtx"],  # those of `step`. The loss may be computed in any way
        budgets=[Budget("copied_bytes", at_most=once + x.nbytes // 2, advice=advice)],
    )


def _listed(losses: np.ndarray) -> str:
    return ", ".join(f"{loss:.4g}" for loss in losses)
