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
_SEGMENTS, _UNMASKED = 8, 5  # the letters of a word, and those that a mask leaves
_MIN_SIDE_FRACTION = 0.1  # the share of the series that the smaller side of a gap must have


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
    unmasked = min(_UNMASKED, segments)
    symbols = sax(points, segments, _LETTERS, window=length)
    kept_segments = [rng.choice(segments, unmasked, replace=False) for _ in range(masks)]
    scores, vocabulary = empty(symbols.shape[:2], np.float32), _LETTERS**unmasked
    sizes = scores.size, scores.shape[1], segments, masks, unmasked, vocabulary
    words = symbols, asarray(kept_segments, np.int32), *sizes

    of_series, class_sizes = classes.on_device
    seen = zeros(blocks(len(points) * masks * vocabulary, 32), np.uint32)
    counts = zeros((len(class_sizes), masks, vocabulary), np.int32)
    totals = zeros((masks, vocabulary), np.int32)
    module, grid = library("series/masking"), blocks(scores.size, BLOCK)
    module.count_words(words, of_series, seen, counts, totals, grid=(grid, masks), block=BLOCK)
    module.score_words(
        words, of_series, class_sizes, counts, totals, scores, grid=grid, block=BLOCK
    )
    return scores


def shortlist(scores: Array, classes: Classes, length: int, count: int) -> np.ndarray:
    """Up to `count` rows of (series, start, length), with a like number from each class."""
    # A window is much like its neighbours, so only the best in each bin of starts is considered.
    bin_width = min(max(1, length // 2), scores.shape[1])
    bins = blocks(scores.shape[1], bin_width)
    padded = empty((len(scores), bins * bin_width), np.float32)
    padded[:, : scores.shape[1]], padded[:, scores.shape[1] :] = scores, -math.inf
    binned = padded.reshape(-1, bin_width)
    best, offsets = binned.max(axis=1).get(), binned.argmax(axis=1).get()

    ranked = np.argsort(-best, kind="stable")
    chosen = round_robin(ranked, classes.of_series[ranked // bins])[:count]
    starts = chosen % bins * bin_width + offsets[chosen]
    return np.column_stack([chosen // bins, starts, np.full(len(chosen), length)])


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
    min_side = math.ceil(_MIN_SIDE_FRACTION * series)
    module[f"gap_score<{number}>"](ordered, count, series, min_side, gaps, grid=grid, block=32)
    return gains.get(), gaps.get()


def round_robin(ranked: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`ranked` in a new order: the best of each class, then the second best of each, and so on."""
    turns = np.empty(len(ranked), np.int64)
    for each in np.unique(classes):
        turns[classes == each] = np.arange(np.count_nonzero(classes == each))
    return ranked[np.argsort(turns, kind="stable")]
