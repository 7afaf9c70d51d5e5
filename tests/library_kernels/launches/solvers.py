import numpy as np

from tests.library_kernels.launches import Launch, floats, out

GUARDS = r"\b(?:row|col|above) (?:<|>=) (?:rows|cols|top)\b|\bi < length|lane < blockDim.x / 32"

PROGRESS = np.dtype([("norm", np.float64), ("step", np.int32)], align=True)
SMALL_PANEL = {"PANEL": 8, "LAYERS": 4}


def positive_definite(rows, cols):
    return floats(rows, cols) + np.float32(20) * np.eye(rows, cols, dtype=np.float32)


def first_step():
    """Three columns of 70, of which column 1 has won the election to be the first pivot."""
    columns, progress = floats(3, 70), np.zeros(3, PROGRESS)
    progress["norm"] = np.linalg.norm(columns, axis=1)
    bids = np.array([int(np.float32(progress["norm"][1]).view(np.uint32)) << 32 | 1, 0], np.uint64)
    return columns, progress, bids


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
    qr_launch("eliminate_column", lambda columns, *state: (columns, 70, 2, *state, out(3), 0, 0.0)),
    qr_launch("multiply_by_q", lambda columns, *state: (columns, 70, *state, 1, floats(3, 70))),
]
