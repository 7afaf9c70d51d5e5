"""Symmetric positive definite systems, by a blocked Cholesky factorisation a = uᵀu."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulab.algorithms.inputs import algorithm
from gpulab.algorithms.solvers.system import PANEL, as_columns, back_substitute, checked_system
from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, zeros, zeros_like
from gpulab.arrays.library import blocks, c_type, library
from gpulab.arrays.ufuncs import sqrt
from gpulab.errors import DataError

_ROW_GROUPS = 8  # as in panel.cu
_TILE = 64  # as in update.cu


class NotPositiveDefinite(DataError, np.linalg.LinAlgError):
    """The Cholesky factorisation met a pivot that is negative, or lost in rounding."""


@algorithm
def cholesky_solve(a: ArrayLike, b: ArrayLike) -> Any:
    """Solves a x = b, where `a` is symmetric and positive definite and `b` is a vector or a matrix.

    Any other `a` raises `gl.DataError`. `lstsq` takes those.
    """
    left, right = checked_system(a, b, square=True)
    if not right.size:
        return zeros_like(right)
    _check_symmetric(left)
    return solve_with_ridge(left, as_columns(right), 0).reshape(right.shape)


def solve_with_ridge(a: Array, b: Array, ridge: float) -> Array:
    """Solves (a + ridge I) x = b for a matrix b, going by the upper triangle of a."""
    n, sides = b.shape
    # With b beside a, the factorisation also does the forward substitution, in no more launches.
    augmented = zeros((n, 4 * blocks(n + sides, 4)), a.dtype)
    augmented[:, :n], augmented[:, n : n + sides] = a, b
    entries = diagonal(augmented)
    entries += ridge
    before = entries.get()
    u = _factor(augmented)
    _check_pivots(diagonal(u).get(), before)
    return back_substitute(u, u[:, n : n + sides])


def diagonal(matrix: Array) -> Array:
    """A view of the diagonal of a matrix in C order that is not tall."""
    return matrix.reshape(-1)[:: matrix.shape[1] + 1]


def _factor(augmented: Array) -> Array:
    """Turns [a, b] into a new [u, y], where uᵀy = b. `augmented` is overwritten."""
    u, (rows, cols), element = zeros_like(augmented), augmented.shape, c_type(augmented.dtype)
    factor = library("cholesky/panel", PANEL=PANEL, ROW_GROUPS=_ROW_GROUPS)[
        f"factor_panel<{element}>"
    ]
    for top in range(0, rows, PANEL):
        factor(
            augmented,
            u,
            rows,
            cols,
            top,
            grid=blocks(cols - top, PANEL),
            block=(2 * PANEL, _ROW_GROUPS),
        )
        if (end := top + PANEL) < rows:
            subtract = library("cholesky/update", TILE=_TILE)[f"subtract_panel<{element}>"]
            grid = blocks(cols - end, _TILE), blocks(rows - end, _TILE)
            subtract(augmented, u, rows, cols, top, end, grid=grid, block=(_TILE // 4) ** 2)
    return u


def _check_symmetric(a: Array) -> None:
    """Each element is judged in its own units: a[i, j]² is less than a[i, i] a[j, j]."""
    roots = sqrt(abs(diagonal(asarray(a, order="C"))))
    differs = abs(a - a.T) > math.sqrt(np.finfo(a.dtype).eps) * roots[:, None] * roots
    if differs.any():
        i, j = divmod(int(differs.argmax()), len(a))
        raise DataError(
            f"a must be symmetric, but a[{i}, {j}] is {a[i, j]:g} and a[{j}, {i}] is {a[j, i]:g}. "
            "Use lstsq."
        )


def _check_pivots(roots: np.ndarray, entries: np.ndarray) -> None:
    """A pivot is what elimination leaves of an entry of the diagonal. It must exceed noise."""
    noise = 4 * math.sqrt(len(roots)) * np.finfo(roots.dtype).eps * abs(entries)
    is_positive = roots > np.sqrt(noise)  # false for NaN too
    if not is_positive.all():
        size = int(is_positive.argmin()) + 1
        raise NotPositiveDefinite(
            f"a is not positive definite: a[:{size}, :{size}] has an eigenvalue that is negative, "
            f"or too near 0 for {roots.dtype}. Add a ridge to the diagonal, or use lstsq."
        )
