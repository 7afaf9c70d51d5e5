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

_STEPS, _HELD = 3, 8  # per pass and per thread, as in the kernel
_CHUNK_BYTES = 32 * 1024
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
        _sort_pieces(rows, None, _bits_for(length), length, values, indices)
    return (values, indices) if return_indices else values


def smallest(rows: Array, count: int) -> tuple[Array, Array]:
    """The first `count` columns of `sort_rows(rows, True)`, without sorting the rest.

    It is a tournament: short pieces are sorted, and the best of each go on to the next round.
    """
    labels = None
    while True:
        length = rows.shape[1]
        bits = _bits_for(min(length, max(256, 8 * count)))
        whole_pieces, rest = divmod(length, 2**bits)
        shape = len(rows), whole_pieces * count + min(rest, count)
        values, indices = empty(shape, rows.dtype), empty(shape, np.int64)
        _sort_pieces(rows, labels, bits, count, values, indices)
        if length <= 2**bits:
            return values, indices
        rows, labels = values, indices


def _bits_for(length: int) -> int:
    return max(_STEPS, (length - 1).bit_length())


def _sort_pieces(
    rows: Array, labels: Array | None, bits: int, keep: int, values: Array, indices: Array | None
) -> None:
    count, length = rows.shape
    pieces = blocks(length, 2**bits)
    entries = count * pieces * 2**bits
    described = (rows, labels, values, indices, count, length, pieces, bits, keep, values.shape[-1])
    entry, word = ("LongEntry", np.uint64) if rows.itemsize == 8 else ("ShortEntry", np.uint32)
    entry_bytes = 2 * np.dtype(word).itemsize
    chunk = min(max(2**bits, 1024), _CHUNK_BYTES // entry_bytes)
    chunk_bits = _bits_for(chunk)
    unfinished = empty((entries, 2), word) if bits > chunk_bits else None
    module = library("sort/bitonic")

    def sort_chunks(stage: int, top: int) -> None:
        module[f"sort_chunks<{c_type(rows.dtype)}>"](
            described, unfinished, stage, top,
            grid=blocks(entries, chunk), block=chunk // _HELD, shared=chunk * entry_bytes,
        )  # fmt: skip

    sort_chunks(min(bits, chunk_bits), 0)
    for stage in range(chunk_bits + 1, bits + 1):
        top = stage
        while top > chunk_bits:
            module[f"sort_far<{entry}>"](
                unfinished, blocks(length, chunk) * chunk, stage, bits, top,
                grid=entries // _HELD // BLOCK, block=BLOCK,
            )  # fmt: skip
            top -= _STEPS
        sort_chunks(stage, top)
