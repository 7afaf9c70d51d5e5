"""GPUArray: making, viewing, computing and reducing."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray


def show(label, array):
    print(label, array.dtype, array.get().tolist())


a = gpuarray.to_gpu(np.array([[1, -2, 3], [4, 5, -6]], np.float32))
print("layout", a.shape, a.strides, a.size, a.nbytes, a.ndim, len(a), a.T.flags.f_contiguous)
b = gpuarray.empty_like(a)
b.set(np.full((2, 3), 2, np.float32))
show("zeros", gpuarray.zeros(2, np.int32))
show("zeros_like", gpuarray.zeros_like(a))
show("ones_like", gpuarray.ones_like(a[0]))
show("filled", gpuarray.empty((1, 2), np.float32).fill(1.5))
show("arange", gpuarray.arange(1, 3, 0.5, dtype=np.float32))

show("columns", a[:, 1:])
show("transposed", a.T)
show("reshaped", a.reshape(3, -1))
show("as bits", a.ravel()[:1].view(np.uint32))
c = a.copy()
c[1] = b[0]
c[0, 1:] = np.array([8, 9], np.float32)
show("assigned", c)
show("joined", gpuarray.concatenate([a, b[:1]]))

show("sums", a + b - 1)
show("products", 2 * a * b / 4)
show("reflected", 1 - 8 / b)
show("quotient", -a / b)
show("abs", abs(a))
c += a
c *= 0.5
show("in place", c)
np.testing.assert_allclose((b**a).get(), 2.0 ** a.get(), rtol=1e-6)
np.testing.assert_allclose((a**2).get(), a.get() ** 2, rtol=1e-6)
show("compared", a > b)
show("if_positive", gpuarray.if_positive(a, a, b))
show("maximum", gpuarray.maximum(a, b))

whole = a.astype(np.int32)
show("divided as in C", whole / gpuarray.to_gpu(np.full((2, 3), 4, np.int32)))
show("mixed", whole + a)
z = gpuarray.to_gpu(np.array([1 + 2j, 3 - 4j], np.complex64))
show("complex", (z * z.conj()).real)

show("sum", gpuarray.sum(a))
show("dot", gpuarray.dot(a, b))
show("min", gpuarray.min(a))
show("max of negative numbers", gpuarray.max(gpuarray.to_gpu(np.array([-7, -3, -9], np.int32))))
long = np.random.default_rng(0).random(100_003, np.float32)
total = gpuarray.sum(gpuarray.to_gpu(long))
np.testing.assert_allclose(total.get(), long.sum(dtype=float), rtol=1e-5)
