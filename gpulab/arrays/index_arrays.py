"""The elements that index arrays select, and how kernels are told of them: see selection.cuh."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpulab.arrays import elementwise
from gpulab.arrays.base import (
    ArrayBase,
    first_element,
    misalignment,
)
from gpulab.arrays.copying import (
    WORDS,
    convert,
)
from gpulab.arrays.layout import Ints, Layout, merge_axes
from gpulab.errors import BadIndex

ITEMS = 4  # as in selection.cuh


class Selection(NamedTuple):
    """`array[key]`, for a key that comes down to one array of integers for each of some axes."""

    array: Any
    axes: Ints
    indices: tuple[ArrayBase, ...]
    position: int = 0  # of the index arrays' axes among the others, in the result
    is_in_bounds: bool = False  # known to be
    is_unique: bool = False  # known to name no element twice
    is_along: bool = False  # the one index array runs along the other axes too

    def layout(self) -> Layout:
        """The result's shape, with the array's strides, and 0 where the indices choose."""
        shape, strides, _ = self.array._layout
        if self.is_along:
            shape = tuple(1 if axis in self.axes else n for axis, n in enumerate(shape))
            return Layout(shape, strides).broadcast(_common_shape(shape, self.indices[0].shape))
        chosen, at = _common_shape(*(each.shape for each in self.indices)), self.position
        shape, strides, _ = self.array._layout.select(
            axis for axis in range(len(shape)) if axis not in self.axes
        )
        return Layout(
            shape[:at] + chosen + shape[at:], strides[:at] + (0,) * len(chosen) + strides[at:]
        )

    def spread(self, shape: Ints) -> list[ArrayBase]:
        """The index arrays as int64, broadcast to the result's shape."""
        after = 0 if self.is_along else self.array.ndim - len(self.axes) - self.position
        wide = (convert(ArrayBase, each, np.int64)[..., *[None] * after] for each in self.indices)
        return [each._view(each._layout.broadcast(shape)) for each in wide]


def struct_in_words(
    selection: Selection, layout: Layout, other: ArrayBase | None, flags: Layout | None = None
) -> tuple[np.dtype, str, Any, list[list[int]]]:
    """The widest word in which to move data to or from `other`, and `struct_of` for that word.

    With None, the data is one number again and again, and the word an integer that holds it.
    """
    widest = 8 if other is None else math.gcd(16, misalignment(other))
    array, spread, flat = selection.array, selection.spread(layout.shape), (0,) * len(layout.shape)
    flag_strides = flat if flags is None else flags.broadcast(layout.shape).strides
    # With an element's bytes as a last axis, that merges with a row which lies together in both.
    shape = (*layout.shape, array.itemsize)
    moved = [(*layout.strides, 1), (*(layout if other is None else other).strides, 1)]
    fixed = [(*strides, 0) for strides in (flag_strides, *(each.strides for each in spread))]
    lengths, (ours, theirs, *rest) = merge_axes(shape, moved + fixed)
    width = 1
    if ours[-1] == theirs[-1] == 1 and not any(each[-1] for each in rest):
        steps = [*ours[:-1], *theirs[:-1], *(array.strides[axis] for axis in selection.axes)]
        width = math.gcd(widest, lengths[-1], misalignment(array), *steps)
        lengths[-1], ours[-1], theirs[-1] = lengths[-1] // width, width, width
    arrays = [
        each._view(Layout(tuple(lengths), tuple(strides), each._offset))
        for each, strides in zip(spread, rest[1:], strict=True)
    ]
    operands = [tuple(each // width for each in theirs), tuple(rest[0])]
    merged = Layout(tuple(lengths), tuple(ours))
    return WORDS[width], *struct_of(selection, arrays, merged, operands, width)


def struct_of(
    selection: Selection, spread: list[ArrayBase], layout: Layout, operands: list[Ints], width: int
) -> tuple[str, Any, list[list[int]]]:
    """The type and members of a kernel's `Selection`, and the operands' strides to go with it."""
    array = selection.array
    own = tuple(stride // width for stride in layout.strides)
    index_strides = [tuple(stride // each.itemsize for stride in each.strides) for each in spread]
    lengths, strides = merge_axes(layout.shape, [own, *index_strides, *operands])
    if len(lengths) % 2:  # which halves the kernels to compile
        lengths, strides = [1, *lengths], [[0, *each] for each in strides]
    low, high = array._descriptor.span
    reaches = [sum(n * abs(s) for n, s in zip(lengths, each, strict=True)) for each in strides]
    index = elementwise.index_type(max(math.prod(lengths), high - low, array.size, *reaches))
    arrays = [
        ((first_element(each), [its]), array.shape[axis], array.strides[axis] // width)
        for each, its, axis in zip(spread, strides[1:], selection.axes, strict=False)
    ]
    changes = [any(along) for along in zip(*strides[1 : 1 + len(arrays)], strict=True)]
    index_lengths = [n if does else 1 for n, does in zip(lengths, changes, strict=True)]
    members = *map(elementwise.shape_struct, (lengths, index_lengths)), [strides[0]], arrays
    return f"Selection<{index}, {len(lengths)}, {len(arrays)}>", members, strides[1 + len(arrays) :]


def _common_shape(*shapes: Ints) -> Ints:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise BadIndex(f"Indices of the shapes {listed} cannot be broadcast together.") from None
