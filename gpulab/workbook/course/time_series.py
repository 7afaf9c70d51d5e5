"""The exercises of 13_time_series.ipynb."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.special import entr

from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import ATOMICS, in_parallel, launch_1d
from gpulab.workbook.exercises import Budget, Launch, Out, exercise


def _walks(rng: Generator, count: int, length: int) -> np.ndarray:
    return rng.standard_normal((count, length), dtype=np.float32).cumsum(axis=1)


def _windows(series: np.ndarray, width: int) -> np.ndarray:
    return sliding_window_view(series.astype(np.float64), width, axis=1)


def _stats(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    deviations = windows.std(axis=-1)
    return windows.mean(axis=-1), 1 / np.where(deviations > 0, deviations, np.inf)


def _search(
    rng: Generator, count: int, n_shapelets: int, length: int, width: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """The four inputs of a search, and its distance profiles."""
    series, shapelets = _walks(rng, count, length), _walks(rng, n_shapelets, width)
    shapelets = (shapelets - shapelets.mean(axis=1)[:, None]) / shapelets.std(axis=1)[:, None]
    windows = _windows(series, width)
    means, scales = (each.astype(np.float32) for each in _stats(windows))
    normalized = (windows - means[..., None]) * scales[..., None]
    profiles = np.sqrt(np.square(normalized[:, None] - shapelets[:, None]).mean(axis=-1))
    return [shapelets, series, means, scales], profiles


@exercise(
    sizes=[(1, 4, 3, 0), (2, 5, 3, 0), (2, 9, 7, 0), (3, 50, 11, 10_000)],
    hints=[
        "Guard against w >= count * windows, and take the pointer to the window from the text.",
        "Use two loops: one for the mean of window[k] - window[0], and one for the squares of what "
        "is left when that mean is subtracted too.",
        "Divide the squares by width, not by width - 1, and test for 0 before you take 1 / sqrtf.",
    ],
)
def window_stats(rng: Generator, count: int, length: int, width: int, offset: int) -> Launch:
    series = _walks(rng, count, length) + offset
    if width > 3:
        series[-1, -width:] = 0.1
    means, scales = _stats(_windows(series, width))
    arguments = series, Out(means), Out(scales), count, length, width
    budgets = [in_parallel(5 * width + 3, "Give each window a thread of its own.")]
    return Launch(*arguments, **launch_1d(means.size), budgets=budgets)


@exercise(
    sizes=[(1, 4, 4, 2), (1, 5, 5, 2), (2, 9, 7, 3), (3, 60, 43, 8)],
    hints=[
        "Element i belongs to the window i / segments, and to the segment i % segments.",
        "The segment starts at the unit s * width, which lies in the point s * width / segments. "
        "Go on from there while a point starts before the segment ends.",
        "Two ranges share min(their ends) - max(their starts) units.",
    ],
)
def segment_means(rng: Generator, count: int, length: int, width: int, segments: int) -> Launch:
    series = _walks(rng, count, length)
    units = np.repeat(_windows(series, width), segments, axis=-1)
    means = units.reshape(count, -1, segments, width).mean(axis=-1)
    own_points = Budget(
        "bytes",
        at_most=4 * means.size * (width / segments + 4),
        advice="Read each point that overlaps the segment once, and no other point: loop over "
        "points, not units, and multiply each by its weight. Keep the sum in a variable.",
    )
    return Launch(
        series, Out(means), count, length, width, segments,
        grid=2, block=4 if count < 3 else 32, budgets=[own_points],
    )  # fmt: skip


@exercise(
    sizes=[(1, 3, 2), (3, 2, 4), (50, 7, 6)],
    hints=[
        "Thread i has the window i / segments. There are total * segments symbols in all.",
        "Loop over the alphabet - 1 breakpoints, and count those that are strictly below z.",
    ],
)
def to_symbols(rng: Generator, total: int, segments: int, alphabet: int) -> Launch:
    # Halves and powers of two are exact in floats, so some values lie right on a breakpoint.
    pieces = rng.integers(-4, 5, (total, segments)).astype(np.float32) / 2
    means = rng.integers(-1, 2, total).astype(np.float32)
    scales = rng.choice(np.array([0, 0.5, 1, 2], np.float32), total)
    cutoffs = (np.arange(1, alphabet, dtype=np.float32) - alphabet // 2) / 2
    symbols = np.searchsorted(cutoffs, (pieces - means[:, None]) * scales[:, None])
    arguments = pieces, means, scales, cutoffs, Out(symbols), total, segments, alphabet
    return Launch(*arguments, **launch_1d(pieces.size), budgets=[in_parallel(2 * alphabet + 3)])


@exercise(
    sizes=[(1, 1, 5, 3), (2, 3, 8, 3), (3, 2, 41, 9)],
    hints=[
        "The window w is the thread's global index along x. Guard it.",
        "Series i starts at series[i * length], but its means start at means[i * windows].",
        "The result goes to out[(i * n_shapelets + s) * windows + w].",
    ],
)
def distance_profiles(
    rng: Generator, count: int, n_shapelets: int, length: int, width: int
) -> Launch:
    inputs, profiles = _search(rng, count, n_shapelets, length, width)
    launch = launch_1d(length - width + 1)
    launch["grid"] = launch["grid"], n_shapelets, count
    budgets = [in_parallel(4 * width + 1, "Give each window a thread of its own.")]
    return Launch(*inputs, Out(profiles), length, width, **launch, budgets=budgets)


@exercise(
    sizes=[
        (1, 1, 6, 3, 4),
        (2, 3, 7, 5, 4),
        (1, 1, 12, 3, 512),
        (1, 2, 300, 3, 256),
        (3, 2, 150, 40, 32),
    ],
    hints=[
        "All three loops over points or windows start at t, and go on in steps of blockDim.x.",
        "Start from INFINITY, the identity of min, for a thread without a window. It must "
        "still store its value for the tree, and reach every barrier.",
        "You need a barrier after the copies, and one before each level of the tree. The square "
        "root keeps the order, so take it once, at the very end.",
    ],
)
def best_match(
    rng: Generator, count: int, n_shapelets: int, length: int, width: int, block: int
) -> Launch:
    inputs, profiles = _search(rng, count, n_shapelets, length, width)
    once = Budget(
        "bytes",
        at_most=2 * 4 * count * n_shapelets * (3 * length + width),
        advice="Read the points and the shapelet from shared memory, and a window's mean and scale "
        "once, before its loop.",
    )
    copying = (length + width) // 2  # with the slack of `in_parallel`, one thread may do it all
    searching = blocks(length - width + 1, block) * (2 * width + 2)
    advice = "All threads should share the windows, and then reduce in a tree."
    return Launch(
        *(*inputs, Out(profiles.min(axis=2)), length, width),
        grid=(n_shapelets, count),
        block=block,
        shared=4 * (length + width + block),
        budgets=[
            once,
            in_parallel(copying + searching + 3 * block.bit_length(), advice),
            Budget(ATOMICS, at_most=0, advice="Reduce in a tree, without atomics.", quiet=True),
        ],
    )


@exercise(
    sizes=[(3, 1), (5, 2), (23, 7)],
    hints=[
        "The element's shapelet is element % n_shapelets, and its threshold is distances[element].",
        "One loop over the series can count three things: all the ones, the near series, and the "
        "ones among those. The far side is what is left.",
    ],
)
def split_gains(rng: Generator, count: int, n_shapelets: int) -> Launch:
    distances = rng.integers(0, count, (count, n_shapelets)).astype(np.float32) / 4
    labels = (rng.permutation(count) % 3 == 0).astype(np.int32)

    def entropy(side: np.ndarray) -> float:
        return entr(np.bincount(side) / len(side)).sum() / np.log(2)

    def gain(near: np.ndarray) -> float:
        after = near.sum() * entropy(labels[near]) + (~near).sum() * entropy(labels[~near])
        return entropy(labels) - after / count

    sides = distances.T[None] <= distances[..., None]
    gains = np.array([[gain(near) for near in row] for row in sides])
    arguments = distances, labels, Out(gains), count, n_shapelets
    return Launch(*arguments, **launch_1d(gains.size), budgets=[in_parallel(4 * count + 1)])
