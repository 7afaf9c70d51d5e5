"""The small sets that come with gpulab. Their credits are in bundled/CREDIT.md."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

FASHION_MNIST_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip


class Dataset(NamedTuple):
    """A set in its published split. Labels are int64, and count from 0."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def __repr__(self) -> str:
        parts = (f"{name}={each.dtype}{list(each.shape)}" for name, each in self._asdict().items())
        return f"Dataset({', '.join(parts)})"


def fashion_mnist_sample() -> Dataset:
    """The first 4,000 training and 1,000 test images of Fashion-MNIST: uint8, (N, 28, 28)."""
    return _bundled("fashion_mnist")


def gunpoint() -> Dataset:
    """A hand's position as it draws a gun (0) or points (1): 50 + 150 float32 series of 150."""
    return _bundled("gunpoint")


def trace() -> Dataset:
    """Simulated transients of an industrial plant, of 4 kinds: 100 + 100 float32 series of 275."""
    return _bundled("trace")


def _bundled(name: str) -> Dataset:
    with np.load(Path(__file__).parent / "bundled" / f"{name}.npz") as arrays:
        x_train, y_train, x_test, y_test = (arrays[field] for field in Dataset._fields)
    return Dataset(x_train, y_train.astype(np.int64), x_test, y_test.astype(np.int64))
