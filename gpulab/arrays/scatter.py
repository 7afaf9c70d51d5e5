"""Writing through index arrays, with the kernels of kernels/array/scatter.cu."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpulab.arrays.base import ArrayBase, may_overlap, misalignment, new_array, on_device_of
from gpulab.arrays.bounds import bounds_check, name_bad_index
from gpulab.arrays.copying import assign, broadcast_values, convert, copy, host_array, pointer_as
from gpulab.arrays.index_arrays import ITEMS, Selection, struct_in_words, struct_of
from gpulab.arrays.layout import Ints, Layout, contiguous_strides
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.planning import planned
from gpulab.core.buffer import View
from gpulab.core.fast_path import Late
from gpulab.core.plan import derived
from gpulab.core.readback import Readback

# Below these, each block inspects all writes for itself. A write counts four times if it needs the
# table, which then fits into the shared memory of any GPU.
_MOST_IN_A_BLOCK, _MOST_IN_ALL_BLOCKS = 2**14, 2**22
_THREADS = 1024


def scattering(select: Callable[..., Selection]) -> Callable[..., None]:
    """As `gathering`, for the function that writes. It takes the values first.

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
            name_bad_index(select(*arguments))

    return scatter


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


def _scatter(selection: Selection, values: Any) -> Readback | None:
    array, layout = selection.array, selection.layout()
    array._buffer.check_writable()

    def apart(operand: ArrayBase) -> ArrayBase:
        return copy(operand) if may_overlap(operand, array) else operand

    source = None  # a number travels as an argument, which saves a launch
    if isinstance(values, Late | int | float) and _moves_in_whole_numbers(array):
        values = derived(functools.partial(_repeated, array.dtype), values)
    else:
        source = broadcast_values(apart(as_values(array, values)), layout.shape)
    if not (math.prod(layout.shape) and array.size):
        name_bad_index(selection)
        return None
    indices = (apart(convert(ArrayBase, each, np.int64)) for each in selection.indices)
    selection = selection._replace(indices=tuple(indices))
    bad_blocks, report = bounds_check(selection)
    _launch(selection, layout, source, values, report)
    return bad_blocks


def _launch(
    selection: Selection, layout: Layout, source: ArrayBase | None, number: Any, report: Any
) -> None:
    module, spread = library("array/scatter"), selection.spread(layout.shape)
    shape, can_conflict = _writes(selection, spread, layout, source)
    flags = Layout(shape, contiguous_strides(shape, 1)) if can_conflict else None
    assignment_type, assignment, words = _assignment(selection, layout, source, number, flags)
    is_overwritten = None
    if can_conflict or not selection.is_in_bounds:
        count = math.prod(shape)
        writes_type, writes, _ = struct_of(selection, spread, Layout(shape, layout.strides), [], 1)
        bits = count.bit_length() + 1 if can_conflict else 0  # the table stays under half full
        cost, grid = 4 * count if can_conflict else count, blocks(words, _THREADS * ITEMS)
        if cost < _MOST_IN_A_BLOCK and cost * grid < _MOST_IN_ALL_BLOCKS:
            threads = min(_THREADS, 32 * blocks(words, 32))
            shared = 4 * (2**bits + blocks(count, 4)) if can_conflict else 0
            kernel = module[f"inspect_and_scatter<{assignment_type}, {writes_type}>"]
            kernel(assignment, writes, bits, report, grid=grid, block=threads, shared=shared)
            return
        entry = np.dtype(np.uint32 if count < 2**32 else np.uint64)
        table, is_overwritten = _zeros_for(entry, bits, count) if can_conflict else (None, None)
        kernel = module[f"inspect_writes<{c_type(entry)}, {writes_type}>"]
        conflicts = table, bits, is_overwritten
        kernel(writes, conflicts, report, grid=blocks(count, BLOCK), block=BLOCK)
    kernel = module[f"scatter<{assignment_type}>"]
    kernel(assignment, is_overwritten, report, grid=blocks(words, BLOCK * ITEMS), block=BLOCK)


def _assignment(
    selection: Selection,
    layout: Layout,
    source: ArrayBase | None,
    number: Any,
    flags: Layout | None,
) -> tuple[str, tuple[Any, ...], int]:
    """The type, members and size in words of the struct that stores `source`, or else `number`."""
    word, struct, members, strides = struct_in_words(selection, layout, source, flags)
    source_strides, flag_strides = strides
    values: tuple[Any, ...]
    if source is None:
        values_type, values = "Number<unsigned long long>", (number,)
    else:
        values_type = f"{struct}::Operand<const {c_type(word)}>"
        values = pointer_as(source, word), [source_strides]
    return (
        f"Assignment<{c_type(word)}, {struct}, {values_type}>",
        (pointer_as(selection.array, word), members, values, [flag_strides]),
        math.prod(layout.shape) * selection.array.itemsize // word.itemsize,
    )


def _writes(
    selection: Selection, spread: list[ArrayBase], layout: Layout, source: ArrayBase | None
) -> tuple[Ints, bool]:
    """The shape of the writes, and whether two may bring different values to one place."""
    # Along an axis on which no index changes, all elements fare alike.
    shape = tuple(
        1 if layout.strides[axis] and not any(each.strides[axis] for each in spread) else length
        for axis, length in enumerate(layout.shape)
    )
    if source is None or selection.is_unique:
        return shape, False
    return shape, any(n > 1 and stride for n, stride in zip(shape, source.strides, strict=True))


def _zeros_for(entry: np.dtype, bits: int, count: int) -> tuple[View, ArrayBase]:
    """The table and the flags, which one memset clears."""
    zeros = new_array(ArrayBase, (entry.itemsize << bits) + count, bool)
    zeros._gpulab_view.clear()
    return pointer_as(zeros[:-count], entry), zeros[-count:]


def _moves_in_whole_numbers(array: ArrayBase) -> bool:
    """Whether no word of up to eight bytes would cut an element."""
    widest = math.gcd(8, misalignment(array), *array.strides)
    return array.dtype.kind in "biuf" and widest >= array.itemsize


def _repeated(dtype: np.dtype, number: float) -> int:
    """Eight bytes that are filled with the number. A narrower word takes the first of them."""
    return int.from_bytes(host_array(number, dtype).tobytes() * (8 // dtype.itemsize), "little")
