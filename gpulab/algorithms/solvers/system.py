"""What the solvers share: the checks of a system a x = b, and back substitution."""

from numpy.typing import ArrayLike

from gpulab.algorithms.inputs import first_non_finite, float_type, numbers_in
from gpulab.arrays.array import Array
from gpulab.arrays.base import first_element
from gpulab.arrays.creation import asarray, empty_like
from gpulab.arrays.library import blocks, c_type, library
from gpulab.errors import DataError

PANEL = 64  # how many rows one launch finishes
_SIDES = 8  # and how many right-hand sides one block takes


def checked_system(a: ArrayLike, b: ArrayLike, square: bool = False) -> tuple[Array, Array]:
    """Both on the device, finite, and of one floating-point type."""
    left, right = numbers_in("a", a, 2), numbers_in("b", b, 1, 2)
    if square and left.shape[0] != left.shape[1]:
        raise DataError(f"a must be square, but has the shape {left.shape}. Use lstsq.")
    if len(left) != len(right):
        raise DataError(
            f"a and b must have as many rows, but their shapes are {left.shape} and {right.shape}."
        )
    dtype = float_type(left, right)
    for name, values in ("a", left), ("b", right):
        if element := first_non_finite(name, values):
            raise DataError(f"{name} must be finite, but {element}.")
    return asarray(left, dtype), asarray(right, dtype)


def as_columns(b: Array) -> Array:
    return b if b.ndim == 2 else b[:, None]


def back_substitute(u: Array, y: Array) -> Array:
    """Solves u x = y, for a matrix y. Only the upper triangle of u is read; its rows are packed."""
    rest, x = y.copy(), empty_like(y)
    rows, cols = y.shape
    module = library("triangular/back_substitute", PANEL=PANEL, SIDES=_SIDES)
    kernel = module[f"back_substitute<{c_type(u.dtype)}>"]
    arguments = first_element(u), u.strides[0] // u.itemsize, rest, x, rows, cols
    for top in reversed(range(0, rows, PANEL)):
        grid = blocks(cols, _SIDES), top // PANEL + 1
        kernel(*arguments, top, grid=grid, block=(_SIDES, PANEL))
    return x
