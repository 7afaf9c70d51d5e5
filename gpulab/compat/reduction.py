"""`ReductionKernel`, on which `gpuarray.sum` and its relatives are built too."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.compat.devices import in_its_stream
from gpulab.compat.dtypes import dtype_to_ctype
from gpulab.compat.generated import BLOCK, first_array, generate, launch, splay


class ReductionKernel:
    def __init__(
        self,
        dtype_out: DTypeLike,
        neutral: object,
        reduce_expr: str,
        map_expr: str | None = None,
        arguments: str | None = None,
        name: str = "reduce_kernel",
        keep: bool = False,
        options: Sequence[str] | None = None,
        preamble: str = "",
    ) -> None:
        if not arguments:
            raise TypeError('ReductionKernel needs arguments=, such as "const float *in".')
        self.dtype_out = np.dtype(dtype_out)
        self._kernel = generate(
            "reduction",
            f"{name}_stage",  # so that it may be called "sum" or "max", as in PyCUDA
            options,
            out_type=dtype_to_ctype(dtype_out),
            neutral=neutral,
            reduce_expr=reduce_expr,
            map_expr=map_expr or "in[i]",
            arguments=arguments,
            preamble=preamble,
        ).get_function(f"{name}_stage")

    @in_its_stream
    def __call__(
        self, *args: Any, stream: object = None, allocator: Any = None, out: Any = None
    ) -> Any:
        first = first_array(self._kernel, args, own_parameters=3)
        gpu_array = type(first)  # GPUArray, whose own reductions are built on this class
        if out is None:
            out = gpu_array((), self.dtype_out, allocator or first.allocator)
        elif out.dtype != self.dtype_out or not out.size:
            raise ValueError(f"out must hold a {self.dtype_out}, but is {out.shape} {out.dtype}.")
        grid, shared = splay(first.size)[0], BLOCK * self.dtype_out.itemsize
        results = out if grid[0] == 1 else gpu_array(grid[0], self.dtype_out)
        launch(self._kernel, [*args, None, results, first.size], grid, shared)
        if results is not out:
            launch(self._kernel, [*args, results, out, results.size], (1, 1), shared)
        return out
