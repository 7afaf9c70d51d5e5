"""The steps of a search for shapelets: a cheap shortlist, and then a score for each candidate."""

import math
from typing import NamedTuple

import numpy as np

from gpulab.algorithms.sorting import sort_rows
from gpulab.algorithms.timeseries.symbols import sax
from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, empty, zeros
from gpulab.arrays.library import BLOCK, blocks, c_type, library

_LETTERS = 4  # as in kernels/series/masking.cu
_SEGMENTS, _SHOWN = 8, 5  # the letters of a word, and those that a mask leaves
_LEAST_SIDE = 0.1  # the share of the series that the smaller side of a gap must have


class Classes(NamedTuple):
    """Series without labels are all of one class."""

    of_series: np.ndarray  # int32, from 0

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.of_series).astype(np.int32)

    @property
    def on_device(self) -> tuple[Array, Array]:
        return asarray(self.of_series), asarray(self.sizes)


def word_scores(
    points: Array, classes: Classes, length: int, masks: int, rng: np.random.Generator
) -> Array:
    """How promising each window of that length is, judged by its SAX word under random masks."""
    segments = min(_SEGMENTS, length)
    shown = min(_SHOWN, segments)
    symbols = sax(points, segments, _LETTERS, window=length)
    in_view = [rng.choice(segments, shown, replace=False) for _ in range(masks)]
    scores, different = empty(symbols.shape[:2], np.float32), _LETTERS**shown
    sizes = scores.size, scores.shape[1], segments, masks, shown, different
    words = symbols, asarray(in_view, np.int32), *sizes

    of_series, class_sizes = classes.on_device
    seen = zeros(blocks(len(points) * masks * different, 32), np.uint32)
    counts = zeros((len(class_sizes), masks, different), np.int32)
    totals = zeros((masks, different), np.int32)
    module, grid = library("series/masking"), blocks(scores.size, BLOCK)
    module.count_words(words, of_series, seen, counts, totals, grid=(grid, masks), block=BLOCK)
    module.score_words(
        words, of_series, class_sizes, counts, totals, scores, grid=grid, block=BLOCK
    )
    return scores


def shortlist(scores: Array, classes: Classes, length: int, count: int) -> np.ndarray:
    """Up to `count` rows of (series, start, length), with a like number from each class."""
    # A window is much like its neighbours, so only the best of each zone is considered.
    zone = min(max(1, length // 2), scores.shape[1])
    zones = blocks(scores.shape[1], zone)
    padded = empty((len(scores), zones * zone), np.float32)
    padded[:, : scores.shape[1]], padded[:, scores.shape[1] :] = scores, -math.inf
    zoned = padded.reshape(-1, zone)
    best, offsets = zoned.max(axis=1).get(), zoned.argmax(axis=1).get()

    ranked = np.argsort(-best, kind="stable")
    chosen = in_turns(ranked, classes.of_series[ranked // zones])[:count]
    starts = chosen % zones * zone + offsets[chosen]
    return np.column_stack([chosen // zones, starts, np.full(len(chosen), length)])


def split_scores(
    distances: Array, classes: Classes, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The information gain and the gap score of each column of (series, candidates).

    `sources` are the series that the candidates were cut from.
    """
    series, count = distances.shape
    ordered, order = sort_rows(distances.T, return_indices=True)
    gains, gaps = empty(count), empty(count)
    module, number = library("series/splits"), c_type(ordered.dtype)
    grid, own_classes = blocks(count, 32), asarray(classes.of_series[sources])
    module[f"information_gain<{number}>"](
        ordered, order, *classes.on_device, own_classes, count, series, gains, grid=grid, block=32
    )
    fewest = math.ceil(_LEAST_SIDE * series)
    module[f"gap_score<{number}>"](ordered, count, series, fewest, gaps, grid=grid, block=32)
    return gains.get(), gaps.get()


def in_turns(ranked: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`ranked` in a new order: the best of each class, then the second best of each, and so on."""
    turns = np.empty(len(ranked), np.int64)
    for each in np.unique(classes):
        turns[classes == each] = np.arange(np.count_nonzero(classes == each))
    return ranked[np.argsort(turns, kind="stable")]
