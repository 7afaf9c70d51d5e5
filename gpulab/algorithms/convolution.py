"""Three ways to convolve. Each takes images, weights and a bias of one type, on the device.

The arrays may have any strides, but their axes are in the order NHWC and OHWI.
`activation` is from operations.cuh, such as "Relu".
"""

import math

from gpulab.algorithms.geometry import MAX_PIXELS, Geometry, divisor, pixel_grid
from gpulab.arrays import gemm_model
from gpulab.arrays.array import Array
from gpulab.arrays.base import ArrayBase, misalignment
from gpulab.arrays.copying import reshape
from gpulab.arrays.creation import asarray, empty
from gpulab.arrays.gemm import gemm, multiply
from gpulab.arrays.gemm_model import Product
from gpulab.arrays.library import BLOCK, blocks, c_type, c_types, library
from gpulab.arrays.operands import Operand, epilogue, matrix, padded, vector_width

MAX_PATCH_ELEMENTS = 2**26  # that im2col writes out at a time


def direct(x: Array, w: Array, bias: Array | None, y: Array, g: Geometry, activation: str) -> None:
    kernel = library("conv/direct")[f"conv_direct<{c_types(x.dtype)}, {activation}>"]
    arrays = asarray(x, order="C"), asarray(w, order="C"), bias, y
    kernel(*arrays, y.size, len(w), tuple(g), grid=blocks(y.size, BLOCK), block=BLOCK)


def im2col(x: Array, w: Array, bias: Array | None, y: Array, g: Geometry, activation: str) -> None:
    filters, kernel = w.reshape(len(w), -1), library("conv/im2col")[f"im2col<{c_type(x.dtype)}>"]
    for batch in g.batches(len(x), MAX_PATCH_ELEMENTS // g.patch_size):
        images, pixels = asarray(x[batch], order="C"), y[batch].reshape(-1, len(w))
        patches = empty((len(pixels), g.patch_size), x.dtype)
        source, grid = patches_of(images, len(pixels), g), blocks(patches.size, BLOCK)
        kernel(source.members, patches, g.patch_size, grid=grid, block=BLOCK)
        gemm(patches, filters.T, pixels, bias=bias, activation=activation)


def implicit(
    x: Array, w: Array, bias: Array | None, y: Array, g: Geometry, activation: str
) -> None:
    """Only here may `y` also lie in memory as NCHW."""
    for batch in g.batches(len(x)):
        images, out = x[batch], y[batch]
        if y.c_contiguous and x.c_contiguous and g.is_pointwise:
            pixels, weights = (each.reshape(-1, g.channels) for each in (images, w))
            gemm(pixels, weights.T, out.reshape(-1, len(w)), bias=bias, activation=activation)
            continue
        if x.dtype == "float16" and g.is_pointwise and _has_aligned_planes(images, out):
            _multiply_planes(images, w, bias, out, activation)
            continue
        patches, filters, k = _operands(images, w, out, g)
        count = math.prod(out.shape[:3])
        if y.c_contiguous:
            c = epilogue(out.reshape(count, len(w)), 1, 0, bias, activation)
            _multiply(patches, filters, c, Product(x.dtype, count, len(w), k))
        else:
            c = planar_epilogue(out, bias, activation, len(w), count)
            _multiply(filters, patches, c, Product(x.dtype, len(w), count, k))


def convolve_and_activate(
    x: Array, filters: Array, bias: Array, y: Array, g: Geometry, activation: str, pools: bool
) -> None:
    """A layer of a network. `x` is packed, and `filters` and `y` are matrices.

    `y` has a row for each pixel, or if the layer `pools`, for the maximum of each 2 x 2 pixels.
    That is for float16 or float32, and even sides.
    """
    pooled_rows = 4 if pools else 1
    product = Product(x.dtype, pooled_rows * len(y), len(filters), g.patch_size)
    patches, c = patches_of(x, product.m, g), epilogue(y, 1, 0, bias, activation)
    if pools:
        patches = patches._replace(struct=f"PoolingOrder<{patches.struct}>")
    _multiply(patches, matrix(filters), c, product._replace(pooled_rows=pooled_rows))


def _multiply(a: Operand, b: Operand, c: Operand, product: Product) -> None:
    multiply(a, b, c, product._replace(is_gathered=True), "conv/implicit_gemm")


def _has_aligned_planes(x: Array, y: Array) -> bool:
    plane = x.shape[1] * x.shape[2]
    are_planar = x.transpose(0, 3, 1, 2).c_contiguous and not y.c_contiguous
    return are_planar and plane >= 64 and plane % vector_width(x) == 0 and y.size <= MAX_PIXELS


def _multiply_planes(x: Array, w: Array, bias: Array | None, y: Array, activation: str) -> None:
    """With filters of 1 x 1, each NCHW image is a matrix of its own, which TMA can read."""
    images, channels, plane = len(x), x.shape[3], x.shape[1] * x.shape[2]
    a, b = matrix(w.reshape(len(w), channels)), matrix(x.reshape(images, plane, channels))
    c = planar_epilogue(y, bias, activation, images * len(w), plane)
    multiply(a, b, c, Product(x.dtype, len(w), plane, channels, images), "conv/implicit_gemm")


def _operands(x: Array, w: Array, y: Array, g: Geometry) -> tuple[Operand, Operand, int]:
    """The patches, the filters and K. They are read where they lie, unless a copy pays."""
    count, planes = math.prod(y.shape[:3]), x.transpose(0, 3, 1, 2)
    is_planar = planes.c_contiguous and not y.c_contiguous and x.size <= MAX_PIXELS
    if is_planar or x.c_contiguous:
        patches = _planar_patches(planes, count, g) if is_planar else patches_of(x, count, g)
        is_good = patches.is_aligned and (not is_planar or x.itemsize > 2)
        if is_good or not _is_worth_copying(x, len(w), count, g):
            filters = (w.transpose(0, 3, 1, 2) if is_planar else w).reshape(len(w), -1)
            patches = patches._replace(is_aligned=is_good)
            return patches, matrix(filters), g.patch_size
    images, weights = padded(*(each.reshape(len(each), -1, g.channels) for each in (x, w)))
    g = g._replace(channels=images.shape[2])
    return patches_of(images, count, g), matrix(reshape(weights, len(w), -1)), g.patch_size


def _is_worth_copying(x: Array, filters: int, count: int, g: Geometry) -> bool:
    """Whether channels that come in whole vectors save more time than a copy takes."""
    if x.device.emulated:
        return False
    wider = g._replace(channels=blocks(g.channels, vector_width(x)) * vector_width(x))
    product = Product(x.dtype, count, filters, g.patch_size, is_gathered=True)
    as_it_lies = gemm_model.estimate(x.device, product._replace(is_unaligned=(True, False)))
    copied = gemm_model.estimate(x.device, product._replace(k=wider.patch_size))
    nbytes = x.nbytes + filters * g.patch_size * x.itemsize
    return copied + gemm_model.copying_time(nbytes) < as_it_lies


def patches_of(x: ArrayBase, count: int, g: Geometry) -> Operand:
    divisors = pixel_grid(g.out_height, g.out_width), divisor(g.channels), divisor(g.filter_width)
    is_aligned = not misalignment(x) and g.channels % vector_width(x) == 0
    struct = f"Patches<{c_type(x.dtype)}, {{width}}>"
    return Operand(struct, (x, count, tuple(g), *divisors), is_aligned)


def _planar_patches(x: Array, count: int, g: Geometry) -> Operand:
    taps = g.filter_height * g.filter_width
    divisors = pixel_grid(g.out_height, g.out_width), divisor(taps), divisor(g.filter_width)
    is_aligned = g.is_pointwise and not misalignment(x) and g.height * g.width % 4 == 0
    struct = f"PlanarPatches<{c_type(x.dtype)}, {{width}}>"
    return Operand(struct, (x, count, tuple(g), *divisors), is_aligned, k_major=False)


def planar_epilogue(y: Array, bias: Array | None, activation: str, rows: int, cols: int) -> Operand:
    planes, plane = y.transpose(0, 3, 1, 2), y.shape[1] * y.shape[2]
    struct = f"PlanarEpilogue<{c_types(y.dtype)}, {{width}}, {activation}>"
    members = planes, rows, cols, plane, y.shape[3], divisor(plane), divisor(y.shape[3]), bias
    return Operand(struct, members, not misalignment(y) and plane % 4 == 0)
