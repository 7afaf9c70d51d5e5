"""The exercises of 11_neural_nets.ipynb."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, log_softmax

from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, empty_like
from gpulab.arrays.library import blocks
from gpulab.core.kernel import Kernel
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise

_NO_COPIES = Budget("copied_bytes", at_most=0, advice="Leave the arrays on the device.")


def _normal(rng: Generator, *shapes: int | tuple[int, int]) -> list[np.ndarray]:
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def _losses_and_delta(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    logs = log_softmax(logits.astype(float), axis=1)
    is_label = np.arange(logits.shape[1]) == labels[:, None]
    return -logs[is_label], (np.exp(logs) - is_label) / len(labels)


@exercise(
    sizes=[(1, 2, 0, 1), (3, 4, 0, 1), (3, 4, -500, 1), (70, 10, 0, 100)],
    hints=[
        "Three loops over the row: for the largest logit, for the total, and for delta.",
        "Start the largest at the row's first logit, not at 0: they may all be negative.",
        "In C, a comparison such as c == label is 1 or 0, so it can be subtracted.",
    ],
)
def cross_entropy(rng: Generator, rows: int, classes: int, mean: float, spread: float) -> Launch:
    logits = rng.normal(mean, spread, (rows, classes)).astype(np.float32)
    labels = rng.integers(classes, size=rows, dtype=np.int32)
    outputs = map(Out, _losses_and_delta(logits, labels))
    return Launch(logits, labels, *outputs, rows, classes, grid=blocks(rows, 32), block=32)


@exercise(
    sizes=[(2, 3, 1, 1), (7, 3, 2, 2), (53, 45, 3, 4)],
    hints=[
        "A thread keeps its column. Its first row is its y in the grid.",
        "It steps by gridDim.y * blockDim.y rows, and adds what it keeps to a local sum.",
        "hidden is never negative. A unit that was off is exactly 0, and passes nothing back.",
    ],
)
def relu_backward(rng: Generator, rows: int, cols: int, grid_y: int, block_y: int) -> Launch:
    delta, sums, start = _normal(rng, (rows, cols), (rows, cols), cols)
    masked, advice = delta.astype(float) * (sums > 0), "Add up a thread's rows in a variable first."
    return Launch(
        Out(masked, start=delta),
        np.maximum(sums, 0),
        Out(start + masked.sum(axis=0), start=start),
        *(rows, cols),
        grid=(blocks(cols, 32), grid_y),
        block=(32, block_y),
        budgets=[Budget("global_atomics", at_most=cols * grid_y * block_y, advice=advice)],
    )


@exercise(
    sizes=[(3, 2, 5, 2), (13, 7, 35, 3)],
    hints=[
        "The second layer's input is hidden, and the gradient for its output is delta.",
        "delta @ w2.T is the gradient for hidden. relu_backward turns it into the first layer's "
        "delta, in place, and adds the gradient for b1 to an array that must start as zeros.",
        "Return five arrays: losses, and the gradients for w1, b1, w2 and b2.",
    ],
)
def gradients(rng: Generator, rows: int, inputs: int, units: int, classes: int) -> Call:
    given = _normal(rng, (rows, inputs), (inputs, units), units, (units, classes), classes)
    x, w1, b1, w2, b2 = (each.astype(float) for each in given)
    labels, hidden = rng.integers(classes, size=rows, dtype=np.int32), np.maximum(x @ w1 + b1, 0)
    losses, delta = _losses_and_delta(hidden @ w2 + b2, labels)
    back = delta @ w2.T * (hidden > 0)
    return Call(
        *map(asarray, (given[0], labels, *given[1:])),
        returns=(losses, x.T @ back, back.sum(axis=0), hidden.T @ delta, delta.sum(axis=0)),
        kernels=["relu_backward"],
        budgets=[_NO_COPIES],
    )


@exercise(
    sizes=[3, 300],
    hints=[
        "The parameter moves by the new velocity, not by the old one.",
        "Keep the new velocity in a local variable, so that you need not read it back.",
    ],
)
def descend(rng: Generator, n: int) -> Launch:
    values, velocity, gradient = _normal(rng, n, n, n)
    rate, momentum = rng.uniform(0.1, 0.9, 2).round(2).tolist()
    speed = momentum * velocity.astype(float) - rate * gradient
    advice = "Keep the new velocity in a variable."
    return Launch(
        *(Out(values + speed, start=values), Out(speed, start=velocity), gradient),
        *(rate, momentum, n),
        grid=blocks(n, 64),
        block=64,
        budgets=[Budget("global_load_requests", at_most=3 * blocks(n, 32), advice=advice)],
    )


_DRAWS = (0, 1, 2, 2**20, 2**30)


def _tosses(kernel: Kernel, chances: Array) -> np.ndarray:
    """A row for each draw, and one for the first draw again, in other blocks."""
    rows = []
    for draw, block in [*((each, 64) for each in _DRAWS), (_DRAWS[0], 96)]:
        # One launch is twice as long, since a counter must not rely on n staying the same.
        given = asarray(np.tile(chances.get(), 2)) if draw == 1 else chances
        states, n = empty_like(given), len(given)
        kernel(given, states, draw, n, grid=blocks(n, block), block=block)
        rows.append(states.get()[: len(chances)])
    return np.array(rows)


@exercise(
    sizes=[(300, 0.5), (1000, 0.2)],
    hints=[
        "The counter must differ for every pair of an element and a draw.",
        "draw + i is not enough: element 1 of draw 0 would toss the coin of element 0 of draw 1. "
        "Nor is draw * n + i, since n changes from launch to launch.",
        "The counter has 64 bits, so each can have half. Widen draw before you shift it.",
    ],
)
def flip(rng: Generator, n: int, chance: float) -> Call:
    def verify(rows: np.ndarray) -> None:
        states, again = rows[:-1], rows[-1]
        share, leeway = states.mean(), 5 * np.sqrt(chance * (1 - chance) / states.size)
        assert np.array_equal(states[0], again), (
            "Draw 0 gave other tosses when it was launched again, in larger blocks. Build the "
            "counter from draw and i alone, and do not shift an int by 32: that is undefined."
        )
        assert abs(share - chance) < leeway, f"The share of ones is {share:.2f}, not {chance}."
        # By chance, a run of 100 tosses comes twice less than once in a billion checks.
        seen: dict[bytes, str] = {}
        for draw, row in zip(_DRAWS, states, strict=True):
            for i in range(n - 100):
                here = f"element {i} of draw {draw}"
                first = seen.setdefault(row[i : i + 100].tobytes(), here)
                assert first == here, (
                    f"The tosses from {here} on repeat those from {first} on. "
                    f"Draw 1 was launched with n = {2 * n}, and the others with n = {n}."
                )

    return Call(asarray(np.full(n, chance, np.float32)), via=_tosses, verify=verify)


def _rounded(chances: Array) -> Array:
    """Stands in for a toss, so that there is one right answer."""
    return (chances > 0.5).astype(np.float32)


@exercise(
    sizes=[(2, 3, 2), (13, 9, 5)],
    hints=[
        "Set seen, rebuilt, dream and dreamt in that order, and then grad_w, grad_a and grad_b.",
        "On the way down, use w.T and a. Call toss twice in all: on seen, and on rebuilt.",
        "The gradients use the hidden chances, not their tosses, which would only add noise.",
    ],
)
def contrast(rng: Generator, rows: int, visible: int, hidden: int) -> Call:
    given = (
        rng.random((rows, visible), np.float32),
        *_normal(rng, (visible, hidden), visible, hidden),
    )
    x, w, a, b = (each.astype(float) for each in given)
    seen = expit(x @ w + b)
    rebuilt = expit(seen.round() @ w.T + a)
    dream = rebuilt.round()
    dreamt = expit(dream @ w + b)
    grad_w, errors = (dream.T @ dreamt - x.T @ seen) / rows, ((x - rebuilt) ** 2).sum(axis=1)
    return Call(
        *map(asarray, given),
        keywords={"toss": _rounded},
        returns=(errors, grad_w, (dream - x).mean(axis=0), (dreamt - seen).mean(axis=0)),
        budgets=[_NO_COPIES],
    )
