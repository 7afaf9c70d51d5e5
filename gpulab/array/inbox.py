"""Uploads one batch while the device still works on the one before."""

import contextlib
from collections.abc import Iterator

import numpy as np

from gpulab.array.array import Array
from gpulab.array.creation import asarray, empty
from gpulab.core.device import current_backend


class Inbox:
    """A place on the device for batches from the host. None may be larger than the first.

    A plain upload waits for all the kernels before it. This one waits only for those that read
    the last batch, so launch just these in the `with` block, and the others after it.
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
        held._gpulab_view.write(np.asarray(batch, self._dtype), after=self._is_free)
        yield held
        self._is_free = current_backend().record()
