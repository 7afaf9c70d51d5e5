"""Transfers that go on while the device computes. A plain one waits for all kernels before it."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np

from gpulab.arrays.array import Array
from gpulab.arrays.copying import host_array
from gpulab.arrays.creation import asarray, empty
from gpulab.core.device import current_backend


class StagingBuffer:
    """Device memory for batches from the host. None may be larger than the first.

    An upload waits only for the kernels that were launched in the last `with` block. So launch
    those that read the batch there, and the others after it.
    """

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._space: Array | None = None
        self._is_free: object = None  # an event

    @contextlib.contextmanager
    def holding(self, batch: np.ndarray | Array) -> Iterator[Array]:
        if isinstance(batch, Array):
            yield asarray(batch, self._dtype)
            return
        if self._space is None:
            self._space = empty(batch.shape, self._dtype)
        held = self._space[: len(batch)]
        held._gpulab_view.write(host_array(batch, self._dtype), after=self._is_free)
        yield held
        self._is_free = current_backend().record()


def to_get_later(array: Array) -> Callable[[], np.ndarray]:
    """`array.get`, but it waits only for the kernels so far. No later one may write the array."""
    packed = asarray(array, order="C")
    return functools.partial(packed._gpulab_view.read, after=current_backend().record())
