"""The first program of every course: allocate, copy, launch, and copy back."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
from pycuda.compiler import SourceModule

mod = SourceModule("""
#include <stdio.h>

__global__ void triple(float *a) { a[threadIdx.y * blockDim.x + threadIdx.x] *= 3; }

__global__ void saxpy(float *out, float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        out[i] = a * x[i] + y[i];
        y[i] = -y[i];
    }
}

__global__ void place(int *out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    out[2 * block + threadIdx.z] = 1000 * blockIdx.z + 100 * blockIdx.y + 10 * blockIdx.x + threadIdx.z;
}

__global__ void greet(char c, short s, long long big, double d) {
    if (threadIdx.x == 5) printf("thread %d got %d %d %lld %.2f\\n", threadIdx.x, c, s, big, d);
}
""")  # noqa: E501

a = np.arange(6, dtype=np.float32).reshape(2, 3)
a_gpu = cuda.mem_alloc(a.nbytes)
cuda.memcpy_htod(a_gpu, a)
mod.get_function("triple")(a_gpu, block=(3, 2, 1))
tripled = np.empty_like(a)
cuda.memcpy_dtoh(tripled, a_gpu)
a_gpu.free()
print("tripled", tripled.tolist())

n = 1000
x, y = np.random.default_rng(0).standard_normal((2, n), np.float32)
out, negated = np.full(n, np.nan, np.float32), y.copy()
saxpy = mod.get_function("saxpy")
seconds = saxpy(
    cuda.Out(out), np.float32(2.5), cuda.In(x), cuda.InOut(negated), np.int32(n),
    block=(128, 1, 1), grid=((n + 127) // 128, 1), time_kernel=True,
)  # fmt: skip
np.testing.assert_allclose(out, 2.5 * x.astype(float) + y, atol=1e-5)
np.testing.assert_array_equal(negated, -y)
print("timed as a", type(seconds).__name__)

places = np.zeros(16, np.int32)
mod.get_function("place")(cuda.Out(places), block=(1, 1, 2), grid=(2, 2, 2))
print("places", places.tolist(), flush=True)

greet = mod.get_function("greet")
greet(np.int8(-3), np.int16(300), np.int64(2**40), np.float64(0.25), block=(8, 1, 1))
cuda.Context.synchronize()
