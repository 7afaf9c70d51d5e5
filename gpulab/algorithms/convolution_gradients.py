"""The gradients of a convolution, as implicit GEMMs: see kernels/conv/gradients.cuh."""

import functools
import itertools
import math
from typing import NamedTuple

from gpulab.algorithms.convolution import MAX_PATCH_ELEMENTS, patches_of, planar_epilogue
from gpulab.algorithms.geometry import Geometry, pixel_grid
from gpulab.arrays.array import Array
from gpulab.arrays.base import ArrayBase, first_element, misalignment
from gpulab.arrays.creation import asarray, empty, zeros
from gpulab.arrays.gemm import gemm, multiply
from gpulab.arrays.gemm_model import Product
from gpulab.arrays.library import BLOCK, blocks, c_type, c_types, library
from gpulab.arrays.operands import Operand, epilogue, matrix, padded, vector_width

_FEW_CHANNELS = 16


class Gradients:
    """Of one layer. The arrays have one type and any strides, with axes as in NHWC and OHWI."""

    def __init__(self, g: Geometry, dy: Array, x: Array, w: Array) -> None:
        self.given_dy, self.x, self.w, self.g = dy, x, w, g

    @functools.cached_property
    def dy(self) -> Array:
        return _in_whole_vectors(self.given_dy)

    def of_bias(self) -> Array:
        return self.dy[..., : len(self.w)].sum(axis=(0, 1, 2))

    def of_weights(self) -> Array:
        """dy transposed, times the patches of x. The result may be a view."""
        x, filters = _in_whole_vectors(self.x), len(self.w)
        g = self.g._replace(channels=x.shape[3])
        dw = empty((filters, g.patch_size), x.dtype)
        for batch in g.batches(len(x)):
            dy = _pixels(self.dy[batch])
            if g.is_pointwise:
                b = matrix(_pixels(x[batch]).T)
            else:
                struct = f"TransposedPatches<{c_type(x.dtype)}, {{width}}>"
                b = Operand(
                    struct, (patches_of(x[batch], len(dy), g).members,), True, k_major=False
                )
            c = epilogue(dw, 1, 1 if batch.start else 0, None, "Identity")
            _multiply(matrix(dy.T), b, c, Product(x.dtype, filters, g.patch_size, len(dy)))
        return dw.reshape(*self.w.shape[:3], g.channels)[..., : self.g.channels]

    def of_images(self, is_planar: bool) -> Array:
        """The result lies as NCHW if it `is_planar`."""
        g, count = self.g, len(self.x)
        # Few channels would fill little of a tile. Halves must not be rounded before their sum.
        is_narrow = g.channels <= min(_FEW_CHANNELS, len(self.w) // 2) and self.x.itemsize > 2
        patches_fit = g.out_height * g.out_width * g.patch_size <= MAX_PATCH_ELEMENTS
        takes_patches = is_narrow and patches_fit and g.patch_size > g.channels
        has_gaps = g.stride_y > g.filter_height or g.stride_x > g.filter_width
        allocate = zeros if has_gaps and not takes_patches else empty
        if is_planar:
            dx = allocate((count, g.channels, *g[:2]), self.x.dtype).transpose(0, 2, 3, 1)
        else:
            dx = allocate(self.x.shape, self.x.dtype)
        if takes_patches:
            self._through_patches(dx)
        else:
            self._by_phase(dx, is_planar)
        return dx

    def _through_patches(self, dx: Array) -> None:
        """One product gives the gradient of the im2col matrix, which goes back to the pixels."""
        g, filters = self.g, self.w.reshape(len(self.w), -1)
        kernel = library("conv/col2im")[f"col2im<{c_type(dx.dtype)}>"]
        for batch in g.batches(len(dx), MAX_PATCH_ELEMENTS // g.patch_size):
            dy, out = _pixels(self.dy[batch])[:, : len(filters)], dx[batch]
            patches = gemm(filters.T, dy.T, empty((g.patch_size, len(dy)), dx.dtype))
            kernel(
                patches, len(out), tuple(g), pixel_grid(*g[:2]),
                first_element(out), _element_strides(out),
                grid=(blocks(out.size // g.channels, BLOCK), g.channels), block=BLOCK,
            )  # fmt: skip

    def _by_phase(self, dx: Array, is_planar: bool) -> None:
        """For each phase, a convolution of dy."""
        g, count = self.g, len(dx)
        phases = itertools.product(
            _phases(g.height, g.filter_height, g.stride_y, g.pad_top),
            _phases(g.width, g.filter_width, g.stride_x, g.pad_left),
        )
        flipped, dy = self._flipped_filters(), self.dy
        for (rows, cols), filters in zip(phases, flipped, strict=True):
            out = dx[:, rows.pixels, cols.pixels]
            taps, padding = (rows.taps, cols.taps), (rows.padding, cols.padding)
            phase = Geometry._make((*dy.shape[1:], *out.shape[1:3], *taps, 1, 1, *padding))
            for batch in g.batches(count) if out.size else []:
                _convolve(dy[batch], filters[: phase.patch_size], out[batch], phase, is_planar)

    def _flipped_filters(self) -> Array:
        """For each phase, a matrix of (tap, filter) x channel, which may have rows to spare."""
        g, w, width = self.g, self.w, vector_width(self.w)
        taps, filters = g.filter_height * g.filter_width, self.dy.shape[3]
        if taps == 1 and filters == len(w):
            return w.reshape(1, filters, g.channels)
        phases = min(g.stride_y, g.filter_height) * min(g.stride_x, g.filter_width)
        most_taps = blocks(g.filter_height, g.stride_y) * blocks(g.filter_width, g.stride_x)
        vectors = blocks(g.channels, width)
        flipped = empty((phases, most_taps * filters, vectors * width), w.dtype)
        library("conv/flip_filters")[f"flip_filters<{c_type(w.dtype)}, {width}>"](
            first_element(w), _element_strides(w), len(w), tuple(g), flipped, most_taps,
            grid=blocks(taps * filters * vectors, BLOCK), block=BLOCK,
        )  # fmt: skip
        return flipped


class _Phase(NamedTuple):
    """Along one axis, the pixels of x that meet the same taps.

    Their gradient is a convolution of dy with a stride of 1. So nothing is multiplied by the zeros
    that would otherwise have to stand between the pixels of dy.
    """

    pixels: slice
    taps: int
    padding: int  # before dy. It is negative if the first pixels of dy saw none of these


def _phases(length: int, size: int, stride: int, padding: int) -> list[_Phase]:
    phases = []
    for first_tap in range(min(stride, size)):
        first_pixel, taps = (first_tap - padding) % stride, blocks(size - first_tap, stride)
        seen_from = (first_pixel + padding - first_tap) // stride  # through the first tap
        phases.append(_Phase(slice(first_pixel, length, stride), taps, taps - 1 - seen_from))
    return phases


def _convolve(dy: Array, filters: Array, out: Array, g: Geometry, is_planar: bool) -> None:
    count, channels, k = math.prod(out.shape[:3]), out.shape[3], g.patch_size
    patches = matrix(_pixels(dy)) if g.is_pointwise else patches_of(dy, count, g)
    if is_planar:
        a, b, m, n = matrix(filters.T), patches, channels, count
    else:
        a, b, m, n = patches, matrix(filters.T), count, channels
    if is_planar and out.transpose(0, 3, 1, 2).c_contiguous:
        c = planar_epilogue(out, None, "Identity", m, n)
    elif not is_planar and out.c_contiguous:
        c = epilogue(_pixels(out), 1, 0, None, "Identity")
    else:
        struct = f"StridedEpilogue<{c_types(out.dtype)}, {{width}}, {str(is_planar).lower()}>"
        members = first_element(out), m, n, pixel_grid(*out.shape[1:3]), *_element_strides(out)
        c = Operand(struct, members, not is_planar and channels % 4 == 0)
    _multiply(a, b, c, Product(out.dtype, m, n, k))


def _multiply(a: Operand, b: Operand, c: Operand, product: Product) -> None:
    gathers_a, gathers_b = a.stored is None, b.stored is None
    product = product._replace(is_gathered=gathers_a or gathers_b, gathers_b=gathers_b)
    multiply(a, b, c, product, "conv/implicit_gemm")


def _in_whole_vectors(images: Array) -> Array:
    """The images in C order, with channels of zeros that fill their last vector."""
    count, height, width, channels = images.shape
    if images.c_contiguous and not misalignment(images) and channels % vector_width(images) == 0:
        return images
    (wider,) = padded(images.reshape(count, height * width, channels))
    return asarray(wider).reshape(count, height, width, -1)


def _pixels(images: Array) -> Array:
    return images.reshape(-1, images.shape[3])


def _element_strides(array: ArrayBase) -> tuple[int, ...]:
    return tuple(each // array.itemsize for each in array.strides)
