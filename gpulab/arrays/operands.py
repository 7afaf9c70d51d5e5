"""Describes arrays to the matrix kernels, as the structs of operands.cuh and epilogue.cuh."""

from typing import Any, NamedTuple

from gpulab.arrays.base import ArrayBase, first_element, new_array
from gpulab.arrays.copying import copy
from gpulab.arrays.library import BLOCK, blocks, c_type, library, work_type


class Operand(NamedTuple):
    """A struct that a kernel reads from or writes to."""

    struct: str  # its type, with {width} for its vector width
    members: tuple[Any, ...]
    is_aligned: bool  # whether it allows vector loads or stores
    stored: ArrayBase | None = None  # the matrix in C order, if it is one
    k_major: bool = True

    def type(self, width: int) -> str:
        return self.struct.format(width=width if self.is_aligned else 1)

    def sliced(self, mn: slice) -> "Operand":
        """Some rows of a, or columns of b. They must start at a whole vector, to stay aligned."""
        assert self.stored is not None
        stored = self.stored[mn] if self.k_major else self.stored[:, mn]
        stride, extent = self.members[1], stored.shape[0 if self.k_major else 1]
        return self._replace(members=(first_element(stored), stride, extent), stored=stored)


def matrix(array: ArrayBase, must_align: bool = False) -> Operand:
    """The operand for an array indexed by (mn, k). With `must_align`, it is copied if need be."""
    k_major = array.strides[1] == array.itemsize or array.strides[0] != array.itemsize
    stored = array if k_major else array.T
    if stored.strides[1] != stored.itemsize and stored.shape[1] > 1:
        stored = copy(stored)
    aligned = is_aligned(stored)
    if must_align and not aligned:
        stored, aligned = _padded(stored), True
    struct = f"Matrix<{c_type(array.dtype)}, {str(k_major).lower()}, {{width}}>"
    members = first_element(stored), stored.strides[0] // stored.itemsize, len(array)
    return Operand(struct, members, aligned, stored, k_major)


def epilogue(
    out: ArrayBase, alpha: complex, beta: complex, bias: ArrayBase | None, activation: str
) -> Operand:
    work, stride = work_type(out.dtype), out.strides[0] // out.itemsize
    struct = f"Epilogue<{c_type(out.dtype)}, {c_type(work)}, {{width}}, {activation}>"
    members = first_element(out), stride, *out.shape, work.type(alpha), work.type(beta), bias
    return Operand(struct, members, is_aligned(out) and (bias is None or bias.ptr % 16 == 0))


def is_aligned(rows: ArrayBase) -> bool:
    width, (stride, _) = vector_width(rows), rows.strides
    has_aligned_stride = stride > 0 and stride % (width * rows.itemsize) == 0
    return rows.ptr % 16 == 0 and has_aligned_stride and rows.shape[1] % width == 0


def vector_width(array: ArrayBase) -> int:
    return max(4, 16 // array.itemsize)


def _padded(rows: ArrayBase) -> ArrayBase:
    """A copy with zeros after each row, so that the next one starts on a cache line."""
    (count, length), width = rows.shape, vector_width(rows)
    wider = new_array(ArrayBase, (count, blocks(length, 8 * width) * 8 * width), rows.dtype)
    library("array/pad")[f"pad_rows<{c_type(rows.dtype)}, {width}>"](
        first_element(rows), rows.strides[0] // rows.itemsize, length, wider, wider.shape[1],
        wider.size, grid=blocks(wider.size, BLOCK * width), block=BLOCK,
    )  # fmt: skip
    return wider[:, :length]
