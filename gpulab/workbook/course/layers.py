"""The exercises of 07_layers.ipynb."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray
from gpulab.arrays.library import blocks
from gpulab.workbook.course.common import WARP, by_shuffles, in_parallel, launch_1d, launch_2d
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise

_Sizes = tuple[int, int, int, int]  # images, channels, height, width


def windows_of(x: np.ndarray, size: int, stride: int, padding: int) -> np.ndarray:
    """In float64, with the axes (images, channels, out_height, out_width, size, size)."""
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    return sliding_window_view(padded, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]


def convolution(
    rng: Generator, shape: _Sizes, filters: int, size: int, stride: int, padding: int
) -> tuple[np.ndarray, ...]:
    """Random x, w and bias, and their result."""
    shapes = shape, (filters, shape[1], size, size), (filters,)
    x, w, bias = (rng.standard_normal(each, np.float32) for each in shapes)
    products = np.einsum("ncyxij,fcij->nfyx", windows_of(x, size, stride, padding), w)
    return x, w, bias, products + bias[:, None, None]


def dense_product(rng: Generator, rows: int, inputs: int, outputs: int) -> tuple[np.ndarray, ...]:
    """Random x, w and bias of a dense layer, and their result."""
    shapes = (rows, inputs), (outputs, inputs), (outputs,)
    x, w, bias = (rng.standard_normal(each, np.float32) for each in shapes)
    return x, w, bias, x.astype(float) @ w.T + bias


@exercise(
    sizes=[(1, 1, 1), (2, 3, 3), (5, 4, 3), (11, 19, 5)],
    hints=[
        "Loop over the weights (i, j). The middle weight lies over the thread's own pixel.",
        "Weight (i, j) lies over the pixel (row + i - size / 2, col + j - size / 2).",
        "Test that pixel's row and column separately, at both ends. One step to the left of "
        "column 0 is a valid address, but it is the end of the row above.",
    ],
)
def filter_picture(rng: Generator, height: int, width: int, size: int) -> Launch:
    x, w, bias, result = convolution(rng, (1, 1, height, width), 1, size, 1, size // 2)
    arguments = x[0, 0], w[0, 0], Out(result[0, 0] - bias), height, width, size
    return Launch(*arguments, **launch_2d(height, width), budgets=[in_parallel(2 * size**2 + 1)])


# Each adds something: channels, then filters and images, then padding, then a stride.
_LAYERS = [
    ((1, 2, 2, 3), 1, 2, 1, 0),
    ((2, 1, 2, 3), 3, 2, 1, 0),
    ((1, 2, 3, 4), 2, 3, 1, 1),
    ((3, 2, 6, 9), 5, 3, 2, 2),
]


@exercise(
    sizes=_LAYERS,
    hints=[
        "out has the axes (images, filters, out_height, out_width). Begin with the last.",
        "Loop over channels c and weights (i, j). Those lie over row * stride - padding + i of x, "
        "and likewise for the column. Skip what is outside, as in exercise 1.",
        "x[image, c, y, z] is x[((image * s.channels + c) * s.height + y) * s.width + z].",
    ],
)
def convolve(
    rng: Generator, shape: _Sizes, filters: int, size: int, stride: int, padding: int
) -> Launch:
    x, w, bias, result = convolution(rng, shape, filters, size, stride, padding)
    struct = (*shape, size, stride, padding, *result.shape[2:])
    arguments = x, w, bias, Out(result), filters, struct
    return Launch(*arguments, **launch_1d(result.size), budgets=[in_parallel(2 * w[0].size + 2)])


@exercise(
    sizes=[(shape, *window) for shape, _, *window in _LAYERS],
    hints=[
        "Unravel `weight` into (c, i, j), and `window` into (image, row, col). No loop is needed.",
        "The pixel is the one that your convolution multiplies by the weight (c, i, j).",
        "Where it lies in the padding, write 0. The array is uninitialised beforehand.",
    ],
)
def im2col(rng: Generator, shape: _Sizes, size: int, stride: int, padding: int) -> Launch:
    x = rng.standard_normal(shape, np.float32)
    windows = windows_of(x, size, stride, padding)
    columns = windows.transpose(1, 4, 5, 0, 2, 3).reshape(shape[1] * size * size, -1)
    struct = (*shape, size, stride, padding, *windows.shape[2:4])
    return Launch(x, Out(columns), struct, **launch_1d(columns.size), budgets=[in_parallel(2)])


@exercise(
    sizes=_LAYERS[1::2],
    hints=[
        "im2col takes x, columns and s, and needs a thread for each element of columns.",
        "w.reshape(filters, -1) has a filter in each row. Add the bias as a column, [:, None].",
        "Reshape the product to its own four axes first, and only then swap the first two.",
    ],
)
def conv_by_matmul(
    rng: Generator, shape: _Sizes, filters: int, size: int, stride: int, padding: int
) -> Call:
    *inputs, result = convolution(rng, shape, filters, size, stride, padding)
    budget = Budget("copied_bytes", at_most=0, advice="Use gl.Array's own operators, not NumPy's.")
    arguments = *map(asarray, inputs), stride, padding
    return Call(*arguments, returns=result, result_type=Array, kernels=["im2col"], budgets=[budget])


@exercise(
    sizes=[(1, 2, 2, 2), (2, 2, 4, 2), (2, 5, 3, 2), (7, 10, 14, 3)],
    hints=[
        "Unravel the index with the sizes of out, but index x with its own height and width.",
        "What if all the values in a window are negative? Start from one of them.",
    ],
)
def max_pool(rng: Generator, planes: int, height: int, width: int, size: int) -> Launch:
    x = rng.standard_normal((planes, height, width), np.float32) - 1
    result = windows_of(x[None], size, size, 0).max(axis=(4, 5))[0]
    budgets = [in_parallel(size**2 + 2)]
    return Launch(x, Out(result), *x.shape, size, **launch_1d(result.size), budgets=budgets)


@exercise(
    sizes=[(1, 3, 1), (2, 5, 3), (3, 33, 2), (3, 200, 7)],
    hints=[
        "Unravel the warp's index into a row and an output. Lane l takes inputs l, l + 32, ...",
        "Five shuffles, by 16, 8, 4, 2 and 1 lanes, bring the total to lane 0. All take part.",
        "Only lane 0 adds the bias and writes the result.",
    ],
)
def dense(rng: Generator, rows: int, inputs: int, outputs: int) -> Launch:
    x, w, bias, result = dense_product(rng, rows, inputs, outputs)
    advice = "At each step, the 32 lanes should read 32 neighbouring inputs, and their weights."
    most = rows * outputs * (10 * blocks(inputs, WARP) + 2)
    return Launch(
        *(x, w, bias, Out(result), rows, inputs, outputs),
        grid=blocks(rows * outputs, 4),
        block=128,
        budgets=[
            Budget("global_load_sectors", at_most=most, advice=advice),
            by_shuffles(result.size),
        ],
    )
