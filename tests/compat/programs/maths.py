"""cumath beside NumPy."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import cumath, gpuarray

x = np.random.default_rng(0).uniform(0.1, 0.9, 77).astype(np.float32)
x_gpu = gpuarray.to_gpu(x)
names = "fabs ceil floor sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh"
for name in names.split():
    expected = getattr(np, "arc" + name[1:] if name[0] == "a" else name)(x.astype(float))
    np.testing.assert_allclose(getattr(cumath, name)(x_gpu).get(), expected, rtol=1e-5)

doubles = gpuarray.to_gpu(x.astype(float))
cumath.exp(doubles, out=doubles)
np.testing.assert_allclose(doubles.get(), np.exp(x.astype(float)), rtol=1e-14)

a, b = (gpuarray.to_gpu(np.array(each, np.float32)) for each in ([5.5, -12.25], [2, 3]))
print("fmod", cumath.fmod(a, b).get().tolist())
print("ldexp", cumath.ldexp(a, b).get().tolist())
print("frexp", [each.get().tolist() for each in cumath.frexp(a)])
print("modf", [each.get().tolist() for each in cumath.modf(a)])
