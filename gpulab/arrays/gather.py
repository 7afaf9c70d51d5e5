"""Reading through index arrays, with the kernel of kernels/array/gather.cu."""

from collections.abc import Callable
from typing import Any

from gpulab.arrays.base import ArrayBase, as_scalar, new_array
from gpulab.arrays.bounds import bounds_check, name_bad_index
from gpulab.arrays.copying import pointer_as
from gpulab.arrays.index_arrays import ITEMS, Selection, struct_in_words
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.planning import planned
from gpulab.core.readback import Readback


def gathering(select: Callable[..., Selection]) -> Callable[..., Any]:
    """The function that reads what `select` chooses. Its plans spare each call that choice."""

    @planned
    def start(*arguments: Any) -> tuple[ArrayBase, Readback | None]:
        return _gather(select(*arguments))

    def gather(*arguments: Any) -> Any:
        out, bad_blocks = start(*arguments)
        if bad_blocks and bad_blocks.wait():
            name_bad_index(select(*arguments))
        return out

    return gather


gather = gathering(lambda selection: selection)


def _gather(selection: Selection) -> tuple[ArrayBase, Readback | None]:
    array, layout = selection.array, selection.layout()
    out = as_scalar(new_array(type(array), layout.shape, array.dtype))
    if not (out.size and array.size):
        name_bad_index(selection)
        return out, None
    bad_blocks, report = bounds_check(selection)
    word, struct, members, _ = struct_in_words(selection, layout, out)
    kernel = library("array/gather")[f"gather<{c_type(word)}, {struct}>"]
    source, target = pointer_as(array, word), pointer_as(out, word)
    grid = blocks(out.nbytes // word.itemsize, BLOCK * ITEMS)
    kernel(source, members, target, report, grid=grid, block=BLOCK)
    return out, bad_blocks
