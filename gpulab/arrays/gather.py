"""Reading and writing through index arrays, with the kernels of kernels/array/gather.cu."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.arrays import reductions
from gpulab.arrays.base import (
    ArrayBase,
    as_scalar,
    may_overlap,
    new_array,
    on_device_of,
)
from gpulab.arrays.copying import (
    assign,
    broadcast_values,
    convert,
    copy,
    download,
    host_array,
    pointer_as,
    reshape,
)
from gpulab.arrays.index_arrays import Selection, struct_in_words, struct_of
from gpulab.arrays.layout import Layout
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.planning import planned
from gpulab.core.fast_path import Late
from gpulab.core.plan import derived
from gpulab.core.readback import NOBODY_WAITS, Readback, new_readback
from gpulab.errors import BadIndex

_ITEMS = 4  # as in gather.cu


def gathering(select: Callable[..., Selection]) -> Callable[..., Any]:
    """The function that reads what `select` chooses. Its plans spare each call that choice."""

    @planned
    def start(*arguments: Any) -> tuple[ArrayBase, Readback | None]:
        return _gather(select(*arguments))

    def gather(*arguments: Any) -> Any:
        out, bad_blocks = start(*arguments)
        if bad_blocks and bad_blocks.wait():
            _name_bad_index(select(*arguments))
        return out

    return gather


def scattering(select: Callable[..., Selection]) -> Callable[..., None]:
    """Likewise, the function that writes there. It takes the values before the other arguments.

    Nothing is written if an index is out of bounds. Of repeated indices the last one wins.
    """

    @functools.partial(planned, variables={int, float})
    def start(values: Any, arguments: tuple[Any, ...]) -> Readback | None:
        return _scatter(select(*arguments), values)

    def scatter(values: Any, *arguments: Any) -> None:
        if not isinstance(values, (ArrayBase, int, float)):
            values = as_values(select(*arguments).array, values)
        bad_blocks = start(values, arguments)
        if bad_blocks and bad_blocks.wait():
            _name_bad_index(select(*arguments))

    return scatter


gather = gathering(lambda selection: selection)
scatter = scattering(lambda selection: selection)


def as_values(array: ArrayBase, values: Any) -> ArrayBase:
    """On the array's device and of its type, cast as in an assignment."""
    if isinstance(values, ArrayBase) and values.dtype == array.dtype:
        return values
    with on_device_of(array, values):
        if not (isinstance(values, Late) or np.isscalar(values)):
            return convert(ArrayBase, values, array.dtype)
        number = new_array(ArrayBase, (), array.dtype)
    assign(number, values)
    return number


def check_bounds(indices: ArrayBase | np.ndarray, length: int) -> None:
    if not indices.size:
        return
    if isinstance(indices, ArrayBase):
        indices = download(_least_and_greatest(indices))
    for index in int(indices.min()), int(indices.max()):
        if not -length <= index < length:
            raise BadIndex(f"Index {index} is out of bounds for an axis of length {length}.")


def _name_bad_index(selection: Selection) -> None:
    """Raises for an index that is out of bounds. A kernel only says that there is one."""
    if not selection.is_in_bounds and all(each.size for each in selection.indices):
        for axis, indices in zip(selection.axes, selection.indices, strict=True):
            check_bounds(indices, selection.array.shape[axis])


@planned
def _least_and_greatest(indices: ArrayBase) -> ArrayBase:
    both = new_array(ArrayBase, 2, indices.dtype)
    reductions.min(indices, out=both[0, ...]), reductions.max(indices, out=both[1, ...])
    return both


def _gather(selection: Selection) -> tuple[ArrayBase, Readback | None]:
    array, layout = selection.array, selection.layout()
    out = as_scalar(new_array(type(array), layout.shape, array.dtype))
    if not (out.size and array.size):
        _name_bad_index(selection)
        return out, None
    bad_blocks, report = _bounds_check(selection)
    word, struct, members, _ = struct_in_words(selection, layout, out)
    kernel = library("array/gather")[f"gather<{c_type(word)}, {struct}>"]
    source, target = pointer_as(array, word), pointer_as(out, word)
    grid = blocks(out.nbytes // word.itemsize, BLOCK * _ITEMS)
    kernel(source, members, target, report, grid=grid, block=BLOCK)
    return out, bad_blocks


def _scatter(selection: Selection, values: Any) -> Readback | None:
    array, layout = selection.array, selection.layout()
    array._buffer.check_writable()

    def apart(operand: ArrayBase) -> ArrayBase:
        return copy(operand) if may_overlap(operand, array) else operand

    source = None  # a number travels as an argument, which saves a launch
    if isinstance(values, Late | int | float) and array.dtype.kind in "biuf":
        values = derived(functools.partial(_repeated, array.dtype), values)
    else:
        source = broadcast_values(apart(as_values(array, values)), layout.shape)
    if not (math.prod(layout.shape) and array.size):
        _name_bad_index(selection)
        return None
    indices = (apart(convert(ArrayBase, each, np.int64)) for each in selection.indices)
    selection = selection._replace(indices=tuple(indices))
    bad_blocks, report = _bounds_check(selection)
    is_overwritten = _inspect(selection, layout, source, report)

    word, struct, members, strides = struct_in_words(selection, layout, source, is_overwritten)
    operand: tuple[Any, ...]
    if source is None:
        kind, operand = "Number<unsigned long long>", (values,)
    else:
        kind = f"{struct}::Operand<const {c_type(word)}>"
        operand = (pointer_as(source, word), [strides[0]])
    grid = blocks(math.prod(layout.shape) * array.itemsize // word.itemsize, BLOCK * _ITEMS)
    library("array/gather")[f"scatter<{c_type(word)}, {struct}, {kind}>"](
        pointer_as(array, word), members, operand, (is_overwritten, [strides[1]]), report,
        grid=grid, block=BLOCK,
    )  # fmt: skip
    return bad_blocks


def _repeated(dtype: np.dtype, number: float) -> int:
    """Eight bytes that are filled with the number. A narrower word takes the first of them."""
    return int.from_bytes(host_array(number, dtype).tobytes() * (8 // dtype.itemsize), "little")


def _bounds_check(selection: Selection) -> tuple[Readback | None, tuple[Any, ...]]:
    """What the host waits for, if anything, and the kernel's argument for it."""
    if selection.is_in_bounds:
        return None, NOBODY_WAITS
    bad_blocks = new_readback(selection.array._descriptor.backend)
    return bad_blocks, bad_blocks.argument


def _inspect(
    selection: Selection, layout: Layout, values: ArrayBase | None, report: tuple[Any, ...]
) -> ArrayBase | None:
    """Checks the bounds, and finds the writes that a later one overwrites, as far as need be."""
    # Along an axis on which no index changes, all writes fare alike.
    spread = selection.spread(layout.shape)
    shape = tuple(
        1 if layout.strides[axis] and not any(each.strides[axis] for each in spread) else length
        for axis, length in enumerate(layout.shape)
    )
    can_differ = values is not None and any(
        n > 1 and stride for n, stride in zip(shape, values.strides, strict=True)
    )
    can_conflict = can_differ and not selection.is_unique
    if selection.is_in_bounds and not can_conflict:
        return None

    # One block of zeros holds the table, which stays under half full, and then the flags.
    count, table, is_overwritten = math.prod(shape), None, None
    bits, entry = count.bit_length() + 1, np.dtype(np.uint32 if count < 2**32 else np.uint64)
    if can_conflict:
        zeros = new_array(ArrayBase, (entry.itemsize << bits) + count, bool)
        zeros._gpulab_view.clear()
        table, is_overwritten = pointer_as(zeros[:-count], entry), reshape(zeros[-count:], shape)
    struct, members, _ = struct_of(selection, spread, Layout(shape, layout.strides), [], 1)
    kernel = library("array/gather")[f"inspect_indices<{c_type(entry)}, {struct}>"]
    kernel(members, table, bits, is_overwritten, report, grid=blocks(count, BLOCK), block=BLOCK)
    return is_overwritten
