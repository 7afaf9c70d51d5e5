"""Describes arrays to the matrix kernels, as the structs of kernels/matmul/operands.cuh."""

from typing import Any, NamedTuple

from gpulab.arrays.base import ArrayBase, first_element, new_array
from gpulab.arrays.copying import copy
from gpulab.arrays.library import BLOCK, blocks, c_type, library, work_type


class Operand(NamedTuple):
    """A struct that a kernel reads from or writes to."""

    struct: str  # its type, with {width} for the number of elements that move at once
    members: tuple[Any, ...]
    is_aligned: bool  # whether it can move in packs
    stored: ArrayBase | None = None  # the matrix in C order, if it is one
    along_k: bool = True

    def type(self, width: int) -> str:
        return self.struct.format(width=width if self.is_aligned else 1)

    def only(self, lines: slice) -> "Operand":
        """Some lines of a matrix. They start at a whole pack, so that it stays aligned."""
        assert self.stored is not None
        stored = self.stored[lines] if self.along_k else self.stored[:, lines]
        count = stored.shape[0 if self.along_k else 1]
        return self._replace(members=(first_element(stored), self.members[1], count), stored=stored)


def matrix(lines: ArrayBase, must_align: bool = False) -> Operand:
    """An operand whose second axis is k. With `must_align`, it is copied if need be."""
    along_k = lines.strides[1] == lines.itemsize or lines.strides[0] != lines.itemsize
    stored = lines if along_k else lines.T
    if stored.strides[1] != stored.itemsize and stored.shape[1] > 1:
        stored = copy(stored)
    aligned = is_aligned(stored)
    if must_align and not aligned:
        stored, aligned = _padded(stored), True
    struct = f"Matrix<{c_type(lines.dtype)}, {str(along_k).lower()}, {{width}}>"
    members = first_element(stored), stored.strides[0] // stored.itemsize, len(lines)
    return Operand(struct, members, aligned, stored, along_k)


def result(
    out: ArrayBase, alpha: complex, beta: complex, bias: ArrayBase | None, activation: str
) -> Operand:
    work, stride = work_type(out.dtype), out.strides[0] // out.itemsize
    struct = f"Result<{c_type(out.dtype)}, {c_type(work)}, {{width}}, {activation}>"
    members = first_element(out), stride, *out.shape, work.type(alpha), work.type(beta), bias
    return Operand(struct, members, is_aligned(out) and (bias is None or bias.ptr % 16 == 0))


def is_aligned(rows: ArrayBase) -> bool:
    pack, (stride, _) = pack_length(rows), rows.strides
    is_even = stride > 0 and stride % (pack * rows.itemsize) == 0
    return rows.ptr % 16 == 0 and is_even and rows.shape[1] % pack == 0


def pack_length(array: ArrayBase) -> int:
    return max(4, 16 // array.itemsize)


def _padded(rows: ArrayBase) -> ArrayBase:
    """A copy with zeros after each row, so that the next one starts on a line of the cache."""
    (count, length), pack = rows.shape, pack_length(rows)
    wider = new_array(ArrayBase, (count, blocks(length, 8 * pack) * 8 * pack), rows.dtype)
    library("array/pad")[f"pad_rows<{c_type(rows.dtype)}, {pack}>"](
        first_element(rows), rows.strides[0] // rows.itemsize, length, wider, wider.shape[1],
        wider.size, grid=blocks(wider.size, BLOCK * pack), block=BLOCK,
    )  # fmt: skip
    return wider[:, :length]
