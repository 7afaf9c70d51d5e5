"""The exercises of 08_vgg.ipynb."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray
from gpulab.arrays.library import blocks
from gpulab.core.kernel import Kernel, launch_listeners, listening
from gpulab.core.timing import StageTimer
from gpulab.workbook.course.common import in_parallel, launch_1d
from gpulab.workbook.course.layers import convolution, dense_product, windows_of
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise


def _pooled(x: np.ndarray) -> np.ndarray:
    return windows_of(x, 2, 2, 0).max(axis=(4, 5))


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits.astype(float) - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@exercise(
    sizes=[(1, 2), (2, 5), (3, 70)],
    hints=[
        "Guard first. Then unravel the index by the shape of out: pixel, then c, then image.",
        "In rgb the colour is the last axis. Divide by 255.0f, as 255 would round down to 0.",
    ],
)
def to_planes(rng: Generator, images: int, pixels: int) -> Launch:
    rgb = rng.integers(0, 256, (images, pixels, 3), np.uint8)
    mean, std = rng.uniform(0.2, 0.6, (2, 3)).astype(np.float32)
    planes = ((rgb / 255 - mean) / std).transpose(0, 2, 1)
    arguments = rgb, mean, std, Out(planes), images, pixels
    return Launch(*arguments, **launch_1d(planes.size), budgets=[in_parallel(4)])


@exercise(
    sizes=[(1, 1, 3, 2), (2, 2, 3, 2), (3, 5, 19, 5)],
    hints=[
        "A channel has nine weights: c is weight / 9, i is weight / 3 % 3, and j is weight % 3.",
        "Weight (i, j) lies over (row + i - 1, col + j - 1). Outside the picture, leave the 0.",
        "Store only if both the filter and the image exist. The bias comes before the ReLU.",
    ],
)
def conv_relu(rng: Generator, images: int, channels: int, filters: int, side: int) -> Launch:
    x, w, bias, result = convolution(rng, (images, channels, side, side), filters, 3, 1, 1)
    return Launch(
        *(x, w, bias, Out(np.maximum(result, 0)), images, channels, filters, side),
        grid=(blocks(images * side * side, 16), blocks(filters, 16)),
        block=(16, 16),
        defines={"TILE": 16},
    )


@exercise(
    sizes=[(1, 2, -5), (3, 6, 0), (5, 4, -3e38)],
    hints=[
        "The author's test has no negative number. What is the largest of -3, -5, -4 and -6?",
        "Start from the identity of max, which no float is below, or from one of the four.",
    ],
)
def pool(rng: Generator, planes: int, side: int, mean: float) -> Launch:
    x = rng.normal(mean, max(1, abs(mean) / 100), (planes, side, side)).astype(np.float32)
    result = _pooled(x[None])[0]
    return Launch(x, Out(result), planes, side, grid=blocks(result.size, 32), block=32)


@exercise(
    sizes=[(16, 16, 16, False), (16, 16, 10, False), (3, 5, 16, True), (19, 70, 21, True)],
    hints=[
        "The author's sizes are multiples of 16. With 10 outputs, which threads fill the tiles?",
        "A thread with no output still loads for the others, and must reach both barriers.",
        "Guard only the last two lines. The load from x then needs a test of its row.",
    ],
)
def dense(rng: Generator, rows: int, inputs: int, outputs: int, relu: bool) -> Launch:
    x, w, bias, result = dense_product(rng, rows, inputs, outputs)
    grid = blocks(outputs, 16), blocks(rows, 16)
    most = grid[0] * grid[1] * 8 * (2 * blocks(inputs, 16) + 2)
    advice = "Keep the tiles: in an iteration, a thread loads one value of x and one of w."
    return Launch(
        *(x, w, bias, Out(np.maximum(result, 0) if relu else result), rows, inputs, outputs, relu),
        grid=grid,
        block=(16, 16),
        budgets=[Budget("global_load_requests", at_most=most, advice=advice)],
    )


@exercise(
    sizes=[(1, 3, 0, 1), (1, 2, 1000, 1), (2, 3, -1000, 1), (37, 10, 0, 100)],
    hints=[
        "The largest float is about exp(88.7). What is infinity divided by infinity?",
        "Subtracting one number from all the logits of a row changes nothing: it cancels.",
        "Subtract the row's largest. Then no power exceeds 1, and their total is at least 1.",
    ],
)
def softmax(rng: Generator, rows: int, classes: int, mean: float, spread: float) -> Launch:
    logits = rng.normal(mean, spread, (rows, classes)).astype(np.float32)
    out = Out(_softmax(logits), start=-1)  # not NaN, which is what an overflow gives too
    return Launch(logits, out, rows, classes, grid=blocks(rows, 32), block=32)


_STAGES = {"conv_relu": "convolution", "pool": "pooling", "dense": "dense", "softmax": "softmax"}


class _WatchedTimer(StageTimer):
    """Notes the stages during which each kernel is launched."""

    def __init__(self) -> None:
        super().__init__()
        self.launches: list[tuple[str, list[str]]] = []
        self._running: list[str] = []

    @contextlib.contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        self._running.append(stage)
        with super().__call__(stage):
            yield
        self._running.pop()

    def note(self, kernel: Kernel, *arguments: Any, **shape: Any) -> None:
        self.launches.append((kernel.name, list(self._running)))


@exercise(
    sizes=[(2, (1,), 1), (3, (2, 1), 3)],
    hints=[
        "Two nested loops run the convolutions. The pooling belongs in the outer one.",
        "Count the dense layers with enumerate, and pass relu=False for the last one alone.",
    ],
)
def forward(rng: Generator, images: int, group_sizes: tuple[int, ...], dense_layers: int) -> Call:
    def layer(*shape: int) -> tuple[np.ndarray, np.ndarray]:
        w = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        return w.astype(np.float32), rng.normal(0, 0.5, shape[0]).astype(np.float32)

    side = 2 ** len(group_sizes)
    pictures = x = rng.standard_normal((images, 3, side, side), np.float32)
    groups: list[list[tuple[Array, Array]]] = []
    for size in group_sizes:
        groups.append([])
        for _ in range(size):
            w, bias = layer(5, x.shape[1], 3, 3)
            groups[-1].append((asarray(w), asarray(bias)))
            x = np.einsum("ncyxij,fcij->nfyx", windows_of(x, 3, 1, 1), w) + bias[:, None, None]
            x = np.maximum(x, 0)
        x = _pooled(x)
    x, head = x.reshape(images, -1), []
    for _ in range(dense_layers):
        w, bias = layer(7, x.shape[1])
        head.append((asarray(w), asarray(bias)))
        x = np.maximum(x, 0) @ w.T + bias
    timer = _WatchedTimer()

    def run(answer: Callable[..., Any], x: Array) -> Any:
        with listening(launch_listeners, timer.note):
            return answer(x, groups, head, timer)

    def verify(_: np.ndarray) -> None:
        for kernel, stages in timer.launches:
            stage, timed_as = _STAGES.get(kernel), set(stages) & set(_STAGES.values())
            assert stage is None or timed_as == {stage}, (
                f"A launch of {kernel} was timed as {' and '.join(stages) or 'nothing'}. "
                f"It should be timed as {stage}."
            )

    budget = Budget("copied_bytes", at_most=0, advice="Leave every array on the device.")
    return Call(
        asarray(pictures),
        via=run,
        returns=_softmax(x),
        result_type=Array,
        kernels=list(_STAGES),
        verify=verify,
        budgets=[budget],
    )


@exercise(
    sizes=[(6, 3), (7, 3), (2, 5), (50, 16)],
    hints=[
        "The author's batch size divides the number of images. How many batches of 3 hold 7?",
        "A slice may reach past the end of an array, so the last batch needs no code of its own.",
    ],
)
def classify(rng: Generator, count: int, batch_size: int) -> Call:
    # Each "image" is its own row of probabilities. None is class 0, which a skipped image gets.
    images = rng.dirichlet([0.01, 9, 9, 9], count)
    batches: list[int] = []

    def predict(batch: np.ndarray) -> np.ndarray:
        batches.append(len(batch))
        return batch.copy()

    def verify(_: np.ndarray) -> None:
        fewest = blocks(count, batch_size)
        assert len(batches) == fewest and max(batches) <= batch_size, (
            f"predict got batches of {batches}. It should get {fewest}, of at most {batch_size}."
        )

    labels = images.argmax(axis=1)
    return Call(predict, images, batch_size, returns=labels, verify=verify, on_host=True)
