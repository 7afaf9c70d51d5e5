"""Launches kernels/array/reduce.cu, a segmented reduction, on an array of any strides."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpulab.arrays.base import A, first_element, new_array
from gpulab.arrays.copying import copy
from gpulab.arrays.layout import Layout, merge_axes
from gpulab.arrays.library import blocks, c_type, library

_THREADS = 256
_PER_THREAD = 32  # elements. Short sums also keep float32 about as accurate as pairwise summation.


class Reduction(NamedTuple):
    struct: str  # its type in reduce.cu
    state: np.dtype
    members: tuple[Any, ...]  # of that struct, starting with the identity
    second_pass: str = ""  # the type that reduces the partial results, if it is another


class _Split(NamedTuple):
    """The struct of that name in reduce.cu."""

    interleave: int
    threads_per_segment: int
    blocks_per_segment: int
    chunk: int


class _Plan(NamedTuple):
    segments: tuple[int, ...]  # the struct of that name
    split: _Split
    grid: int


def reduce_axes(
    array: A, axes: tuple[int, ...], reduction: Reduction, per_thread: int = _PER_THREAD
) -> A:
    """Reduces over those axes. An index counts through them in the order given."""
    kept = tuple(axis for axis in range(array.ndim) if axis not in axes)
    shape = tuple(array.shape[axis] for axis in kept)
    plan = _plan(Layout(array.shape, array.strides), array.itemsize, kept, axes, per_thread)
    if plan is None:
        last = tuple(range(len(kept), array.ndim))
        return reduce_axes(copy(array.transpose([*kept, *axes])), last, reduction)
    partials = plan.split.blocks_per_segment
    out = new_array(type(array), (*shape, partials) if partials > 1 else shape, reduction.state)
    if plan.grid:
        element = c_type(array.dtype) if array.dtype.names is None else f"{reduction.struct}::State"
        kernel = library("array/reduce")[f"reduce<{reduction.struct}, {element}>"]
        arguments = reduction.members, first_element(array), plan.segments, out, tuple(plan.split)
        kernel(*arguments, grid=plan.grid, block=_THREADS)
    if partials == 1:
        return out
    struct = reduction.second_pass or reduction.struct
    # The partial results are few, and one launch for them is quicker than two.
    second_pass = Reduction(struct, reduction.state, reduction.members[:1])
    return reduce_axes(out, (len(shape),), second_pass, 4 * _PER_THREAD)


def summation(dtype: np.dtype, transform: str = "Identity") -> Reduction:
    """The sum, in `dtype`, of what the operation `transform` makes of each element."""
    first, second = (f"TransformReduce<Add, {c_type(dtype)}, {t}>" for t in (transform, "Identity"))
    return Reduction(first, dtype, (dtype.type(0),), second)


@functools.lru_cache(maxsize=1024)
def _plan(
    layout: Layout, itemsize: int, kept: tuple[int, ...], axes: tuple[int, ...], per_thread: int
) -> _Plan | None:
    """None if the strides are more than the kernel can follow."""
    between, within = _merged(layout, itemsize, kept), _merged(layout, itemsize, axes)
    if len(between) > 2 or len(within) > 1:
        return None
    (_, outer_stride), (inner, inner_stride) = [(1, 0), *between][-2:]
    ((length, stride),) = within
    count = math.prod(layout.shape[axis] for axis in kept)

    interleave = min(32, _power_of_two(inner)) if abs(inner_stride) < abs(stride) else 1
    threads_per_segment = min(_THREADS // interleave, _power_of_two(blocks(length, 4)))
    chunk = threads_per_segment * per_thread
    blocks_per_segment = max(1, blocks(length, chunk))
    return _Plan(
        segments=(count, inner, outer_stride, inner_stride, length, stride),
        split=_Split(interleave, threads_per_segment, blocks_per_segment, chunk),
        grid=blocks(count, _THREADS // threads_per_segment) * blocks_per_segment,
    )


def _merged(layout: Layout, itemsize: int, axes: tuple[int, ...]) -> list[tuple[int, int]]:
    """The lengths and strides, in elements, of those axes once merged."""
    shape, strides, _ = layout.select(axes)
    if 0 in shape:
        return [(0, 0)]
    lengths, (merged,) = merge_axes(shape, [strides])
    return [(length, stride // itemsize) for length, stride in zip(lengths, merged, strict=True)]


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()
