"""Transfers that do not wait for the whole device."""

import numpy as np
import pytest

import gpulab as gl
from gpulab.arrays.overlap import StagingBuffer, to_get_later

pytestmark = pytest.mark.usefixtures("every_race_is_found")


def test_a_batch_is_not_overwritten_before_it_is_read(device, rng):
    """The device lags far behind the host here, as it does in a long fit."""
    staging, batches = (
        StagingBuffer(np.dtype(np.float32)),
        np.array_split(rng.normal(size=(23, 3)), 5),
    )
    busywork, copies = gl.ones(1 if device.emulated else 2**28, np.float32), []
    for batch in batches:
        with staging.holding(batch) as held:
            busywork *= 1
            copies.append(held.copy())
        busywork *= 1
    for copy, batch in zip(copies, batches, strict=True):
        np.testing.assert_array_equal(copy.get(), np.float32(batch), strict=True)


def test_a_batch_on_the_device_is_not_copied(device):
    batch = gl.ones(3)
    with StagingBuffer(batch.dtype).holding(batch) as held:
        assert held is batch


def test_a_later_download_waits_for_what_came_before(device):
    busywork, x = gl.ones(1 if device.emulated else 2**28, np.float32), gl.zeros((2, 3))
    for _ in range(5):
        busywork *= 1
        x += 1
    get = to_get_later(x)
    busywork *= 1
    assert get().tolist() == [[5] * 3] * 2


def test_a_kernel_outside_the_block_races_with_the_next_upload(emulator):
    staging = StagingBuffer(np.dtype(np.float32))
    with staging.holding(np.ones(3)) as held:
        pass
    late = held + 1
    with pytest.warns(RuntimeWarning, match="the default stream and gpulab's copy stream"):
        staging.holding(np.ones(3)).__enter__()
    assert late.shape == (3,)


def test_a_later_write_races_with_the_download(emulator):
    x = gl.zeros(3)
    get = to_get_later(x)
    x += 1
    with pytest.warns(RuntimeWarning, match="the download, in gpulab's copy stream, reads it"):
        get()
