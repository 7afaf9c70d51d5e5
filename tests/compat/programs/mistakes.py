"""What PyCUDA refuses, and with which exception."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as drv
from pycuda import gpuarray
from pycuda.compiler import SourceModule

KINDS = (
    drv.CompileError, drv.MemoryError, drv.LogicError,
    TypeError, ValueError, IndexError, RuntimeError,
)  # fmt: skip
mod = SourceModule("__global__ void fill(int *x, int value) { x[threadIdx.x] = value; }")
fill, one = mod.get_function("fill"), np.int32(1)
x = gpuarray.to_gpu(np.zeros((4, 4), np.int32))

mistakes = {
    "bad source": lambda: SourceModule("__global__ void k() { nothing = 1; }"),
    "unknown kernel": lambda: mod.get_function("fil"),
    "unknown variable": lambda: mod.get_global("table"),
    "no block": lambda: fill(x, one),
    "a block of two": lambda: fill(x, one, block=(4, 4)),
    "a block of floats": lambda: fill(x, one, block=(8 / 2, 1, 1)),
    "too large a block": lambda: fill(x, one, block=(2048, 1, 1)),
    "too much shared memory": lambda: fill(x, one, block=(1, 1, 1), shared=50_000),
    "a Python int": lambda: fill(x, 1, block=(1, 1, 1)),
    "too much memory": lambda: drv.mem_alloc(2**45),
    "no memory": lambda: drv.mem_alloc(0),
    "an array for a pointer": lambda: drv.memcpy_htod(x, np.zeros(16, np.int32)),
    "a strided source": lambda: drv.memcpy_htod(x.gpudata, np.zeros(16, np.int32)[::2]),
    "set with another type": lambda: x.set(np.zeros((4, 4))),
    "get into another type": lambda: x.get(np.zeros((4, 4))),
    "no broadcasting": lambda: x + x[0],
    "strided arithmetic": lambda: x[:, :2] * 2,
    "beyond the end": lambda: x[4],
    "an event not recorded": lambda: drv.Event().time_till(drv.Event()),
}
for name, mistake in mistakes.items():
    try:
        mistake()
    except KINDS as error:
        print(f"{name}: {next(kind for kind in KINDS if isinstance(error, kind)).__name__}")
    else:
        print(f"{name}: passed")

fill(x, one, block=(4, 1, 1))
print("a right launch afterwards:", x.get().sum())
