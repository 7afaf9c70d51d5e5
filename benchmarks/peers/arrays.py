"""Work that only moves memory, beside a copy of as many bytes. And the cost of a launch."""

from collections.abc import Iterator

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401
import torch
from pycuda import gpuarray
from pycuda.compiler import SourceModule

import gpulab as gl
from gpulab.core.module import LIBRARY
from peers import Contest, relative_error


def contests(scale: int) -> Iterator[Contest]:
    theirs = torch.rand(2**13 * scale, 2**14, device="cuda")
    x, spare = gl.asarray(theirs), torch.empty(2, theirs.numel(), device="cuda")
    top = theirs[:512].double()  # of an elementwise result, this much is compared
    for work, ours, part, reference, passes in [
        ("Sum", x.sum, ..., theirs.sum(dtype=torch.float64), 1),
        ("Sums of the columns", lambda: x.sum(0), ..., theirs.sum(0, dtype=torch.float64), 1),
        ("Elementwise, `x * 3`", lambda: x * 3, np.s_[:512], 3 * top, 2),
        ("Transpose", lambda: x.T.copy(), np.s_[:, :512], top.T, 2),
    ]:
        source, target = spare[:, : passes * x.size // 2]
        yield Contest(
            f"{work}, {x.size:,} floats",
            "A copy that moves as many bytes",
            ours,
            lambda source=source, target=target: target.copy_(source),
            relative_error(ours()[part], reference),
            nbytes=passes * x.nbytes,
        )
    yield launch()


def launch() -> Contest:
    file, one = LIBRARY / "matmul" / "tiled.cu", np.int32(1)
    ours, theirs = gl.load(file).matmul_tiled, SourceModule(file.read_text())
    plain = theirs.get_function("matmul_tiled")
    a, c, b = gl.full(1, 3, np.float32), gl.empty(1, np.float32), gpuarray.zeros(1, np.float32)
    ours(a, a, c, 1, 1, 1, grid=(1, 1), block=(16, 16))
    return Contest(
        "A launch of six arguments, with its checks",
        "PyCUDA's plain call",
        lambda: ours(a, a, c, 1, 1, 1, grid=(1, 1), block=(16, 16)),
        lambda: plain(b, b, b, one, one, one, grid=(1, 1), block=(16, 16, 1)),
        abs(float(c[0]) - 9),
    )
