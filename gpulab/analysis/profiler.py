"""Profiles the launches of a program, without counting each one of a long loop."""

import math
from collections import Counter

from gpulab.analysis.context import LaunchContext
from gpulab.analysis.profile import Profile
from gpulab.backends.compiler.types import Scalar, parts
from gpulab.backends.interface import Hardware

_ALWAYS_COUNTED = 8  # different launches of each kernel


class Profiler:
    """After a kernel's first few launches, one stands for all of about the same sizes."""

    def __init__(self, gpu: Hardware, exact: bool = False) -> None:
        """`exact` counts every launch that differs from the earlier ones."""
        self._gpu, self._always_counted = gpu, math.inf if exact else _ALWAYS_COUNTED
        self._profiles: dict[object, Profile] = {}
        self._counted = Counter[object]()

    def __call__(self, context: LaunchContext) -> Profile:
        kernel, shape = (context.program, context.kernel.symbol), context.shape
        same = kernel, shape, context.arguments
        similar = kernel, shape.block, shape.shared, _rough_sizes(context)
        if same in self._profiles:
            return self._profiles[same]
        if similar not in self._profiles or self._counted[kernel] < self._always_counted:
            self._counted[kernel] += 1
            profile = Profile(context, self._gpu, None, sample=True)
            self._profiles[same] = self._profiles[similar] = profile
        return self._profiles[similar]


def _rough_sizes(context: LaunchContext) -> tuple[int, ...]:
    """The number of blocks and the integer arguments, in steps of a factor of √2."""
    integers = [
        int.from_bytes(context.arguments[x.offset : x.offset + x.type.size], "little", signed=True)
        for parameter in context.kernel.parameters
        for x in parts(parameter)
        if isinstance(x.type, Scalar) and x.type.dtype.kind in "iub"
    ]
    sizes = [math.prod(context.shape.grid), *integers]
    return tuple(round(2 * math.log2(1 + abs(each))) for each in sizes)
