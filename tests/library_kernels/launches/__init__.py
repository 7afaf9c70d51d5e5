"""A ragged launch of every kernel in gpulab/kernels, for test_launches.py.

Each module here has `LAUNCHES`, and `GUARDS`: a regular expression for the comparisons (with `<` or
`>=`) that keep its kernels within bounds, and for statements that order accesses.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import gpulab as gl


@dataclass
class Launch:
    file: str  # as for gl.load
    kernel: str  # with its arguments, if it is a template
    arguments: Callable[[], tuple]
    grid: int | tuple
    block: int | tuple
    shared: int = 0
    defines: dict = field(default_factory=dict)
    gpu: str = "T4"  # the oldest that has its instructions

    def check(self, compile):
        """`compile` is given the defines, and makes the module."""
        shape = {"grid": self.grid, "block": self.block, "shared": self.shared}
        with gl.use("emulator", gpu=self.gpu):
            return compile(self.defines)[self.kernel].check(*self.arguments(), **shape, budget=2)


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def out(*shape, dtype=np.float32):
    return gl.empty(shape, dtype)


def readback():
    """The members of readback.cuh's struct."""
    return np.zeros(2, np.uint64), out(1, dtype=np.int64)
