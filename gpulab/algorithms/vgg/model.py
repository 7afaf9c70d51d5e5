"""Classifying images with VGG-16."""

import numbers
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from gpulab.algorithms import layers
from gpulab.algorithms.vgg import files
from gpulab.algorithms.vgg.weights import CONVOLUTIONS, GROUPS, Layer, Weights
from gpulab.array.array import Array, named
from gpulab.array.creation import asarray, empty
from gpulab.backends.interface import Device
from gpulab.core.device import device
from gpulab.core.memory import MemoryUse, track_memory
from gpulab.core.timing import StageTimer
from gpulab.errors import ArgumentError, DataError

_PRETRAINED = Path(__file__).with_name("quarter_width.safetensors")
_MAX_BATCH = 2**20  # the kernels count pixels in an int

_DeviceLayers = list[tuple[Array, Array]]


class Classification(tuple[Any, Any]):
    """The pair `labels, confidences`, with more to say on request."""

    probabilities: Any  # (images, classes)
    times: StageTimer
    memory: MemoryUse

    @property
    def labels(self) -> Any:
        """The number of the most likely class of each image."""
        return self[0]

    @property
    def confidences(self) -> Any:
        """The probability of that class."""
        return self[1]


class VGG16:
    """VGG-16 for 32 x 32 colour images, of any width. Get one from `pretrained` or `load`."""

    def __init__(self, weights: Weights) -> None:
        if not isinstance(weights, Weights):
            raise ArgumentError("Get a model from VGG16.pretrained() or VGG16.load(path).")
        self._weights = weights
        self._uploaded: dict[Device, _DeviceLayers] = {}

    @classmethod
    def pretrained(cls, *, relu_logits: bool = False) -> Self:
        """The bundled quarter-width model for CIFAR-10."""
        return cls.load(_PRETRAINED, relu_logits=relu_logits)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        precision: str = "float32",
        *,
        relu_logits: bool | None = None,
    ) -> Self:
        """Reads a course's `network.bin`, or safetensors saved from PyTorch or by `save`.

        `relu_logits=True` clips the logits at 0, as some course code does. `save` remembers it.
        """
        if precision != "float32":
            raise ArgumentError(f'The only precision is "float32", not {precision!r}.')
        weights = files.read(Path(path).expanduser())
        return cls(
            weights if relu_logits is None else replace(weights, relu_logits=bool(relu_logits))
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes safetensors in float32, with any batch norm folded in."""
        files.write(Path(path).expanduser(), self._weights)

    def classify(
        self, images: ArrayLike, batch_size: int | None = None, *, progress: bool = False
    ) -> Classification:
        """Returns `labels, confidences`: NumPy arrays, or `gl.Array`s if `images` is one.

        `images` is uint8 (N, 32, 32, 3), which is scaled as the weights ask, or float
        (N, 3, 32, 32), which is used as given. The result also has `.probabilities`, `.times` per
        stage and `.memory`.
        """
        pictures = _checked(images)
        count, classes = len(pictures), len(self._weights.dense[-1].bias)
        batch_size = self._batch_size(batch_size)
        layers.compile_kernels({len(layer.bias) for layer in self._weights.convolutions})
        timer = StageTimer()
        # The bar moves with each convolution, because the emulator takes seconds over one batch.
        bar = tqdm(
            desc=f"Classifying {count} image{'s' * (count != 1)}",
            total=count * CONVOLUTIONS,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            disable=not progress,
        )
        with track_memory() as memory, bar:
            with timer("transfer"):
                network = self._on_device()
            outputs = [
                empty((count, classes), np.float32),
                empty(count, np.int64),
                empty(count, np.float32),
            ]
            for start in range(0, count, batch_size):
                stop = min(start + batch_size, count)
                with timer("transfer"):
                    batch = self._upload(pictures, start, stop)
                batch = self._logits(batch, network, timer, bar.update)
                with timer("softmax"):
                    layers.softmax(batch, *(each[start:stop] for each in outputs))
                batch.free()
            with timer("transfer"):
                probabilities, *pair = (
                    outputs if isinstance(images, Array) else [o.get() for o in outputs]
                )
            del outputs
        result = Classification(pair)
        result.probabilities, result.times, result.memory = probabilities, timer, memory
        return result

    def __repr__(self) -> str:
        every = self._weights.layers
        count = sum(layer.weight.size + layer.bias.size for layer in every)
        return f"<VGG16 with {count:,} parameters and {len(every[-1].bias)} classes>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._weights,)  # without the copies on devices

    def _batch_size(self, asked: int | None) -> int:
        if asked is None:
            return 64 if device().emulated else 1024
        if not isinstance(asked, numbers.Integral) or asked < 1:
            raise ArgumentError(f"batch_size must be a positive integer, not {asked!r}.")
        return min(int(asked), _MAX_BATCH)

    def _on_device(self) -> _DeviceLayers:
        if device() not in self._uploaded:
            self._uploaded[device()] = [
                _upload_layer(layer, index) for index, layer in enumerate(self._weights.layers)
            ]
        return self._uploaded[device()]

    def _upload(self, images: np.ndarray | Array, start: int, stop: int) -> Array:
        batch = images[start:stop]
        if images.dtype == np.uint8:
            return layers.images_from_bytes(
                asarray(batch), self._weights.mean, self._weights.deviation
            )
        return layers.images_from_planes(asarray(batch, np.float32))

    def _logits(
        self, x: Array, network: _DeviceLayers, timer: StageTimer, advance: Callable[[int], object]
    ) -> Array:
        remaining = iter(network)
        for group in GROUPS:
            with timer("convolution"):
                for _ in group:
                    x = layers.conv_relu(x, *next(remaining), padding=1)
                    advance(len(x))
            with timer("pooling"):
                x = layers.max_pool(x, size=2)
        with timer("dense"):
            for relu in (True, True, self._weights.relu_logits):
                x = layers.dense(x, *next(remaining), relu)
        return x


def _upload_layer(layer: Layer, index: int) -> tuple[Array, Array]:
    """Channels go last. The convolution takes them in fours, so some of weight 0 are added."""
    name, weight, bias = layer
    more_outputs = -len(bias) % 4 if index < CONVOLUTIONS else 0
    more_inputs = -weight.shape[1] % 4 if index <= CONVOLUTIONS else 0
    padding = [(0, more_outputs), *[(0, 0)] * (weight.ndim - 2), (0, more_inputs)]
    return (
        named(asarray(np.pad(np.moveaxis(weight, 1, -1), padding)), f"VGG16 {name}.weight"),
        named(asarray(np.pad(bias, padding[0])), f"VGG16 {name}.bias"),
    )


def _checked(images: ArrayLike) -> np.ndarray | Array:
    array = images if isinstance(images, Array) else np.asarray(images)
    are_bytes = array.dtype == np.uint8 and array.shape[1:] == (32, 32, 3)
    are_floats = array.dtype.kind == "f" and array.shape[1:] == (3, 32, 32)
    if not (are_bytes or are_floats):
        advice = " For a single image, pass image[None]." * (array.ndim == 3)
        raise DataError(
            "Expected images as uint8 (N, 32, 32, 3) or float (N, 3, 32, 32), "
            f"but found {array.dtype} {array.shape}.{advice}"
        )
    if are_floats and isinstance(array, np.ndarray):
        is_finite = np.isfinite(array).all(axis=(1, 2, 3))
        if not is_finite.all():
            raise DataError(f"Image {is_finite.argmin()} holds NaN or infinity.")
    return array
