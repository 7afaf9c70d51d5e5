"""NumPy's rules for keys with index arrays and masks, which turn each into a `Selection`."""

import operator
from typing import Any

import numpy as np

from gpulab.arrays.base import ArrayBase
from gpulab.arrays.bounds import check_bounds
from gpulab.arrays.compaction import nonzero
from gpulab.arrays.copying import convert, host_array, is_on_device
from gpulab.arrays.index_arrays import Selection
from gpulab.arrays.layout import Ints
from gpulab.core.buffer import View
from gpulab.errors import BadIndex

_ARRAYS = (ArrayBase, np.ndarray)


def items_of(key: Any) -> tuple[Any, ...]:
    """The parts of a key: basic ones, and arrays. One integer, such as an `argmax`, is basic."""
    return tuple(map(_item, key)) if isinstance(key, tuple) else (_item(key),)


def is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or type(item) in (int, slice)


def selection_for(array: ArrayBase, items: tuple[Any, ...]) -> Selection:
    """The basic items make a view, in which each array or mask is left whole axes to choose in."""
    left_out = array.ndim - sum(map(_axes_taken, items))
    if left_out < 0 or sum(item is Ellipsis for item in items) > 1:
        raise BadIndex(f"These are too many indices for an array of the shape {array.shape}.")
    basic: list[Any] = []
    chosen: list[tuple[Any, range]] = []  # each array, with its axes in the view
    # Where the items that count as advanced stand in the key, and in the view.
    places, firsts, axis = [], [], 0
    for place, item in enumerate(items):
        if type(item) is int or not is_basic(item):
            places.append(place)
            firsts.append(axis)
        if is_basic(item):
            basic.append(item)
            axis += left_out if item is Ellipsis else type(item) is not int
        else:
            basic += [slice(None)] * _axes_taken(item) or [None]  # True and False add an axis
            chosen.append((item, range(axis, axis + max(1, _axes_taken(item)))))
            axis = chosen[-1][1].stop
    if any(item is None or type(item) is int or item != slice(None) for item in basic):
        array = array._view(array._layout.indexed(tuple(basic)))
    # The indices' axes stay in their place if they stand together, and otherwise come first.
    are_together = places[-1] - places[0] == len(places) - 1
    return _selection(array, chosen, firsts[0] if are_together else 0)


def indices_by_axis(array: ArrayBase, key: Any) -> list[ArrayBase | None] | None:
    """For the usual keys, such as `rows` or `:, cols`, an index array or None for each item.

    They hold no number, so one plan serves a loop. Any other key gives None.
    """
    indices: list[Any] = []
    has_host_arrays = False
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice and item.start is item.stop is item.step is None:
            indices.append(None)
        elif isinstance(item, _ARRAYS) and item.dtype.kind == "i" and item.shape:
            indices.append(item)
            has_host_arrays |= isinstance(item, np.ndarray)
        else:
            return None
    if has_host_arrays:
        return [_uploaded(array, x) if isinstance(x, np.ndarray) else x for x in indices]
    return indices


def is_checked_by_kernels(indices: Any) -> bool:
    """They take int64, in which the largest uint64 would pass for negative."""
    return isinstance(indices, ArrayBase) and indices.dtype != np.uint64


def selection_by_axis(array: ArrayBase, *indices: ArrayBase | None) -> Selection:
    return selection_for(array, tuple(slice(None) if each is None else each for each in indices))


def along_axis(array: ArrayBase, indices: Any, axis: int) -> Selection:
    """What `take` chooses."""
    return _selection(array, [(integers_in(indices), range(axis, axis + 1))], axis)


def integers_in(indices: Any) -> Any:
    """The indices of `take`. There a mask is a mistake, since NumPy would read it as 0 and 1."""
    indices = _index_array(indices)
    if indices.dtype.kind == "b":
        raise BadIndex("Indices must be integers, not bool. To choose by a mask, write x[mask].")
    return indices


def beside(array: ArrayBase, indices: ArrayBase | np.ndarray) -> ArrayBase:
    """Indices or a mask from the host go to the array's device."""
    if isinstance(indices, ArrayBase):
        return indices
    view = View.empty(array._descriptor.backend, indices.shape, indices.dtype)
    view.write(host_array(indices))
    return ArrayBase(view)


def _uploaded(array: ArrayBase, indices: np.ndarray) -> ArrayBase:
    return beside(array, indices.astype(np.int64, copy=False))


def _selection(array: ArrayBase, chosen: list[tuple[Any, range]], position: int) -> Selection:
    axes: Ints = ()
    indices: tuple[ArrayBase, ...] = ()
    is_in_bounds = is_unique = True
    to_check = []
    for item, its_axes in chosen:
        lengths = array.shape[its_axes.start : its_axes.stop]
        axes += tuple(its_axes)
        if item.dtype.kind == "b":
            indices += _coordinates(array, item, lengths)
            continue
        is_unique = False
        if is_checked_by_kernels(item):
            is_in_bounds = False
        else:
            to_check.append((item, lengths[0]))
        indices += (_uploaded(array, item) if isinstance(item, np.ndarray) else item,)
    if all(each.size for each in indices):  # as in NumPy, unused indices are never out of bounds
        for item, length in to_check:
            check_bounds(item, length)
    return Selection(array, axes, indices, position, is_in_bounds, is_unique)


def _coordinates(array: ArrayBase, mask: Any, lengths: Ints) -> tuple[ArrayBase, ...]:
    if any(side not in (0, length) for side, length in zip(mask.shape, lengths, strict=False)):
        raise BadIndex(f"A mask of the shape {mask.shape} does not fit axes of {lengths}.")
    return nonzero(beside(array, mask if mask.ndim else mask[None]))


def _item(item: Any) -> Any:
    if is_basic(item):
        return item
    if not isinstance(item, bool) and not hasattr(item, "dtype") and hasattr(item, "__index__"):
        return operator.index(item)
    array = _index_array(item)
    return int(host_array(array)) if array.dtype.kind != "b" and not array.ndim else array


def _index_array(item: Any) -> Any:
    """Integers or a mask, left on the host or on the device."""
    array: Any = item
    if not isinstance(item, ArrayBase):
        array = convert(ArrayBase, item) if is_on_device(item) else host_array(item)
    if not array.size and not hasattr(item, "dtype"):  # an empty list has no type of its own
        return array.astype(np.int64)
    if array.dtype.kind not in "biu":
        found = array.dtype if array.ndim else repr(item)
        raise BadIndex(f"Indices must be integers, slices, None, ... or masks, not {found}.")
    return array


def _axes_taken(item: Any) -> int:
    if is_basic(item):
        return int(item is not None and item is not Ellipsis)
    return item.ndim if item.dtype.kind == "b" else 1
