"""Random numbers from `gl.random`. Their distributions are PyCUDA's, but not their values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.arrays.random import Generator
from gpulab.compat.devices import emulator, in_its_stream
from gpulab.compat.elementwise import evaluate
from gpulab.compat.errors import refuse
from gpulab.compat.gpuarray.array import GPUArray, to_gpu
from gpulab.compat.gpuarray.functions import zeros
from gpulab.core.device import using

__getattr__ = partial(refuse, __name__)


@in_its_stream
def rand(shape: Any, dtype: DTypeLike = np.float32, stream: object = None) -> GPUArray:
    """Floats in [0, 1), or any 32-bit integers. As in PyCUDA, `np.random.seed` decides them."""
    return _uniform(Generator(_new_seed()), GPUArray(shape, dtype), "x")


def seed_getter_uniform(n: int) -> GPUArray:
    return zeros(n, np.int32).fill(_new_seed())


def seed_getter_unique(n: int) -> GPUArray:
    return to_gpu(np.random.randint(0, 2**31 - 1, n).astype(np.int32))


class XORWOWRandomNumberGenerator:
    generators_per_block, block_count = 256, 1

    def __init__(
        self, seed_getter: Callable[[int], GPUArray] | None = None, offset: int = 0
    ) -> None:
        seeds = (seed_getter or seed_getter_unique)(self.generators_per_block).get()
        self._numbers = Generator(int.from_bytes(np.append(seeds, offset).tobytes()))

    @in_its_stream
    def fill_uniform(self, data: GPUArray, stream: object = None) -> None:
        """Floats are in (0, 1], as cuRAND's are."""
        _uniform(self._numbers, data, "1 - x")

    @in_its_stream
    def fill_normal(self, data: GPUArray, stream: object = None) -> None:
        evaluate("x", data, x=_draw(self._numbers.standard_normal, data, data.dtype))

    @in_its_stream
    def fill_log_normal(
        self, data: GPUArray, mean: float, stddev: float, stream: object = None
    ) -> None:
        self.fill_normal(data)
        evaluate("exp(a * x + b)", data, a=np.float64(stddev), x=data, b=np.float64(mean))

    @in_its_stream
    def gen_uniform(self, shape: Any, dtype: DTypeLike, stream: object = None) -> GPUArray:
        self.fill_uniform(result := GPUArray(shape, dtype))
        return result

    @in_its_stream
    def gen_normal(self, shape: Any, dtype: DTypeLike, stream: object = None) -> GPUArray:
        self.fill_normal(result := GPUArray(shape, dtype))
        return result

    @in_its_stream
    def gen_log_normal(
        self, shape: Any, dtype: DTypeLike, mean: float, stddev: float, stream: object = None
    ) -> GPUArray:
        self.fill_log_normal(result := GPUArray(shape, dtype), mean, stddev)
        return result

    def __getattr__(self, name: str) -> Any:
        refuse(type(self).__name__, name)


class MRG32k3aRandomNumberGenerator(XORWOWRandomNumberGenerator):
    pass


def _new_seed() -> int:
    return np.random.randint(2**31 - 1)


def _uniform(numbers: Generator, out: GPUArray, expression: str) -> GPUArray:
    if out.dtype in (np.int32, np.uint32):
        return evaluate("unsigned(x * 0x1p32)", out, x=_draw(numbers.random, out, np.float64))
    return evaluate(expression, out, x=_draw(numbers.random, out, out.dtype))


def _draw(method: Callable[..., Any], like: GPUArray, dtype: DTypeLike) -> GPUArray:
    with using(emulator()):
        drawn = method(like.size, dtype)
    return GPUArray(like.shape, dtype, base=drawn, gpudata=drawn.ptr, order=like._order)
