"""The stand-in draws other numbers than PyCUDA, so this prints only what any draw must show."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import curandom

np.random.seed(1)
for dtype in (np.float32, np.float64):
    x, y = curandom.rand((2, 20_000), dtype).get()
    print(x.dtype, "in range", bool(x.min() >= 0 and x.max() <= 1))
    np.testing.assert_allclose([x.mean(), x.std()], [1 / 2, 12**-0.5], atol=0.01)
    np.testing.assert_allclose(4 * np.mean(x**2 + y**2 < 1), np.pi, atol=0.06)

bits = curandom.rand(20_000, np.int32).get()
print(bits.dtype, f"negative {np.mean(bits < 0):.1f}, odd {np.mean(bits % 2):.1f}")

np.random.seed(2)
first, second = curandom.rand(9).get(), curandom.rand(9).get()
np.random.seed(2)
again = curandom.rand(9).get()
print("repeats", np.array_equal(first, again), "varies", not np.array_equal(first, second))
