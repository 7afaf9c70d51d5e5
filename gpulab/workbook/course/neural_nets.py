"""The exercises of 11_neural_nets.ipynb."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, log_softmax

from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, empty_like
from gpulab.arrays.library import blocks
from gpulab.core.kernel import Kernel
from gpulab.workbook.course.common import WARP, in_parallel, launch_1d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise
from gpulab.workbook.exercises.comparison import difference
from gpulab.workbook.exercises.watching import Stop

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
    budgets = [in_parallel(5 * classes + 3, "Give each row a thread of its own.")]
    return Launch(logits, labels, *outputs, rows, classes, **launch_1d(rows), budgets=budgets)


@exercise(
    sizes=[(2, 3, 1, 1), (7, 3, 2, 2), (153, 45, 6, 6)],
    hints=[
        "A thread keeps its column. Its first row is its y in the grid.",
        "It steps by gridDim.y * blockDim.y rows, and adds what it keeps to a local sum.",
        "hidden is never negative. Where it is exactly 0, the activation gradient is 0.",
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
        budgets=[
            Budget("global_atomics", at_most=cols * grid_y * block_y, advice=advice),
            in_parallel(3 * blocks(rows, grid_y * block_y), "All threads along y share the rows."),
        ],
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
        result_type=(Array,) * 5,
        kernels=["relu_backward"],
        budgets=[_NO_COPIES],
    )


@exercise(
    sizes=[(3, 32), (70, 32), (300, 64)],
    hints=[
        "The parameter moves by the new velocity, not by the old one.",
        "Keep the new velocity in a local variable, so that you need not read it back.",
    ],
)
def descend(rng: Generator, n: int, block: int) -> Launch:
    values, velocity, gradient = _normal(rng, n, n, n)
    rate, momentum = rng.uniform(0.1, 0.9, 2).round(2).tolist()
    new_velocity = momentum * velocity.astype(float) - rate * gradient
    advice = "Read each array once. Keep the new velocity in a variable."
    return Launch(
        *(Out(values + new_velocity, start=values), Out(new_velocity, start=velocity), gradient),
        *(rate, momentum, n),
        grid=blocks(n, block),
        block=block,
        budgets=[Budget("global_load_requests", at_most=3 * blocks(n, WARP), advice=advice)],
    )


_DRAWS = (0, 1, 2, 2**20, 2**30)
# Multiples of `draw` that look large enough, but that an int index can reach.
_TOO_SMALL = (*(2**power for power in range(7, 31)), *(10**power for power in range(3, 10)))


def _uniform(counters: np.ndarray) -> np.ndarray:
    """The notebook's generator."""
    z = (counters.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return (z >> 40) / 2**24


def _samples(kernel: Kernel, chances: Array) -> np.ndarray:
    """A row for each draw, and one for the first draw again, in other blocks."""
    certain = (np.arange(70) % 3 == 0).astype(np.float32)
    outcome = np.full_like(certain, np.nan)
    kernel(certain, outcome, 0, len(certain), grid=2, block=48)
    if mistake := difference("states", outcome, certain, (0, 0)):
        raise Stop(f"With chances of 1, 0, 0, 1, 0, 0 and so on, {mistake}")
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
        "draw + i is not enough: element 1 of draw 0 would get the number of element 0 of draw 1. "
        "Nor is draw * n + i, since n changes from launch to launch.",
        "The counter has 64 bits, so each can have half. Widen draw before you shift it.",
    ],
)
def flip(rng: Generator, n: int, chance: float) -> Call:
    def verify(rows: np.ndarray) -> None:
        states, again = rows[:-1], rows[-1]
        share, leeway = states.mean(), 5 * np.sqrt(chance * (1 - chance) / states.size)
        assert np.array_equal(states[0], again), (
            "Draw 0 gave other samples when it was launched again, in larger blocks. Build the "
            "counter from draw and i alone, and do not shift an int by 32: that is undefined."
        )
        assert abs(share - chance) < leeway, f"The share of ones is {share:.2f}, not {chance}."
        # By chance, a run of 100 samples comes twice less than once in a billion checks.
        seen: dict[bytes, str] = {}
        for draw, row in zip(_DRAWS, states, strict=True):
            for i in range(n - 100):
                here = f"element {i} of draw {draw}"
                first = seen.setdefault(row[i : i + 100].tobytes(), here)
                assert first == here, (
                    f"The samples from {here} on repeat those from {first} on. "
                    f"Draw 1 was launched with n = {2 * n}, and the others with n = {n}."
                )
        if np.array_equal(states[0], _uniform(np.arange(n)) < np.float32(chance)):
            for first_counter in _TOO_SMALL:
                repeated = _uniform(first_counter + np.arange(n)) < np.float32(chance)
                assert not np.array_equal(states[1], repeated), (
                    f"Draw 1 starts at the counter {first_counter:,}. In a longer launch, element "
                    f"{first_counter:,} of draw 0 would use it too. n may be any int."
                )

    chances = asarray(np.full(n, chance, np.float32))
    return Call(chances, via=_samples, verify=verify, budgets=[in_parallel(2)])


def _rounded(chances: Array) -> Array:
    """Replaces the sampling, so that there is one right answer."""
    return (chances > 0.5).astype(np.float32)


@exercise(
    sizes=[(2, 3, 2), (43, 9, 5)],
    hints=[
        "Set the four names of the first table in their order, and then the three gradients.",
        "On the way down, use w.T and a. Sample twice: the hidden units, then the visible ones.",
        "The gradients use the hidden probabilities, not samples, which would only add noise.",
    ],
)
def contrast(rng: Generator, rows: int, visible: int, hidden: int) -> Call:
    given = (
        rng.random((rows, visible), np.float32),
        *_normal(rng, (visible, hidden), visible, hidden),
    )
    x, w, a, b = (each.astype(float) for each in given)
    h_data = expit(x @ w + b)
    reconstruction = expit(h_data.round() @ w.T + a)
    v_model = reconstruction.round()
    h_model = expit(v_model @ w + b)
    grad_w = (v_model.T @ h_model - x.T @ h_data) / rows
    errors = ((x - reconstruction) ** 2).sum(axis=1)
    advice = "Use no loop: a sum of products over the rows is a matrix product."
    return Call(
        *map(asarray, given),
        keywords={"toss": _rounded},
        returns=(errors, grad_w, (v_model - x).mean(axis=0), (h_model - h_data).mean(axis=0)),
        budgets=[_NO_COPIES, Budget("launches", at_most=70, advice=advice, quiet=True)],
    )
