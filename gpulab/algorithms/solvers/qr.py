"""Least squares, by Householder QR with column pivoting."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulab.algorithms.inputs import algorithm
from gpulab.algorithms.solvers.system import (
    as_columns,
    back_substitute,
    checked_system,
    power_of_two_near,
)
from gpulab.arrays.array import Array
from gpulab.arrays.creation import empty, zeros
from gpulab.arrays.library import blocks, c_type, library
from gpulab.errors import DataError

_PROGRESS = np.dtype([("norm", np.float64), ("step", np.int32)], align=True)  # see householder.cu
_STEPS_PER_LOOK = 64  # looking whether the rank has been reached makes the host wait


@algorithm
def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> Any:
    """The x that minimises ‖a x - b‖, and the shortest one if there are several.

    `a` is any matrix, and `b` a vector or a matrix. A column counts as dependent on others if they
    leave no more of it than `rcond` times the longest column. By default that is rounding noise.
    """
    if rcond is not None and not (isinstance(rcond, numbers.Real) and 0 <= rcond < 1):
        raise DataError(f"rcond must be None, or at least 0 and less than 1, not {rcond!r}.")
    left, right = checked_system(a, b)
    (rows, cols), sides = left.shape, as_columns(right)
    shape = (cols, *right.shape[1:])
    if not (left.size and right.size):
        return zeros(shape, left.dtype)

    # Scaled to about 1, no square overflows or vanishes.
    a_scale, b_scale = power_of_two_near(left), power_of_two_near(right)
    columns = empty((cols + sides.shape[1], rows), left.dtype)
    columns[:cols], columns[cols:] = left.T, sides.T
    columns[:cols] /= a_scale
    columns[cols:] /= b_scale
    qr = _PivotedQR(columns, cols, _noise_level(left) if rcond is None else float(rcond))

    r, c = qr.r[:, :cols], qr.r[:, cols:]  # the problem has become r x = c
    if qr.rank == 0:
        return zeros(shape, left.dtype)
    if qr.rank == cols:
        x = back_substitute(qr.triangle(), c).take(np.argsort(qr.pivots), axis=0)
    else:
        x = _shortest_solution(r, c)
    # In two halves, since the ratio of the scales may overflow where x does not.
    exponent = math.frexp(b_scale)[1] - math.frexp(a_scale)[1]
    for half in exponent // 2, exponent - exponent // 2:
        x *= math.ldexp(1, min(half, np.finfo(x.dtype).maxexp - 1))
    return x.reshape(shape)


class _PivotedQR:
    """a = q r. The first `candidates` rows of `columns` are the columns of a, and are used up.

    `r` has `rank` rows, and its columns are in the order of a's. Any further columns b give qᵀb.
    """

    def __init__(self, columns: Array, candidates: int, cutoff: float) -> None:
        count, length = columns.shape
        steps = min(candidates, length)
        cutoff = float(np.float32(max(cutoff, float(np.finfo(columns.dtype).eps) ** 2)))
        self._columns, self._progress = columns, empty(count, _PROGRESS)
        self._bids, r = zeros(steps + 1, np.uint64), zeros((steps, count), columns.dtype)

        state = columns, length, candidates, self._progress, self._bids
        self._launch("measure_columns", count, *state)
        for k in range(steps):
            self._launch("eliminate_column", count, *state, r, k, cutoff)
            if (k + 1) % _STEPS_PER_LOOK == 0 and not self._bids[k + 1]:
                break

        # Each step that was done has written its pivot's entry of r, which is never 0.
        pivots = (self._bids.get()[:steps] % 2**32).astype(np.int64)
        self.rank = np.count_nonzero(r.take(np.arange(steps) * count + pivots).get())
        self.pivots, self.r = pivots[: self.rank], r[: self.rank]

    def triangle(self) -> Array:
        """The pivots' columns of r, in the order that makes them upper triangular."""
        return self.r.take(self.pivots, axis=1)

    def q_times(self, y: Array) -> Array:
        """q y, where y has `rank` rows."""
        length = self._columns.shape[1]
        vectors = zeros((y.shape[1], length), y.dtype)
        vectors[:, : self.rank] = y.T
        mirrors = self._columns, length, self._progress, self._bids, self.rank
        self._launch("multiply_by_q", len(vectors), *mirrors, vectors)
        return vectors.T.copy()

    def _launch(self, name: str, vectors: int, *arguments: object) -> None:
        kernel = library("qr/householder")[f"{name}<{c_type(self._columns.dtype)}>"]
        warps = min(32, blocks(self._columns.shape[1], 4 * 32))  # 4 or more entries a thread
        kernel(*arguments, grid=vectors, block=32 * warps)


def _shortest_solution(r: Array, c: Array) -> Array:
    """Of a wide system r x = c. It is a mix of the rows of r, so a second QR gives it a basis."""
    qr = _PivotedQR(r.copy(), len(r), cutoff=0)
    # With x = q y, what is left is lower triangular. Read backwards, it is upper triangular.
    backwards = qr.triangle().T[::-1, ::-1].copy()
    return qr.q_times(back_substitute(backwards, c.take(qr.pivots[::-1], axis=0))[::-1])


def _noise_level(a: Array) -> float:
    """What rounding leaves of a dependent column: a little per step, and per term of a sum."""
    of_steps = 10 * math.sqrt(min(a.shape)) * float(np.finfo(a.dtype).eps)
    return max(of_steps, max(a.shape) * float(np.finfo(np.float64).eps))
