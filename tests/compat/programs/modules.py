"""Compiler options, C++, variables of a module, shared memory and prepared calls."""

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401
import pycuda.driver as drv
from pycuda import gpuarray
from pycuda.compiler import SourceModule

mod = SourceModule(
    """
    __constant__ float coefficients[DEGREE + 1];
    __device__ unsigned calls = 40;

    template <class T> __device__ T horner(T x) {
        T sum = 0;
        for (int k = 0; k <= DEGREE; k++) sum = sum * x + coefficients[k];
        return sum;
    }

    extern "C" __global__ void polynomial(double *x, int n) {
        if (threadIdx.x < n) x[threadIdx.x] = horner(x[threadIdx.x]);
    #ifdef COUNT
        atomicAdd(&calls, 1);
    #endif
    }

    __global__ void mangled(int *x) { *x = 7; }
    """,
    no_extern_c=True,
    options=["-DDEGREE=2", "-D", "COUNT", "-O3"],
)
coefficients, size = mod.get_global("coefficients")
drv.memcpy_htod(coefficients, np.array([1, -2, 3], np.float32))
x = gpuarray.to_gpu(np.arange(5.0))
mod.get_function("polynomial")(x, np.int32(x.size), block=(32, 1, 1))
print("polynomial", x.get().tolist(), "from", size, "bytes")
print("calls", drv.from_device(mod.get_global("calls")[0], 1, np.uint32).tolist())

seven = np.zeros(1, np.int32)
mod.get_function("_Z7mangledPi")(drv.Out(seven), block=(1, 1, 1))
print("by its mangled name", seven.tolist())

mod = SourceModule("""
__global__ void reverse(int *x, int add) {
    extern __shared__ int row[];
    x += blockIdx.x * blockDim.x;
    row[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = row[blockDim.x - 1 - threadIdx.x] + add;
}

__global__ void scale(float *x, float factor, double offset) {
    __shared__ float copy[64];
    copy[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = copy[threadIdx.x ^ 1] * factor + offset;
}
""")
reverse, scale = mod.get_function("reverse"), mod.get_function("scale")
rows = gpuarray.to_gpu(np.arange(6, dtype=np.int32))
reverse(rows, np.int32(0), block=(3, 1, 1), grid=(2, 1), shared=12)
print("reversed", rows.get().tolist())
reverse.prepare("Pi")
reverse.prepared_call((1, 1), (6, 1, 1), rows.gpudata, 10, shared_size=24)
print("prepared", rows.get().tolist())

x, stream = gpuarray.to_gpu(np.arange(4, dtype=np.float32)), drv.Stream()
scale.prepare([np.intp, np.float32, np.float64])
scale.prepared_async_call((1, 1), (4, 1, 1), stream, x.ptr, 2, 0.5)
stream.synchronize()
seconds = scale.prepare("Pfd").prepared_timed_call((1, 1), (4, 1, 1), x.gpudata, -1.0, 0.0)
print("scaled", x.get().tolist(), type(seconds()).__name__)
print("static shared memory", scale.shared_size_bytes, "threads", scale.max_threads_per_block)
