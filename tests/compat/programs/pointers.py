"""Device pointers as integers, with arithmetic, and inside structs."""

import struct

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as drv
from pycuda import gpuarray
from pycuda.compiler import SourceModule

mod = SourceModule("""
struct Row { int length; float *values; };

__global__ void negate(float *x) { x[threadIdx.x] = -x[threadIdx.x]; }

__global__ void add_length(const Row *rows) {
    Row row = rows[blockIdx.x];
    if (threadIdx.x < row.length) row.values[threadIdx.x] += row.length;
}

__global__ void last(Row row, float *out) { *out = row.values[row.length - 1]; }

__global__ void firsts(float **rows, float *out) { out[threadIdx.x] = rows[threadIdx.x][0]; }

__global__ void spread(int4 v, int *out) { *out = 1000 * v.x + 100 * v.y + 10 * v.z + v.w; }
""")

x = np.arange(1, 7, dtype=np.float32)
x_gpu = drv.to_device(x)
mod.get_function("negate")(np.uintp(int(x_gpu) + 2 * x.itemsize), block=(3, 1, 1))
print("from the third on", drv.from_device_like(x_gpu, x).tolist())
print("the tail", drv.from_device(int(x_gpu) + 16, 2, np.float32).tolist())

alias = gpuarray.GPUArray((2, 2), np.float32, gpudata=int(x_gpu) + 4)
print("as an array", alias.get().tolist(), alias[1].ptr - int(x_gpu))

short, long = (gpuarray.to_gpu(np.arange(n, dtype=np.float32)) for n in (2, 5))
rows = drv.mem_alloc(32)
drv.memcpy_htod(rows, struct.pack("iP", short.size, short.ptr))
drv.memcpy_htod(int(rows) + 16, np.int32(long.size))
drv.memcpy_htod(int(rows) + 24, np.uintp(int(long.gpudata)))
mod.get_function("add_length")(rows, block=(8, 1, 1), grid=(2, 1))
print("through structs", short.get().tolist(), long.get().tolist())

row = np.array((5, long.ptr), np.dtype([("length", np.int32), ("values", np.uintp)], align=True))
out = np.zeros(2, np.float32)
mod.get_function("last")(row, drv.InOut(out), block=(1, 1, 1))
print("a struct by value", out.tolist())

table = gpuarray.to_gpu(np.array([long.ptr, short.ptr], np.uintp))
mod.get_function("firsts")(table, drv.Out(out), block=(2, 1, 1))
print("a table of pointers", out.tolist())

digits = gpuarray.empty(1, np.int32)
mod.get_function("spread")(gpuarray.vec.make_int4(5, 6, 7, 8), digits, block=(1, 1, 1))
print("a vector by value", digits.get().tolist())
