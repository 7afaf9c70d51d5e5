import numpy as np

from gpulab.algorithms.solvers.householder import COLUMN
from tests.library_kernels.launches import Launch, floats, out

GUARDS = r"\b(?:row|col|above) (?:<|>=) (?:rows|cols|top)\b|\bi < length|lane < blockDim.x / 32"

SMALL_PANEL = {"PANEL": 8, "ROW_GROUPS": 4}


def positive_definite(rows, cols):
    return floats(rows, cols) + np.float32(20) * np.eye(rows, cols, dtype=np.float32)


def first_step():
    """Three columns of 70, of which column 1 is the first pivot."""
    columns, states = floats(3, 70), np.zeros(3, COLUMN)
    states["norm"] = np.linalg.norm(columns, axis=1)
    states["scale"] = 1
    return columns, states, np.array([1 << 62 | 1, 0], np.uint64)


def qr_launch(kernel, arguments):
    return Launch("qr/householder", f"{kernel}<float>", lambda: arguments(*first_step()), 3, 64)


LAUNCHES = [
    Launch(
        "cholesky/panel",
        "factor_panel<float>",
        lambda: (positive_definite(13, 20), out(13, 20), 13, 20, 8),
        grid=2,
        block=(16, 4),
        defines=SMALL_PANEL,
    ),
    Launch(
        "cholesky/update",
        "subtract_panel<float>",
        lambda: (floats(69, 76), floats(32, 76), 69, 76, 0, 32),
        grid=(2, 2),
        block=64,
        defines={"TILE": 32},
    ),
    Launch(
        "triangular/back_substitute",
        "back_substitute<float>",
        lambda: (positive_definite(13, 13), 13, floats(13, 11), out(13, 11), 13, 11, 8),
        grid=(2, 2),
        block=(8, 8),
        defines={"PANEL": 8},
    ),
    qr_launch("measure_columns", lambda columns, *state: (columns, 70, 2, *state)),
    qr_launch("eliminate_column", lambda columns, *state: (columns, 70, 2, *state, out(3), 0)),
    qr_launch("multiply_by_q", lambda columns, *state: (columns, 70, *state, 1, floats(3, 70))),
]
