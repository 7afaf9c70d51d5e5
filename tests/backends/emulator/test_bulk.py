import numpy as np
import pytest

import gpulab as gl
from tests.helpers import KERNELS, kernels


def test_a_large_array_is_cleared_without_a_loop(emulator):
    index, y = np.int32([0, 1, 99999]), np.empty(3, np.float32)
    kernel = gl.load(KERNELS / "large_array.cu").first_is_one
    kernel(index, y, grid=1, block=3)
    assert y.tolist() == [1, 0, 0]
    assert kernel.profile(index, y, grid=1, block=3, registers=32).totals["branches"] < 5


def test_large_structs_are_copied_by_the_active_threads(device, rng):
    tables = rng.integers(1, 99, (10, 5000), np.int32)
    out = np.zeros_like(tables)
    kernels("bulk").copy_tables(tables, out, grid=2, block=5)
    np.fill_diagonal(tables, -1)
    tables[::3] = 0
    np.testing.assert_array_equal(out, tables)


@pytest.mark.parametrize("copies", [True, False])
@pytest.mark.parametrize(
    ("start", "sizes"), [(0, [48] * 4), (3, [41] * 4), (4, [0] * 4), (4, [8, 0, 40, 7])]
)
def test_any_alignment_and_size(device, rng, copies, start, sizes):
    source = rng.integers(1, 256, (4, 48), np.uint8)
    out, expected = np.full((2, 4, 48), 200, np.uint8)
    kernels("bulk").move_bytes(source, out, 48, start, np.int32(sizes), copies, grid=2, block=2)
    for row, size in enumerate(sizes):
        expected[row, start : start + size] = source[row, :size] if copies else row
    np.testing.assert_array_equal(out, expected)


def test_an_overrun_faults_and_an_overlap_races(emulator):
    source, out = np.ones((2, 96), np.uint8)
    kernel, sizes = kernels("bulk").move_bytes, np.int32([48, 48])
    with pytest.raises(gl.KernelFault, match=r"write of out\[96\]"):
        kernel(source, out, 48, 1, sizes, True, grid=1, block=2)
    report = kernel.check(source, out, 40, 0, sizes, False, grid=1, block=2)
    assert [each.kind for each in report.problems] == ["race"]
