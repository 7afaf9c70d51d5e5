"""Launches the kernel of each layer of a network. All data is float32, NHWC and on the device."""

import functools
from collections.abc import Iterable

import numpy as np

from gpulab.array.array import Array
from gpulab.array.creation import empty
from gpulab.backends.interface import Backend
from gpulab.core.device import current_backend
from gpulab.core.module import LIBRARY, Module, load

_BLOCK = 256
_TILE_PIXELS = 128
_DENSE_TILE = 16


def _library(name: str, **defines: int) -> Module:
    return _load_on(current_backend(), name, **defines)


@functools.cache
def _load_on(backend: Backend, name: str, **defines: int) -> Module:
    return load(LIBRARY / f"{name}.cu", defines)


def _convolution(filters: int) -> tuple[Module, int]:
    """The kernel with the narrowest tile that holds this many filters, and that tile's width."""
    tile = next((tile for tile in (16, 32, 64) if filters <= tile), 128)
    return _library("conv/implicit_gemm", TILE_PIXELS=_TILE_PIXELS, TILE_FILTERS=tile), tile


def compile_kernels(filter_counts: Iterable[int]) -> None:
    """Compiles ahead, so that the compiler's time is not taken for a layer's."""
    names = ["images/to_nhwc", "layers/max_pool", "layers/dense", "layers/softmax"]
    for name in names:
        _library(name)
    for count in filter_counts:
        _convolution(count)


def _blocks(count: int, size: int) -> int:
    return (count + size - 1) // size


def images_from_bytes(
    images: Array, mean: tuple[float, ...], deviation: tuple[float, ...]
) -> Array:
    out = empty((*images.shape[:3], 4), np.float32)
    pixels = out.size // 4
    kernel = _library("images/to_nhwc").from_bytes
    kernel(images, out, pixels, mean, deviation, grid=_blocks(pixels, _BLOCK), block=_BLOCK)
    return out


def images_from_planes(images: Array) -> Array:
    count, _, height, width = images.shape
    out = empty((count, height, width, 4), np.float32)
    pixels = out.size // 4
    kernel = _library("images/to_nhwc").from_planes
    kernel(images, out, pixels, height * width, grid=_blocks(pixels, _BLOCK), block=_BLOCK)
    return out


def conv_relu(x: Array, weight: Array, bias: Array, padding: int) -> Array:
    """`weight` is OHWI. Its channels and filters are multiples of 4."""
    images, height, width, _ = x.shape
    filters, size = weight.shape[:2]
    shrink = size - 1 - 2 * padding
    y = empty((images, height - shrink, width - shrink, filters), np.float32)
    module, tile = _convolution(filters)
    grid = (_blocks(y.size // filters, _TILE_PIXELS), _blocks(filters, tile))
    shape = (*x.shape, filters, size, padding)
    module.conv_relu_implicit_gemm(
        x, weight, bias, y, shape, grid=grid, block=_TILE_PIXELS * tile // 64
    )
    return y


def max_pool(x: Array, size: int) -> Array:
    images, height, width, channels = x.shape
    y = empty((images, height // size, width // size, channels), np.float32)
    _library("layers/max_pool").max_pool(
        x, y, *x.shape, size, grid=_blocks(y.size, _BLOCK), block=_BLOCK
    )
    return y


def dense(x: Array, weight: Array, bias: Array, relu: bool) -> Array:
    rows, (outputs, inputs) = len(x), weight.shape
    y = empty((rows, outputs), np.float32)
    grid, block = (
        (_blocks(rows, _DENSE_TILE), _blocks(outputs, _DENSE_TILE)),
        (_DENSE_TILE, _DENSE_TILE),
    )
    _library("layers/dense").dense(
        x, weight, bias, y, rows, inputs, outputs, relu, grid=grid, block=block
    )
    return y


def softmax(logits: Array, probabilities: Array, labels: Array, confidences: Array) -> None:
    kernel = _library("layers/softmax").softmax
    grid = _blocks(len(logits), _BLOCK)
    kernel(logits, probabilities, labels, confidences, *logits.shape, grid=grid, block=_BLOCK)
