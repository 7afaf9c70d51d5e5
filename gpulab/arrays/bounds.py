"""Finding and naming an index that is out of bounds."""

from typing import Any

import numpy as np

from gpulab.arrays import reductions
from gpulab.arrays.base import ArrayBase, new_array
from gpulab.arrays.copying import download
from gpulab.arrays.index_arrays import Selection
from gpulab.arrays.planning import planned
from gpulab.core.readback import NOBODY_WAITS, Readback, new_readback
from gpulab.errors import BadIndex


def bounds_check(selection: Selection) -> tuple[Readback | None, tuple[Any, ...]]:
    """What the host waits for, if anything, and the kernel's argument for it."""
    if selection.is_in_bounds:
        return None, NOBODY_WAITS
    bad_blocks = new_readback(selection.array._descriptor.backend)
    return bad_blocks, bad_blocks.argument


def check_bounds(indices: ArrayBase | np.ndarray, length: int) -> None:
    if not indices.size:
        return
    if isinstance(indices, ArrayBase):
        indices = download(_least_and_greatest(indices))
    for index in int(indices.min()), int(indices.max()):
        if not -length <= index < length:
            raise BadIndex(f"Index {index} is out of bounds for an axis of length {length}.")


def name_bad_index(selection: Selection) -> None:
    """Raises for an index that is out of bounds. A kernel only says that there is one."""
    if not selection.is_in_bounds and all(each.size for each in selection.indices):
        for axis, indices in zip(selection.axes, selection.indices, strict=True):
            check_bounds(indices, selection.array.shape[axis])


@planned
def _least_and_greatest(indices: ArrayBase) -> ArrayBase:
    both = new_array(ArrayBase, 2, indices.dtype)
    reductions.min(indices, out=both[0, ...]), reductions.max(indices, out=both[1, ...])
    return both
