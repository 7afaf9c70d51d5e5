"""`np.add.at` and its like: a scatter in which every repeat of an index counts.

Atomics would add floats in another order on each run. So the updates are sorted by their target,
and a segmented scan combines those that share one.
"""

from typing import Any

import numpy as np

from gpulab.arrays.base import ArrayBase, on_device_of
from gpulab.arrays.copying import broadcast_values
from gpulab.arrays.gather import gather
from gpulab.arrays.index_arrays import Selection
from gpulab.arrays.keys import is_basic, items_of, selection_for
from gpulab.arrays.layout import Layout
from gpulab.arrays.scatter import scatter
from gpulab.errors import ArgumentError

# For each ufunc, the one that makes a single update of two.
COMBINED_BY: dict[np.ufunc, np.ufunc] = {
    np.add: np.add, np.subtract: np.add, np.multiply: np.multiply,
    np.maximum: np.maximum, np.minimum: np.minimum,
}  # fmt: skip


def scatter_reduce(ufunc: np.ufunc, array: Any, key: Any, values: Any) -> None:
    """`ufunc.at(array, key, values)`."""
    if not isinstance(array, ArrayBase):
        raise ArgumentError(f"A {type(array).__name__} cannot be updated from the device.")
    if all(map(is_basic, items := items_of(key))):  # which repeat nothing
        view = array._view(array._layout.indexed(items))
        ufunc(view, values, out=view)
        return
    selection = selection_for(array, items)
    xp = selection.array.__array_namespace__()
    old = gather(selection)  # this checks the bounds
    with on_device_of(array, values):
        values = values if np.isscalar(values) else xp.asarray(values)
        values = broadcast_values(xp.asarray(values, xp.result_type(array, values)), old.shape)
        if not old.size:
            return
        memory, targets = _targets(xp, selection)
    order = Selection(targets, (0,), (xp.argsort(targets),), is_in_bounds=True)
    targets, old, updates = (
        gather(order._replace(array=x.ravel())) for x in (targets, old, values)
    )
    stride = 1  # Kogge-Stone, until no run of equal targets is longer
    while (is_same := targets[stride:] == targets[:-stride]).any():
        combined = COMBINED_BY[ufunc](updates[:-stride], updates[stride:])
        xp.where(is_same, combined, updates[stride:], out=updates[stride:])
        stride *= 2
    # The last of each run has its whole update, and the last write wins.
    scatter(ufunc(old, updates, out=old), Selection(memory, (0,), (targets,), is_in_bounds=True))


def _targets(xp: Any, selection: Selection) -> tuple[Any, Any]:
    """The memory that the array spans as a vector, and where the selected elements are in it."""
    array, (shape, strides, _) = selection.array, selection.layout()
    low, high = array._layout.span(array.itemsize)
    memory = array._view(Layout(((high - low) // array.itemsize,), (array.itemsize,), low))
    offsets = xp.full(shape, array._offset - low)
    for along, stride in zip(xp.ix_(*map(xp.arange, shape)), strides, strict=True):
        offsets += along * stride
    for indices, axis in zip(selection.spread(shape), selection.axes, strict=True):
        offsets += xp.asarray(indices) % array.shape[axis] * array.strides[axis]
    return memory, offsets.ravel() // array.itemsize
