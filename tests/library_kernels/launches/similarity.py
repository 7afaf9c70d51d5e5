import numpy as np

from tests.library_kernels.launches import Launch, floats, out

GUARDS = (
    r"\b(?:x_row < rows|y_row < cols|row < rows(?= && place)|place < length"
    r"|row >= rows|entry\.place >= length|rank_of\(i\) >= keep)"
)
MATRIX = "Matrix<float, true, 1>"
TILES = {"TILE_ROWS": 16, "TILE_COLS": 16, "DEPTH": 16, "THREAD_ROWS": 1, "THREAD_COLS": 1}


def sorting(rows, length, pieces, bits, keep, kept):
    """The arguments of sort_chunks, for pieces that fit in a chunk."""
    results = out(rows, kept), out(rows, kept, dtype=np.int64)
    described = floats(rows, length), None, *results, rows, length, pieces, bits, keep, kept
    return described, None, bits, 0


LAUNCHES = [
    Launch(
        "similarity/distances",
        f"distances<float, {MATRIX}, {MATRIX}, 1, true>",
        lambda: ((floats(19, 37), 37, 19), (floats(21, 37), 37, 21), out(19, 21), 19, 21, 37),
        grid=4,
        block=256,
        defines=TILES,
    ),
    Launch(
        "sort/bitonic", "sort_chunks<float>", lambda: sorting(3, 100, 1, 7, 100, 100), 1, 64, 4096
    ),
    Launch("sort/bitonic", "sort_chunks<float>", lambda: sorting(3, 33, 3, 4, 2, 5), 2, 16, 1024),
    Launch(
        "sort/bitonic",
        "sort_far<ShortEntry>",
        lambda: (np.random.default_rng(0).integers(0, 99, (1024, 2), np.uint32), 768, 9, 10, 9),
        grid=2,
        block=64,
    ),
]
