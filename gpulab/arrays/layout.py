"""Where an array's elements lie in memory. A view changes only this, and never moves data."""

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpulab.errors import ArgumentError, BadAxis, BadIndex, DataError

Ints = tuple[int, ...]
Shape = SupportsIndex | Sequence[SupportsIndex]
Axis = int | Ints | None


class Layout(NamedTuple):
    """Element (i, j, ...) starts `offset + i * strides[0] + j * strides[1] + ...` bytes in."""

    shape: Ints
    strides: Ints
    offset: int = 0

    def is_contiguous(self, itemsize: int) -> bool:
        """Whether the elements lie in C order, without gaps."""
        packed = itemsize
        for length, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            if length > 1 and stride != packed:
                return 0 in self.shape
            packed *= length
        return True

    def span(self, itemsize: int) -> tuple[int, int]:
        """The first byte that belongs to the array, and the one after the last."""
        extents = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low = self.offset + sum(extent for extent in extents if extent < 0)
        return low, low + sum(map(abs, extents)) + itemsize

    def select(self, axes: Iterable[int]) -> "Layout":
        axes = list(axes)
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return Layout(shape, strides, self.offset)

    def broadcast(self, shape: Ints) -> "Layout":
        """The caller has made sure that the shapes fit."""
        strides = (0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True))
        return Layout(shape, (0,) * (len(shape) - len(self.shape)) + tuple(strides), self.offset)

    def indexed(self, key: Any) -> "Layout":
        """NumPy's basic indexing: by integers, slices, None and `...`."""
        shape, strides, offset = [], [], self.offset
        axes = enumerate(zip(self.shape, self.strides, strict=True))
        for item in expand_key(key, self.shape):
            axis, (length, stride) = (0, (1, 0)) if item is None else next(axes)
            if item is None or isinstance(item, slice):
                chosen = range(length)[item or slice(None)]
                shape.append(len(chosen))
                strides.append(stride * chosen.step)
                offset += stride * chosen.start if chosen else 0
            elif -length <= item < length:
                offset += stride * (operator.index(item) % length)
            else:
                raise BadIndex(f"Index {item} is out of bounds for axis {axis} of {self.shape}.")
        return Layout(tuple(shape), tuple(strides), offset)

    def reshape(self, shape: Ints, itemsize: int) -> "Layout | None":
        """None if no strides can give this shape, so that it takes a copy."""
        if self.is_contiguous(itemsize):
            return Layout(shape, contiguous_strides(shape, itemsize), self.offset)
        lengths, (merged,) = merge_axes(self.shape, [self.strides])
        axes, strides = list(zip(lengths, merged, strict=True)), []
        left, stride = axes.pop()
        for length in reversed(shape):  # each new axis must be cut from one merged axis
            if left == 1 and axes:
                left, stride = axes.pop()
            if left % length:
                return None
            strides.append(stride)
            left, stride = left // length, stride * length
        return Layout(shape, tuple(reversed(strides)), self.offset)


@functools.lru_cache(maxsize=1024)
def contiguous_strides(shape: Ints, itemsize: int) -> Ints:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merge_axes(shape: Ints, strides: Sequence[Ints]) -> tuple[list[int], list[list[int]]]:
    """Joins axes that are evenly spaced in every array, so that kernels do less arithmetic."""
    lengths: list[int] = []
    results: list[list[int]] = [[] for _ in strides]
    for axis, length in enumerate(shape):
        if length == 1:
            continue
        pairs = list(zip(results, strides, strict=True))
        if lengths and all(merged[-1] == each[axis] * length for merged, each in pairs):
            length *= lengths.pop()
            for merged in results:
                merged.pop()
        lengths.append(length)
        for merged, each in pairs:
            merged.append(each[axis])
    return (lengths, results) if lengths else ([1], [[0] for _ in strides])


def can_broadcast(shape: Ints, larger: Ints) -> bool:
    pairs = zip(reversed(shape), reversed(larger), strict=False)
    return len(shape) <= len(larger) and all(ours in (1, theirs) for ours, theirs in pairs)


def expand_key(key: Any, shape: Ints) -> list[Any]:
    """An index with a slice for each axis that `...` stands for, or that it leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    dots = [position for position, item in enumerate(items) if item is Ellipsis]
    missing = len(shape) - sum(item is not None for item in items) + len(dots)
    if missing < 0 or len(dots) > 1:
        raise BadIndex(f"{key!r} is too many indices for an array of the shape {shape}.")
    position = dots[0] if dots else len(items)
    items[position : position + 1] = [slice(None)] * missing
    return items


def is_fortran(order: str) -> bool:
    if order not in ("C", "F", "c", "f"):
        raise ArgumentError(f'order must be "C" or "F", not {order!r}.')
    return order.upper() == "F"


def sizes_in(shape: Any, size: int | None = None) -> Ints:
    """A shape as users write it. If it is to hold `size` elements, one length may be -1."""
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise ArgumentError(f"A shape needs integers, not {shape!r}.") from None
    if size is not None and sizes.count(-1) == 1 and 0 not in sizes:
        sizes = tuple(size // -math.prod(sizes) if each == -1 else each for each in sizes)
    if sizes and min(sizes) < 0:
        raise ArgumentError(f"A shape cannot have a negative size, as {shape} does.")
    if size is not None and math.prod(sizes) != size:
        raise DataError(f"The shape {shape} cannot hold exactly {size} elements.")
    return sizes


def axes_in(axis: Any, shape: Ints, ndim: int | None = None) -> Ints:
    """One axis, several, or all for None, counted from 0. `ndim` includes axes to be added."""
    ndim = len(shape) if ndim is None else ndim
    try:
        return normalize_axis_tuple(range(ndim) if axis is None else axis, ndim)
    except (ValueError, TypeError):
        raise BadAxis(f"axis={axis!r} does not fit an array of the shape {shape}.") from None


def axis_in(axis: Any, shape: Ints, ndim: int | None = None) -> int:
    """As `axes_in`, for exactly one axis."""
    if axis is None or (np.iterable(axis) and not hasattr(axis, "__index__")):
        raise BadAxis(f"This takes one axis of the shape {shape}, not axis={axis!r}.")
    return axes_in(axis, shape, ndim)[0]
