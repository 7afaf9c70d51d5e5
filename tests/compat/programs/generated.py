"""ElementwiseKernel, ReductionKernel and the scans."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray
from pycuda.elementwise import ElementwiseKernel
from pycuda.reduction import ReductionKernel
from pycuda.scan import ExclusiveScanKernel, InclusiveScanKernel

combine = ElementwiseKernel(
    "float a, const float *x, int b, float *out",
    "out[i] = a * cube(x[i]) + b * n",
    "combine",
    preamble="__device__ float cube(float x) { return x * x * x; }",
)
x = gpuarray.to_gpu(np.arange(6, dtype=np.float32))
out = gpuarray.empty_like(x)
combine(0.5, x, 10, out)
print("combined", out.get().tolist())

mark = ElementwiseKernel("float *x, float value", "x[i] = value")
mark(out, -1, slice=slice(1, None, 2))
mark(out, -2, range=slice(0, 2, 1))
print("marked", out.get().tolist())

escape = ElementwiseKernel(
    "pycuda::complex<float> *c, int *steps, int most",
    """
    pycuda::complex<float> z = 0;
    for (steps[i] = 0; steps[i] < most && abs(z) < 3; steps[i]++) z = z * z + c[i];
    """,
    "mandelbrot",
)
points = gpuarray.to_gpu(np.array([0, 1, -1, 1j, 1 + 1j, 0.5], np.complex64))
steps = gpuarray.empty(points.shape, np.int32)
escape(points, steps, np.int32(20))
print("escaped", steps.get().tolist())

numbers = np.random.default_rng(0).integers(-50, 50, 70_001).astype(np.int32)
numbers_gpu = gpuarray.to_gpu(numbers)
squares = ReductionKernel(
    np.int64,
    neutral="0",
    reduce_expr="a + b",
    map_expr="w * x[i] * x[i]",
    arguments="int w, int *x",
)
assert squares(3000, numbers_gpu).get() == 3000 * np.sum(numbers.astype(np.int64) ** 2)
largest = ReductionKernel(np.float32, "-INFINITY", "fmaxf(a, b)", arguments="const float *in")
print("largest", largest(x).get(), "of the shape", largest(x).shape)

sums = numbers_gpu.copy()
InclusiveScanKernel(np.int32, "a + b")(sums)
np.testing.assert_array_equal(sums.get(), np.cumsum(numbers))
ExclusiveScanKernel(np.int32, "a + b", "0")(numbers_gpu, sums)
np.testing.assert_array_equal(sums.get(), np.cumsum(numbers) - numbers)

carry_on = InclusiveScanKernel(np.int32, "b == 0 ? a : b")  # does not commute
print("carried", carry_on(gpuarray.to_gpu(np.array([3, 0, 0, 7, 0, 1], np.int32))).get().tolist())
