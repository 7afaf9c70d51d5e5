"""Reads and writes weights: the `network.bin` of courses, and safetensors. Never pickles."""

import itertools
import json
import math
import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from gpulab.algorithms.vgg.weights import CONVOLUTIONS, DENSE_WIDTHS, GROUPS, Layer, Weights
from gpulab.errors import DataError
from gpulab.files import atomic_write

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**31

_WIDTHS = [3, *(width for group in GROUPS for width in group), *DENSE_WIDTHS]
_RAW_SHAPES = [
    (outputs, inputs, 3, 3) if index < CONVOLUTIONS else (outputs, inputs)
    for index, (inputs, outputs) in enumerate(itertools.pairwise(_WIDTHS))
]
RAW_BYTES = 4 * sum(math.prod(shape) + shape[0] for shape in _RAW_SHAPES)

# DataParallel puts `module.` before a name, or inside it.
_TENSOR_NAME = re.compile(r"(?:\w+\.)*?(features|classifier)\.(?:module\.)?(\d+)\.(\w+)")
_DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
_BATCH_NORM_EPSILON = 1e-5  # PyTorch's default


def read(path: Path) -> Weights:
    try:
        with path.open("rb") as file:  # once, since another process may replace the file
            size, start = os.fstat(file.fileno()).st_size, file.read(10)
            file.seek(0)
            if size > MAX_FILE_BYTES:
                raise DataError(f"expected at most {MAX_FILE_BYTES:,} bytes, but found {size:,}")
            if start[8:9] == b"{" and start[4:8] == bytes(4):  # the header's length, then its JSON
                return _read_safetensors(file.read())
            if size == RAW_BYTES:
                return _read_raw(file.read())
        if start.startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
            raise DataError(
                "found a pickle or a zip archive, as torch.save writes. That can run any code, "
                "so save with safetensors.torch.save_file(model.state_dict(), path) instead"
            )
        raise DataError(
            f"expected safetensors, or a network.bin of {RAW_BYTES:,} bytes, but found {size:,}"
        )
    except DataError as error:
        raise DataError(f"{path} is not a VGG-16: {error}.") from None


def write(path: Path, weights: Weights) -> None:
    """Layers are numbered as in PyTorch's VGG without batch norm, which counts ReLUs and pools."""
    numbers: list[int] = []
    start = 0
    for group in GROUPS:
        numbers += range(start, start + 2 * len(group), 2)
        start += 2 * len(group) + 1
    names = [*(f"features.{n}" for n in numbers), *(f"classifier.{n}" for n in (0, 3, 6))]
    tensors: dict[str, np.ndarray] = {}
    for name, layer in zip(names, weights.layers, strict=True):
        tensors |= {f"{name}.weight": layer.weight, f"{name}.bias": layer.bias}
    metadata = {
        "gpulab_format": FORMAT_VERSION,
        "mean": weights.mean,
        "std": weights.deviation,
        "relu_logits": weights.relu_logits,
    }
    data = safetensors.numpy.save(
        tensors, {key: json.dumps(value) for key, value in metadata.items()}
    )
    with atomic_write(path) as temporary:
        temporary.write_bytes(data)


def _read_raw(data: bytes) -> Weights:
    rest = np.frombuffer(data, "<f4")
    layers = []
    for number, shape in enumerate(_RAW_SHAPES, start=1):
        weight, bias, rest = np.split(rest, np.cumsum([math.prod(shape), shape[0]]))
        layers.append(Layer(f"layer {number}", weight.reshape(shape), bias))
    return Weights(layers[:CONVOLUTIONS], layers[CONVOLUTIONS:])


def _read_safetensors(data: bytes) -> Weights:
    header_size = int.from_bytes(data[:8], "little")
    try:
        tensors = safetensors.deserialize(data)  # unlike safetensors.numpy, this takes bfloat16
    except safetensors.SafetensorError as error:
        raise DataError(_damage(data, header_size) or f"its header is damaged ({error})") from None
    metadata = json.loads(data[8 : 8 + header_size]).get("__metadata__") or {}
    (version,) = _numbers(metadata, "gpulab_format", [FORMAT_VERSION])
    if version > FORMAT_VERSION:
        raise DataError(f"expected format {FORMAT_VERSION}, but found {version:g}. Upgrade gpulab")

    modules: defaultdict[tuple[str, int], dict[str, np.ndarray]] = defaultdict(dict)
    for name, tensor in tensors:
        match = _TENSOR_NAME.fullmatch(name)
        if not match:
            raise DataError(
                f"expected names like features.0.weight or classifier.0.bias, but found {name}"
            )
        if match[3] != "num_batches_tracked":
            modules[match[1], int(match[2])][match[3]] = _values(name, **tensor)

    (epsilon,) = _numbers(metadata, "eps", [_BATCH_NORM_EPSILON])
    layers: dict[str, list[Layer]] = {"features": [], "classifier": []}
    for (part, number), module in sorted(modules.items()):
        name, so_far = f"{part}.{number}", layers[part]
        if {"running_mean", "running_var"} <= module.keys() and so_far:
            so_far[-1] = _fold_batch_norm(so_far[-1], name, module, epsilon)
        elif module.keys() - {"bias"} == {"weight"} and module["weight"].ndim > 1:
            so_far.append(
                Layer(name, module["weight"], module.get("bias", np.zeros(len(module["weight"]))))
            )
        else:
            raise DataError(
                f"expected a weight and a bias, or a batch norm, but {name} has {sorted(module)}"
            )

    mean, deviation = _numbers(metadata, "mean", [0.0] * 3), _numbers(metadata, "std", [1.0] * 3)
    if min(deviation) <= 0:
        raise DataError(f"expected a positive std, but found {deviation}")
    with np.errstate(over="ignore"):  # reported as an infinity
        convolutions, dense = (
            [
                Layer(name, w.astype(np.float32, order="C"), b.astype(np.float32))
                for name, w, b in part
            ]
            for part in layers.values()
        )
    return Weights(convolutions, dense, mean, deviation, metadata.get("relu_logits") == "true")


def _damage(data: bytes, header_size: int) -> str | None:
    """How a file's length differs from what its own header says."""
    expected = 8 + header_size
    if len(data) < expected:
        return f"expected more than {expected:,} bytes, but found {len(data):,}"
    ends = re.findall(rb'"data_offsets":\s*\[\s*\d+,\s*(\d+)', data[:expected])
    expected += max(map(int, ends), default=0)
    return (
        f"expected {expected:,} bytes, but found {len(data):,}" if expected != len(data) else None
    )


def _values(name: str, dtype: str, shape: list[int], data: bytes) -> np.ndarray:
    if dtype == "BF16":  # the upper half of a float32
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    if dtype not in _DTYPES:
        raise DataError(f"expected floating-point numbers in {name}, but found {dtype}")
    return np.frombuffer(data, _DTYPES[dtype]).reshape(shape)


def _numbers(metadata: dict[str, str], key: str, default: list[float]) -> tuple[float, ...]:
    """A list such as "[0.5, 0.4, 0.4]", in any brackets or none. One number stands for all."""
    if key not in metadata:
        return tuple(default)
    try:
        numbers = np.array(re.findall(r"[^\s,()\[\]]+", metadata[key]), float)
        return tuple(np.broadcast_to(np.asarray_chkfinite(numbers), len(default)).tolist())
    except ValueError:
        raise DataError(
            f"expected {len(default)} number(s) as {key}, but found {metadata[key]!r}"
        ) from None


def _fold_batch_norm(layer: Layer, name: str, norm: dict[str, np.ndarray], epsilon: float) -> Layer:
    """At inference, batch norm scales and shifts each channel. The layer before can do that."""
    for key, values in [*norm.items(), ("the bias before it", layer.bias)]:
        if values.shape != layer.weight.shape[:1]:
            raise DataError(
                f"expected {len(layer.weight)} values for {name} in {key}, but found {values.shape}"
            )
    with np.errstate(all="ignore"):  # reported as a NaN
        scale = norm.get("weight", 1.0) / np.sqrt(norm["running_var"].astype(np.float64) + epsilon)
    bias = (layer.bias.astype(np.float64) - norm["running_mean"]) * scale + norm.get("bias", 0.0)
    return Layer(layer.name, (layer.weight.T * scale).T, bias)
