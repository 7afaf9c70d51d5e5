"""Launches kernels/array/reduce.cu on an array of any strides."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpulab.array.array import Array, first_element
from gpulab.array.creation import empty
from gpulab.array.layout import merge_axes
from gpulab.array.library import blocks, c_type, library

_THREADS = 256
_PER_THREAD = 32  # elements. Short sums also keep float32 about as accurate as pairwise summation.


class Reduction(NamedTuple):
    struct: str  # its type in reduce.cu
    state: np.dtype
    members: tuple[Any, ...]  # of that struct, starting with the state of an empty line
    for_parts: str = ""  # the type that folds partial results, if it is another


def fold(array: Array, axes: tuple[int, ...], reduction: Reduction) -> Array:
    """Folds those axes away. Places are counted through them in the order given."""
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    shape = [array.shape[axis] for axis in kept]
    if len(_runs(array, kept)) > 2 or len(_runs(array, axes)) > 1:
        array = array.transpose([*kept, *axes]).copy()
        kept, axes = list(range(len(kept))), tuple(range(len(kept), array.ndim))
    (_, outer_stride), (inner, inner_stride) = [(1, 0), *_runs(array, kept)][-2:]
    ((length, stride),) = _runs(array, axes)
    count = math.prod(shape)

    across = min(32, _power_of_two(inner)) if abs(inner_stride) < abs(stride) else 1
    along = min(_THREADS // across, _power_of_two(blocks(length, 4)))
    part_length = along * _PER_THREAD
    parts = max(1, blocks(length, part_length))
    out = empty((count, parts), reduction.state)
    if count:
        element = "" if array.dtype.names is None else f"{reduction.struct}::State"
        kernel = library("array/reduce")[
            f"reduce<{reduction.struct}, {element or c_type(array.dtype)}>"
        ]
        lines = (count, inner, outer_stride, inner_stride, length, stride)
        grid = blocks(count, _THREADS // along) * parts
        shares = across, along, parts, part_length
        kernel(
            reduction.members, first_element(array), lines, out, *shares, grid=grid, block=_THREADS
        )
    if parts > 1:
        struct = reduction.for_parts or reduction.struct
        out = fold(out, (1,), Reduction(struct, reduction.state, reduction.members[:1]))
    return out.reshape(shape)


def adding(dtype: np.dtype, prepare: str = "Positive") -> Reduction:
    """The sum, in `dtype`, of what the operation `prepare` makes of each element."""
    plain = f"Fold<Add, {c_type(dtype)}, Positive>"
    return Reduction(plain.replace("Positive", prepare), dtype, (dtype.type(0),), plain)


def _runs(array: Array, axes: list[int] | tuple[int, ...]) -> list[tuple[int, int]]:
    """The lengths and strides, in elements, of those axes once merged."""
    shape, strides, _ = array._layout.select(axes)
    if 0 in shape:
        return [(0, 0)]
    lengths, (steps,) = merge_axes(shape, [strides])
    return [(n, step // array.itemsize) for n, step in zip(lengths, steps, strict=True)]


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()
