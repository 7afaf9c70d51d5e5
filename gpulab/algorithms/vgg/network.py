"""A VGG-16 on one device: its weights there, and the launches from images to labels."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from gpulab.algorithms.convolution import Geometry, multiply_and_pool, multiply_patches
from gpulab.algorithms.layers import pool
from gpulab.algorithms.vgg.weights import CONVOLUTIONS, GROUPS, Layer, Weights
from gpulab.arrays.array import Array
from gpulab.arrays.base import named
from gpulab.arrays.creation import asarray, empty
from gpulab.arrays.gemm import Operand, matrix, multiply
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.errors import DataError

Timer = Callable[[str], contextlib.AbstractContextManager[object]]

# A convolution that also pools cannot split k, so it needs this many sums to fill a large GPU.
_MIN_OUTPUTS_TO_FUSE = 2_000_000


class Network:
    """The convolutions work in `dtype`. The dense layers are small, and always in float32."""

    def __init__(self, weights: Weights, dtype: np.dtype) -> None:
        self._weights, self._dtype = weights, dtype
        self._vector_width = 16 // dtype.itemsize  # the channels that one load fetches
        self._layers = [self._upload(layer, index) for index, layer in enumerate(weights.layers)]

    def pixels(self, images: Array) -> Array:
        """The images, of uint8 or float32, in NHWC."""
        x = empty((len(images), 32, 32, self._vector_width), self._dtype)
        count, module = len(images) * 32 * 32, library("images/to_nhwc")
        if images.dtype == np.uint8:
            kernel = module[f"from_bytes<{c_type(x.dtype)}>"]
            scaling = self._weights.mean, self._weights.deviation
            arguments: tuple[object, ...] = asarray(images, order="C"), x, count, *scaling
        else:
            kernel = module[f"from_planes<{c_type(x.dtype)}>"]
            arguments = asarray(images, order="C"), x, count, 32 * 32
        kernel(*arguments, grid=blocks(count, BLOCK), block=BLOCK)
        return x

    def run(
        self, x: Array, outputs: list[Array], timer: Timer, advance: Callable[[int], object]
    ) -> None:
        """Fills `outputs` with the probabilities, labels and confidences."""
        count, remaining = len(x), iter(self._layers)
        for group in GROUPS:
            side = x.shape[1]
            pixels = count * side * side
            with timer("convolution"):
                for position in range(1, len(group) + 1):
                    filters, bias = next(remaining)
                    pools = position == len(group) and pixels * len(bias) >= _MIN_OUTPUTS_TO_FUSE
                    y = empty((pixels // 4 if pools else pixels, len(bias)), x.dtype)
                    convolve = multiply_and_pool if pools else multiply_patches
                    convolve(x, filters, bias, y, _same_padding(side, x.shape[-1]), "Relu")
                    x = y
                    advance(count)
            with timer("pooling"):
                if pools:
                    x = x.reshape(count, side // 2, side // 2, x.shape[-1])
                else:
                    x = x.reshape(count, side, side, x.shape[-1])
                    x = pool(x, Geometry.of(x.shape, (2, 2), stride=(2, 2), padding=(0, 0)))
        with timer("dense"):
            x = asarray(x.reshape(len(x), -1), np.float32)
            for activation in ("Relu", "Relu", "Relu" if self._weights.relu_logits else "Identity"):
                weight, bias = next(remaining)
                y = empty((count, len(bias)), x.dtype)
                multiply(matrix(x), weight, x.shape[1], y, bias=bias, activation=activation)
                x = y
        with timer("softmax"):
            kernel = library("layers/softmax")["softmax"]
            kernel(x, *outputs, *x.shape, grid=blocks(len(x), BLOCK), block=BLOCK)

    def _upload(self, layer: Layer, index: int) -> tuple[Operand, Array]:
        """Channels go last, and some of weight 0 are added to fill the last 16-byte vector."""
        name, weight, bias = layer
        dtype = self._dtype if index < CONVOLUTIONS else np.dtype(np.float32)
        if (largest := max(abs(weight).max(), abs(bias).max())) > np.finfo(dtype).max:
            raise DataError(f'{name} holds {largest:g}, too much for {dtype}. Use "float32".')
        more_outputs = -len(bias) % self._vector_width if index < CONVOLUTIONS else 0
        more_inputs = -weight.shape[1] % self._vector_width if index <= CONVOLUTIONS else 0
        padding = [(0, more_outputs), *[(0, 0)] * (weight.ndim - 2), (0, more_inputs)]
        weight, bias = np.pad(np.moveaxis(weight, 1, -1), padding), np.pad(bias, padding[0])
        return (
            matrix(named(asarray(weight, dtype), f"VGG16 {name}.weight").reshape(len(bias), -1)),
            named(asarray(bias, dtype), f"VGG16 {name}.bias"),
        )


@functools.cache
def _same_padding(side: int, channels: int) -> Geometry:
    return Geometry.of((1, side, side, channels), (3, 3), stride=(1, 1), padding=(1, 1))
