"""Launches the kernels of kernels/tensor_cores, for float16 on GPUs that have them."""

import functools

from gpulab.arrays.base import ArrayBase
from gpulab.arrays.library import blocks, library
from gpulab.arrays.operands import Operand
from gpulab.backends.interface import Backend
from gpulab.core.device import current_backend

_BOX, _HOPPER_THREADS, _HOPPER_SHARED = 64, 288, 4 * 49152 + 1024  # as in hopper.cu


def can_take(a: Operand, b: Operand, k: int, out: ArrayBase) -> bool:
    """They do not split k, so a long product with a small result is left to the plain kernel."""
    is_new_enough = out.device.compute_capability >= (8, 0)
    is_worth_it = k > 0 and (out.size >= 2**16 or k <= 256)
    return (
        out.dtype == "float16" and is_new_enough and a.is_aligned and b.is_aligned and is_worth_it
    )


def multiply(a: Operand, b: Operand, c: Operand, k: int, out: ArrayBase) -> None:
    is_hopper = out.device.compute_capability == (9, 0)
    is_large = min(out.shape) >= 256 and out.size >= 2**21
    on_hopper = is_hopper and is_large and a.stored is not None and b.stored is not None
    (with_wgmma if on_hopper else with_mma)(a, b, c, k, out)


def with_mma(a: Operand, b: Operand, c: Operand, k: int, out: ArrayBase, pooled: int = 1) -> None:
    """`pooled` lines of `a` go into each row of `out`."""
    rows, cols, depth, stages = _mma_tile(out, k)
    module = library("tensor_cores/mma", TILE_ROWS=rows, TILE_COLS=cols, DEPTH=depth, STAGES=stages)
    module[f"gemm<{a.type(8)}, {b.type(8)}, {c.type(4)}>"](
        *(a.members, b.members, c.members, k),
        grid=blocks(pooled * len(out), rows) * blocks(out.shape[1], cols),
        block=32 * (rows // 64) * (cols // 64),  # a warp has 64 x 64 sums
        shared=stages * (rows + cols) * depth * 2,
    )


def _mma_tile(out: ArrayBase, k: int) -> tuple[int, int, int, int]:
    """Its rows, columns and depth, and how many such tiles shared memory holds."""
    if out.shape[1] <= 64:
        return 256, 64, 32, 4
    # A larger tile asks less of the L2 cache. But it leaves room for one block only, so nothing
    # covers for its start and its end, which only a long k makes up for.
    fits = out.device.max_shared_per_block >= 3 * (256 + 128) * 64 * 2
    return (256, 128, 64, 3) if fits and min(*out.shape, k) >= 2048 else (128, 128, 32, 4)


def with_wgmma(a: Operand, b: Operand, c: Operand, k: int, out: ArrayBase) -> None:
    orders = ", ".join(str(each.along_k).lower() for each in (a, b))
    kernel = library("tensor_cores/hopper")[f"gemm<{orders}, {c.type(4)}>"]
    maps = [
        (_tensor_map(current_backend(), rows.ptr, rows.shape, rows.strides[0]), first)
        for rows, (first, *_) in ((a.stored, a.members), (b.stored, b.members))
        if rows is not None
    ]
    pairs = min(blocks(len(out), 256) * blocks(out.shape[1], 256), out.device.multiprocessors // 2)
    kernel(*maps, c.members, k, grid=2 * pairs, block=_HOPPER_THREADS, shared=_HOPPER_SHARED)


@functools.lru_cache(maxsize=256)
def _tensor_map(
    backend: Backend, address: int, shape: tuple[int, ...], row_bytes: int
) -> tuple[int, ...]:
    return backend.tensor_map(address, shape, row_bytes, _BOX)
