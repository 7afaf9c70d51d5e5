"""Launches kernels/array/reduce.cu on an array of any strides."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gpulab.arrays.array import Array, first_element
from gpulab.arrays.creation import empty
from gpulab.arrays.layout import Layout, merge_axes
from gpulab.arrays.library import blocks, c_type, library

_THREADS = 256
_PER_THREAD = 32  # elements. Short sums also keep float32 about as accurate as pairwise summation.


class Reduction(NamedTuple):
    struct: str  # its type in reduce.cu
    state: np.dtype
    members: tuple[Any, ...]  # of that struct, starting with the state of an empty line
    for_parts: str = ""  # the type that folds partial results, if it is another


class _Plan(NamedTuple):
    lines: tuple[int, ...]  # the struct of that name
    shares: tuple[int, int, int, int]  # across, along, parts, part_length
    grid: int


def fold(
    array: Array, axes: tuple[int, ...], reduction: Reduction, per_thread: int = _PER_THREAD
) -> Array:
    """Folds those axes away. Places are counted through them in the order given."""
    kept = tuple(axis for axis in range(array.ndim) if axis not in axes)
    shape = tuple(array.shape[axis] for axis in kept)
    plan = _plan(Layout(array.shape, array.strides), array.itemsize, kept, axes, per_thread)
    if plan is None:
        last = tuple(range(len(kept), array.ndim))
        return fold(array.transpose([*kept, *axes]).copy(), last, reduction)
    parts = plan.shares[2]
    out = empty((*shape, parts) if parts > 1 else shape, reduction.state)
    if plan.grid:
        element = c_type(array.dtype) if array.dtype.names is None else f"{reduction.struct}::State"
        kernel = library("array/reduce")[f"reduce<{reduction.struct}, {element}>"]
        arguments = reduction.members, first_element(array), plan.lines, out, *plan.shares
        kernel(*arguments, grid=plan.grid, block=_THREADS)
    if parts == 1:
        return out
    struct = reduction.for_parts or reduction.struct
    # The parts are few, and one launch for them is quicker than two.
    of_parts = Reduction(struct, reduction.state, reduction.members[:1])
    return fold(out, (len(shape),), of_parts, 4 * _PER_THREAD)


@functools.lru_cache(maxsize=1024)
def _plan(
    layout: Layout, itemsize: int, kept: tuple[int, ...], axes: tuple[int, ...], per_thread: int
) -> _Plan | None:
    """None if the strides are more than the kernel can follow."""
    between, within = _runs(layout, itemsize, kept), _runs(layout, itemsize, axes)
    if len(between) > 2 or len(within) > 1:
        return None
    (_, outer_stride), (inner, inner_stride) = [(1, 0), *between][-2:]
    ((length, stride),) = within
    count = math.prod(layout.shape[axis] for axis in kept)

    across = min(32, _power_of_two(inner)) if abs(inner_stride) < abs(stride) else 1
    along = min(_THREADS // across, _power_of_two(blocks(length, 4)))
    parts = max(1, blocks(length, along * per_thread))
    return _Plan(
        lines=(count, inner, outer_stride, inner_stride, length, stride),
        shares=(across, along, parts, along * per_thread),
        grid=blocks(count, _THREADS // along) * parts,
    )


def adding(dtype: np.dtype, prepare: str = "Positive") -> Reduction:
    """The sum, in `dtype`, of what the operation `prepare` makes of each element."""
    plain = f"Fold<Add, {c_type(dtype)}, Positive>"
    return Reduction(plain.replace("Positive", prepare), dtype, (dtype.type(0),), plain)


def _runs(layout: Layout, itemsize: int, axes: tuple[int, ...]) -> list[tuple[int, int]]:
    """The lengths and strides, in elements, of those axes once merged."""
    shape, strides, _ = layout.select(axes)
    if 0 in shape:
        return [(0, 0)]
    lengths, (steps,) = merge_axes(shape, [strides])
    return [(n, step // itemsize) for n, step in zip(lengths, steps, strict=True)]


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()
