"""What `check` costs, against the same launch unchecked on the emulator.

    python benchmarks/check.py

Times are CPU time. The two take turns, and the ratio is given as its median and its range.
"""

import statistics
import time
from pathlib import Path

import numpy as np

import gpulab as gl
from gpulab.core.module import LIBRARY

SWEEPS = Path(__file__).parent / "kernels/sweeps.cu"


def compare(name, kernel, *arguments, **launch):
    def seconds(call):
        start = time.process_time()
        call(*arguments, **launch)
        return time.process_time() - start

    kernel(*arguments, **launch)  # so that neither side is timed while it compiles
    assert kernel.check(*arguments, **launch).ok
    ratios = [seconds(kernel.check) / seconds(kernel) for _ in range(5)]
    print(f"{name:<40}{statistics.median(ratios):5.1f}x, {min(ratios):.1f} to {max(ratios):.1f}")


with gl.use("emulator"):
    # Compiled from text, as a student's kernel would be, so that neither side is optimised.
    tiled = gl.compile((LIBRARY / "matmul/tiled.cu").read_text()).matmul_tiled
    for n in (500, 512):
        a, b, c = np.random.default_rng(0).random((3, n, n), np.float32)
        compare(f"Tiled matmul, {n} x {n}", tiled, a, b, c, n, n, n, grid=(32, 32), block=(16, 16))
    others = gl.load(SWEEPS)
    compare(
        "The same, with 4 results per thread",
        others.matmul,
        a,
        b,
        c,
        n,
        grid=(16, 16),
        block=(32, 8),
    )
    numbers, total = np.ones(2**20, np.int32), np.zeros(1, np.int32)
    compare("Tree reduction of 2^20", others.sum, numbers, total, 2**20, grid=4096, block=256)
