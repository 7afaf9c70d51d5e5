"""Three ways to convolve. All take NHWC images and OHWI weights of one type, on the device."""

import functools
import math
from typing import NamedTuple

from gpulab.arrays import tensor_cores
from gpulab.arrays.array import Array
from gpulab.arrays.creation import empty
from gpulab.arrays.gemm import gemm, multiply, tall_tiling
from gpulab.arrays.library import BLOCK, blocks, c_type, library, work_type
from gpulab.arrays.operands import Operand, epilogue, matrix, vector_width
from gpulab.errors import DataError

Pair = tuple[int, int]
_MAX_PIXELS = 2**30  # in one launch, since `Patches` counts them in an int
_MAX_PATCH_ELEMENTS = 2**26  # that im2col writes out at a time


class Geometry(NamedTuple):
    """The struct of that name in kernels/conv/geometry.cuh."""

    height: int
    width: int
    channels: int
    out_height: int
    out_width: int
    filter_height: int
    filter_width: int
    stride_y: int
    stride_x: int
    pad_top: int
    pad_left: int

    @classmethod
    def of(cls, images: tuple[int, ...], window: Pair, stride: Pair, padding: Pair) -> "Geometry":
        height, width = images[1] + 2 * padding[0], images[2] + 2 * padding[1]
        if not (1 <= window[0] <= height and 1 <= window[1] <= width):
            raise DataError(
                f"A window of {window[0]} x {window[1]} does not fit into an image of "
                f"{height} x {width}, padding included."
            )
        if height * width > _MAX_PIXELS:
            raise DataError(f"An image can have up to 2^30 pixels, not {height} x {width}.")
        stride = min(stride[0], height), min(stride[1], width)  # the same, and fits into an int
        out = (height - window[0]) // stride[0] + 1, (width - window[1]) // stride[1] + 1
        return cls._make((*images[1:], *out, *window, *stride, *padding))


def direct(x: Array, w: Array, bias: Array | None, y: Array, g: Geometry) -> None:
    types = f"{c_type(x.dtype)}, {c_type(work_type(x.dtype))}"
    kernel = library("conv/direct")[f"conv_direct<{types}>"]
    kernel(x, w, bias, y, y.size, len(w), tuple(g), grid=blocks(y.size, BLOCK), block=BLOCK)


def im2col(x: Array, w: Array, bias: Array | None, y: Array, g: Geometry) -> None:
    filters = w.reshape(len(w), -1)
    patch_size, kernel = filters.shape[1], library("conv/im2col")[f"im2col<{c_type(x.dtype)}>"]
    for images, pixels in _batches(x, y, g, _MAX_PATCH_ELEMENTS // patch_size):
        patches = empty((len(pixels), patch_size), x.dtype)
        source, grid = _patches(images, len(pixels), g), blocks(patches.size, BLOCK)
        kernel(source.members, patches, patch_size, grid=grid, block=BLOCK)
        gemm(patches, filters.T, pixels, bias=bias)


def implicit(x: Array, w: Array, bias: Array | None, y: Array, g: Geometry) -> None:
    filters = matrix(w.reshape(len(w), -1))
    for images, pixels in _batches(x, y, g, _MAX_PIXELS):
        multiply_patches(images, filters, bias, pixels, g, "Identity")


def multiply_patches(
    x: Array, filters: Operand, bias: Array | None, pixels: Array, g: Geometry, activation: str
) -> None:
    """One launch of `implicit`. `pixels` is y as a matrix. The shape of `x` is ignored."""
    k, file = g.filter_height * g.filter_width * g.channels, "conv/implicit_gemm"
    multiply(_patches(x, len(pixels), g), filters, k, pixels, 1, 0, bias, activation, file)


def multiply_and_pool(
    x: Array, filters: Operand, bias: Array, windows: Array, g: Geometry, activation: str
) -> None:
    """As `multiply_patches`, but with a row only for the maximum of each 2 x 2 pixels.

    It is for float16 or float32, even sides, and channels that come in whole vectors.
    """
    k, (count, channels) = g.filter_height * g.filter_width * g.channels, windows.shape
    patches, c = _patches(x, 4 * count, g), epilogue(windows, 1, 0, bias, activation)

    def in_pooling_order(row_stride: int) -> Operand:
        return patches._replace(struct=f"PoolingOrder<{patches.struct}, {row_stride}>")

    if tensor_cores.can_take(patches, filters, k, windows):
        tensor_cores.with_mma(in_pooling_order(8), filters, c, k, windows, pooled=4)
        return
    tiling, operands = tall_tiling(channels), (in_pooling_order(1), filters, c)
    name = f"convolve_and_pool<{', '.join(each.type(4) for each in operands)}>"
    library("conv/pooled", **tiling.defines)[name](
        *(each.members for each in operands), k,
        grid=blocks(4 * count, tiling.bm) * blocks(channels, tiling.bn), block=tiling.threads,
    )  # fmt: skip


def _batches(x: Array, y: Array, g: Geometry, max_pixels: int) -> list[tuple[Array, Array]]:
    """Some images at a time, each with its part of y as a matrix with a row for each pixel."""
    step = max(1, max_pixels // ((g.height + 2 * g.pad_top) * (g.width + 2 * g.pad_left)))
    starts = range(0, len(x), step)
    parts = [(x[i : i + step], y[i : i + step]) for i in starts] if step < len(x) else [(x, y)]
    return [(images, out.reshape(math.prod(out.shape[:3]), y.shape[3])) for images, out in parts]


def _patches(x: Array, count: int, g: Geometry) -> Operand:
    members = x, count, tuple(g), *_divisors(g)
    is_aligned = x.ptr % 16 == 0 and g.channels % vector_width(x) == 0
    return Operand(f"Patches<{c_type(x.dtype)}, {{width}}>", members, is_aligned)


@functools.lru_cache(maxsize=256)
def _divisors(g: Geometry) -> list[Pair]:
    return [_divisor(d) for d in (g.out_width, g.out_height, g.channels, g.filter_width)]


def _divisor(d: int) -> Pair:
    """A `FastDivisor`, after Granlund and Montgomery (1994).

    n // d == n * multiplier >> shift for every n below 2^31.
    """
    shift = 31 + (d - 1).bit_length()
    return blocks(1 << shift, d), shift
