"""`dot` beside cuBLAS. At a scale of 10, the product has ten times the operations."""

from collections.abc import Iterator
from functools import partial
from unittest import mock

import torch

import gpulab as gl
from gpulab.algorithms import dot
from gpulab.arrays import tensor_cores
from peers import Contest, relative_error


def contest(n: int, dtype: torch.dtype, flags: str, note: str = "") -> Contest:
    a, b = torch.randn(2, n, n, device="cuda").to(dtype)
    a, b = a.clone(), b.clone()
    left, right = (x.T if flag == "t" else x for x, flag in zip((a, b), flags, strict=True))
    ours, is_half = partial(dot, gl.asarray(a), gl.asarray(b), *flags), dtype == torch.float16
    return Contest(
        f"`dot`, {str(dtype).removeprefix('torch.')}, {n}², {flags}{note}",
        "cuBLAS",
        ours,
        partial(torch.matmul, left, right),
        relative_error(ours(), left.double() @ right.double()),
        flops=2 * n**3,
        tolerance=1e-3 if is_half else 1e-5,
        on_tensor_cores=is_half,
    )


def contests(scale: int) -> Iterator[Contest]:
    n = round(32 * scale ** (1 / 3)) * 128
    for side in (n, n + 1):
        for flags in ("nn", "nt", "tn", "tt"):
            yield contest(side, torch.float32, flags)
    yield contest(n, torch.float16, "nn")
    with mock.patch.object(tensor_cores, "with_wgmma", tensor_cores.with_mma):
        yield contest(n, torch.float16, "nn", ", held to portable `mma`")
