"""The exercises of 01_first_kernel.ipynb."""

import numpy as np
from numpy.random import Generator

from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import in_parallel, launch_2d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise


@exercise(
    sizes=[(4, 4), (8, 4), (96, 32)],
    hints=[
        "No loop is needed. Each thread computes one element.",
        "threadIdx.x starts again at 0 in every block. How many threads come before this block?",
        "Take the first line of the kernel `hello`, and use i as the index of all three arrays.",
    ],
)
def add(rng: Generator, n: int, block: int) -> Launch:
    x, y = rng.standard_normal((2, n), dtype=np.float32)
    return Launch(x, y, Out(x + y), grid=n // block, block=block, budgets=[in_parallel(3)])


@exercise(
    sizes=[(4, 4), (3, 4), (9, 4), (1000, 256)],
    hints=[
        "The launch may have more threads than elements. The surplus ones must do nothing.",
        "The last element is number n - 1. Guard the read as well as the write.",
    ],
)
def relu(rng: Generator, n: int, block: int) -> Launch:
    x = rng.standard_normal(n, dtype=np.float32)
    out = Out(np.maximum(x, 0))
    return Launch(x, out, n, grid=blocks(n, block), block=block, budgets=[in_parallel(2)])


@exercise(
    sizes=[(1, 4), (4, 4), (9, 4), (256, 128), (1001, 256)],
    hints=[
        "x.size // block rounds down, and leaves the last elements without a thread.",
        "Adding 1 afterwards wastes a block when the division is exact. Add block - 1 beforehand.",
        "A launch looks like kernel(arguments..., grid=..., block=...).",
    ],
)
def apply_relu(rng: Generator, n: int, block: int) -> Call:
    x = rng.standard_normal(n, dtype=np.float32)
    threads = Budget(
        "threads", at_most=n + block - 1, advice="A whole block has no work. Launch fewer."
    )
    return Call(x, block, returns=np.maximum(x, 0), kernels=["relu"], budgets=[threads])


@exercise(
    sizes=[(2, 2), (2, 3), (5, 3), (19, 37)],
    hints=[
        "The column comes from the .x of the built-in variables, and the row from their .y.",
        "Guard both: the grid extends past the right edge and past the bottom.",
        "Pixel number p is row * width + col. Its red is rgb[3 * p], and green and blue follow.",
    ],
)
def to_grey(rng: Generator, height: int, width: int) -> Launch:
    rgb = rng.integers(0, 256, (height, width, 3), dtype=np.uint8)
    grey = rgb @ [0.299, 0.587, 0.114]
    launch = launch_2d(height, width)
    return Launch(rgb, Out(grey), height, width, **launch, budgets=[in_parallel(4)])


@exercise(
    sizes=[(2, 2), (2, 3), (5, 3), (19, 37)],
    hints=[
        "Start as in to_grey. The right neighbour is 1 further in memory, and the lower one a row.",
        "Each neighbour needs a test of its own. After a row's last pixel comes the next row.",
        "A thread on the border must still write its result. Only the missing difference is 0.",
    ],
)
def edges(rng: Generator, height: int, width: int) -> Launch:
    grey = rng.integers(0, 256, (height, width)).astype(np.float32)
    across = np.diff(grey, axis=1, append=grey[:, -1:])
    down = np.diff(grey, axis=0, append=grey[-1:])
    out, launch = Out(np.hypot(across, down)), launch_2d(height, width)
    return Launch(grey, out, height, width, **launch, budgets=[in_parallel(5)])


@exercise(
    sizes=[(3, 1, 4), (6, 1, 4), (21, 2, 4), (5000, 3, 64)],
    hints=[
        "Each thread starts at its global index, as before, and advances by a stride until n.",
        "The stride is the number of threads in the whole grid. gridDim.x is the number of blocks.",
        "The loop's test, i < n, is the guard.",
    ],
)
def standardize(rng: Generator, n: int, grid: int, block: int) -> Launch:
    pixels = rng.integers(0, 256, n, dtype=np.uint8)
    mean, deviation = rng.uniform(0.2, 0.6, 2).round(2).tolist()
    advice = "Read and write each element once. Do several threads take the same one?"
    once = Budget("bytes", at_most=5 * n, advice=advice)
    together = Budget(
        "global_store_sectors",
        at_most=n / 4 + 2,
        advice="In each iteration, neighbouring threads should take neighbouring elements.",
    )
    out = Out((pixels / 255 - mean) / deviation)
    return Launch(pixels, out, mean, deviation, n, grid=grid, block=block, budgets=[once, together])
