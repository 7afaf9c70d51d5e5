"""`array[key]`: views for integers and slices, and a gathering kernel for a list of indices."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulab.arrays import copying
from gpulab.arrays.array import Array, on_device_of
from gpulab.arrays.creation import asarray, empty
from gpulab.arrays.layout import axes_in
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.ufuncs import where
from gpulab.errors import BadIndex


def get_item(array: Array, key: Any) -> Array:
    items = _spelled_out(array, key)
    lists = [place for place, item in enumerate(items) if not _is_simple(item)]
    if not lists:
        return array._view(array._layout.indexed(items))
    if len(lists) > 1 or any(isinstance(item, numbers.Integral) for item in items):
        raise BadIndex("Beside a list of indices, the other axes can only have slices.")
    (axis,), indices = lists, items[lists[0]]
    items[axis] = slice(None)
    return take(array._view(array._layout.indexed(items)), indices, axis)


def set_item(array: Array, key: Any, values: Any) -> None:
    is_mask = getattr(key, "dtype", None) == np.bool_ and key.shape == array.shape
    if is_mask and np.ndim(values) == 0:
        where(key, np.array(values, array.dtype), array, out=array)
        return
    items = _spelled_out(array, key)
    if not all(map(_is_simple, items)):
        raise BadIndex("Assign to slices, or one number to a mask of the array's shape.")
    copying.assign(array._view(array._layout.indexed(items)), values)


def take(array: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Array:
    """The entries at `indices` along `axis`, or of the flattened array."""
    with on_device_of(array, indices):
        source = asarray(array, order="C")
        source = source.reshape(-1) if axis is None else source
        (axis,) = axes_in(axis, source.shape)
        chosen = _checked(indices, source.shape[axis])
        before, (length, *after) = source.shape[:axis], source.shape[axis:]
        out = empty((*before, *chosen.shape, *after), source.dtype)
        if out.size:
            words, out_words = copying.as_words(source), copying.as_words(out)
            sizes = out_words.size, length, chosen.size, math.prod(words.shape[axis + 1 :])
            kernel = library("array/take")[f"take<{c_type(words.dtype)}>"]
            kernel(words, chosen, out_words, *sizes, grid=blocks(sizes[0], BLOCK), block=BLOCK)
    return out


def _checked(indices: ArrayLike, length: int) -> Array:
    """A GPU would not notice an index that is out of bounds, so they are all looked at first."""
    given = indices if isinstance(indices, Array) else np.asarray(indices)
    if given.size and given.dtype.kind not in "iu":
        advice = " To choose by a mask, use gl.where." * (given.dtype.kind == "b")
        raise BadIndex(f"Indices must be integers, not {given.dtype}.{advice}")
    for index in (int(given.min()), int(given.max())) if given.size else ():
        if not -length <= index < length:
            raise BadIndex(f"Index {index} is out of bounds for an axis of length {length}.")
    return asarray(given, np.int64, order="C")


def _is_simple(item: Any) -> bool:
    return isinstance(item, numbers.Integral | slice | None) and not isinstance(item, bool)


def _spelled_out(array: Array, key: Any) -> list[Any]:
    """The key with a slice for each axis that `...` stands for, or that it leaves out."""
    items = list(key) if isinstance(key, tuple) else [key]
    dots = [place for place, item in enumerate(items) if item is Ellipsis]
    missing = array.ndim - sum(item is not None for item in items) + len(dots)
    if missing < 0 or len(dots) > 1:
        raise BadIndex(f"{key!r} is too many indices for an array of the shape {array.shape}.")
    place = dots[0] if dots else len(items)
    items[place : place + 1] = [slice(None)] * missing
    return items
