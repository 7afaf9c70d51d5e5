"""A tiled matmul on gpulab's emulator, beside the same kernel in Numba's CUDA simulator.

    uv run --with numba python benchmarks/emulator.py [SIDE]

Both multiply the same small matrices, which takes the simulator a minute at a side of 128. It would
need an hour at 512, so there the emulator runs alone, compared by multiply-adds per second.
"""

import argparse
import os
import statistics
import time
from importlib.resources import files

import numpy as np

import gpulab as gl

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
from numba import cuda, float32

TILE = 16
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("side", nargs="?", type=int, default=128, choices=[64, 128, 256])
SMALL, LARGE = parser.parse_args().side, 512


@cuda.jit
def numba_matmul(a, b, c, m, n, k):
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    row, col = cuda.blockIdx.y * TILE + y, cuda.blockIdx.x * TILE + x
    total = float32(0)
    for start in range(0, k, TILE):
        a_tile[y, x] = a[row, start + x] if row < m and start + x < k else 0
        b_tile[y, x] = b[start + y, col] if start + y < k and col < n else 0
        cuda.syncthreads()
        for i in range(TILE):
            total += a_tile[y, i] * b_tile[i, x]
        cuda.syncthreads()
    if row < m and col < n:
        c[row, col] = total


def rate(name, launch, size):
    """Multiply-adds per second, from the median of as many checked runs as take 10 seconds."""
    a, b = np.random.default_rng(0).random((2, size, size), np.float32)
    seconds = []
    while sum(seconds) < 10:
        c = np.full_like(a, np.nan)
        start = time.perf_counter()
        launch(a, b, c, size, size, size, grid=(size // TILE, size // TILE), block=(TILE, TILE))
        seconds.append(time.perf_counter() - start)
        np.testing.assert_allclose(c, a.astype(float) @ b, rtol=1e-4)
    print(f"{name:<20}{size:>4} x {size:<4}{statistics.median(seconds):9.4f} s")
    return size**3 / statistics.median(seconds)


with gl.use("emulator"):
    # Compiled from text, as a student's kernel would be: without the optimiser.
    ours = gl.compile((files("gpulab") / "kernels/matmul/tiled.cu").read_text()).matmul_tiled
    peer = rate("Numba's simulator", lambda *xs, grid, block: numba_matmul[grid, block](*xs), SMALL)
    small, large = rate("gpulab's emulator", ours, SMALL), rate("gpulab's emulator", ours, LARGE)
print(f"gpulab's speed / Numba's: {small / peer:,.0f} ({large / peer:,.0f} at the larger size)")
