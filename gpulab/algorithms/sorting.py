"""Sorting each row of an array, with kernels/sort/bitonic.cu."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulab.algorithms.inputs import algorithm, numbers_in, packed
from gpulab.arrays.array import Array
from gpulab.arrays.creation import empty
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.errors import DataError

_STEPS_PER_PASS, _ITEMS = 3, 8  # as in the kernel
_TILE_BYTES = 32 * 1024
_LONGEST_ROW = 2**31


@algorithm
def sort_rows(x: ArrayLike, return_indices: bool = False) -> Any:
    """`x` sorted along its last axis, as by `numpy.sort`: NaN comes last.

    With `return_indices`, also where each value came from. Equal values keep their order.
    """
    given = numbers_in("x", x)
    if given.ndim == 0:
        raise DataError("x is a single number, which has no rows to sort.")
    if given.dtype.kind == "c":
        raise DataError(f"x cannot be sorted, because {given.dtype} has no order.")
    *leading, length = given.shape
    if length > _LONGEST_ROW:
        raise DataError(f"A row can have up to {_LONGEST_ROW:,} values, not {length:,}.")
    rows = packed(given, given.dtype).reshape(math.prod(leading), length)
    values = empty(given.shape, rows.dtype)
    indices = empty(given.shape, np.int64) if return_indices else None
    if rows.size:
        _sort_segments(rows, None, _log_size(length), length, values, indices)
    return (values, indices) if return_indices else values


def smallest(rows: Array, k: int) -> tuple[Array, Array]:
    """Top-k: the first `k` columns of `sort_rows(rows, True)`, without sorting the rest.

    It is a tournament: short segments are sorted, and the first k of each go on to the next round.
    """
    indices = None
    while True:
        length = rows.shape[1]
        log_size = _log_size(min(length, max(256, 8 * k)))
        whole_segments, rest = divmod(length, 2**log_size)
        shape = len(rows), whole_segments * k + min(rest, k)
        winners = empty(shape, rows.dtype), empty(shape, np.int64)
        _sort_segments(rows, indices, log_size, k, *winners)
        if length <= 2**log_size:
            return winners
        rows, indices = winners


def _log_size(length: int) -> int:
    """Of the smallest segment that holds `length` entries."""
    return max(_STEPS_PER_PASS, (length - 1).bit_length())


def _sort_segments(
    x: Array, x_indices: Array | None, log_size: int, k: int, values: Array, indices: Array | None
) -> None:
    """The arguments are as in `Segments`, in kernels/sort/entries.cuh."""
    rows, length = x.shape
    per_row = blocks(length, 2**log_size)
    entries = rows * per_row * 2**log_size
    segments = x, x_indices, values, indices, rows, length, per_row, log_size, k, values.shape[-1]
    entry, word = ("Entry64", np.uint64) if x.itemsize == 8 else ("Entry32", np.uint32)
    entry_bytes = 2 * np.dtype(word).itemsize
    tile = min(max(2**log_size, 1024), _TILE_BYTES // entry_bytes)
    log_tile = _log_size(tile)
    workspace = empty((entries, 2), word) if log_size > log_tile else None
    module = library("sort/bitonic")

    def sort_in_shared(last_stage: int, end_bit: int) -> None:
        module[f"sort_in_shared<{c_type(x.dtype)}>"](
            segments, workspace, last_stage, end_bit,
            grid=blocks(entries, tile), block=tile // _ITEMS, shared=tile * entry_bytes,
        )  # fmt: skip

    sort_in_shared(min(log_size, log_tile), 0)
    for stage in range(log_tile + 1, log_size + 1):
        end_bit = stage
        while end_bit > log_tile:
            module[f"merge_in_global<{entry}>"](
                workspace, blocks(length, tile) * tile, stage, log_size, end_bit,
                grid=entries // _ITEMS // BLOCK, block=BLOCK,
            )  # fmt: skip
            end_bit -= _STEPS_PER_PASS
        sort_in_shared(stage, end_bit)
