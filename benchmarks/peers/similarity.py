"""Pairwise distances, sorted rows and nearest neighbours, beside PyTorch."""

import math
from collections.abc import Iterator

import torch

import gpulab as gl
from gpulab.algorithms import cross_similarity, nearest_neighbors, sort_rows
from peers import Contest, relative_error

CHECKED = slice(None, None, 37)  # the rows that are compared with float64


def contests(scale: int) -> Iterator[Contest]:
    yield from distances(8192 * scale, 8192, 64)
    yield sorting(8192 * scale, 1024)
    yield sorting(64, 100_000 * scale)


def distances(rows: int, cols: int, dimensions: int) -> Iterator[Contest]:
    x, y = (torch.randn(n, dimensions, device="cuda") for n in (rows, cols))
    our_x, our_y = gl.asarray(x), gl.asarray(y)
    exact = torch.cdist(x[CHECKED].double(), y.double()).square()
    size = f"{rows:,} x {cols:,} in {dimensions} dimensions"
    yield Contest(
        f"cross_similarity, {size}",
        "torch.cdist",
        lambda: cross_similarity(our_x, our_y),
        lambda: torch.cdist(x, y),
        relative_error(cross_similarity(our_x, our_y)[CHECKED].copy(), exact),
        flops=3 * rows * cols * dimensions,
        nbytes=4 * (rows * cols + x.numel() + y.numel()),
    )
    yield Contest(
        f"nearest_neighbors, k = 10, {size}",
        "torch.cdist, then topk",
        lambda: nearest_neighbors(our_x, our_y, 10),
        lambda: torch.cdist(x, y).topk(10, largest=False),
        relative_error(
            nearest_neighbors(our_x, our_y, 10)[0][CHECKED].copy(),
            exact.topk(10, largest=False).values,
        ),
        flops=3 * rows * cols * dimensions,
    )


def sorting(rows: int, length: int) -> Contest:
    x = torch.randn(rows, length, device="cuda")
    ours = gl.asarray(x)
    values, indices = sort_rows(ours, return_indices=True)
    exact = torch.sort(x.double(), stable=True)
    has_same_order = relative_error(indices, exact.indices.double()) == 0
    return Contest(
        f"sort_rows with indices, {rows:,} rows of {length:,}",
        "torch.sort",
        lambda: sort_rows(ours, return_indices=True),
        lambda: torch.sort(x),
        relative_error(values, exact.values) if has_same_order else math.inf,
        nbytes=16 * rows * length,
    )
