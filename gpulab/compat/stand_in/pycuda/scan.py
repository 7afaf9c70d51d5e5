"""Scans (prefix sums), with any associative operation in place of the sum."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpulab.compat.devices import in_its_stream
from gpulab.compat.dtypes import dtype_to_ctype
from gpulab.compat.errors import refuse
from gpulab.compat.generated import BLOCK, generate, launch, require_contiguous
from gpulab.compat.gpuarray.array import GPUArray

__getattr__ = partial(refuse, __name__)


class InclusiveScanKernel:
    _shift = 0

    def __init__(
        self,
        dtype: DTypeLike,
        scan_expr: str,
        neutral: object = None,
        name_prefix: str = "scan",
        options: Sequence[str] | None = None,
        preamble: str = "",
        devices: object = None,
    ) -> None:
        if self._shift and neutral is None:
            raise ValueError('An exclusive scan needs its first element, such as neutral="0".')
        self.dtype, self.neutral = np.dtype(dtype), neutral
        module = generate(
            "scan",
            name_prefix,
            options,
            scan_type=dtype_to_ctype(dtype),
            scan_expr=scan_expr,
            neutral="" if neutral is None else neutral,
            preamble=preamble,
        )
        self._scan_blocks = module.get_function("scan_blocks")
        self._add_block_prefixes = module.get_function("add_block_prefixes")

    @in_its_stream
    def __call__(
        self, input_ary: GPUArray, output_ary: Any = None, allocator: Any = None, stream: Any = None
    ) -> GPUArray:
        """In place, unless there is an `output_ary`."""
        out = input_ary if output_ary is None else output_ary
        if isinstance(out, str) and out == "new":
            out = input_ary._new_like_me()
        if input_ary.ndim != 1 or input_ary.shape != out.shape:
            raise ValueError(f"A scan needs two equal vectors: {input_ary.shape}, {out.shape}.")
        require_contiguous(input_ary)
        require_contiguous(out)
        if out.size:
            self._scan(input_ary, out, self._shift)
        return out

    def _scan(self, values: GPUArray, out: GPUArray, shift: int) -> None:
        n, blocks = values.size, -(-values.size // BLOCK)
        scanned, block_totals = GPUArray(n, self.dtype), GPUArray(blocks, self.dtype)
        shared = BLOCK * self.dtype.itemsize
        launch(self._scan_blocks, [values, scanned, block_totals, n], (blocks, 1), shared)
        if blocks > 1:
            self._scan(block_totals, block_totals, shift=0)
        launch(self._add_block_prefixes, [scanned, block_totals, out, n, shift], (blocks, 1))


class ExclusiveScanKernel(InclusiveScanKernel):
    _shift = 1
