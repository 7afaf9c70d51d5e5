import numpy as np

from tests.library_kernels.launches import Launch, floats, out

GUARDS = (
    r"\b(?:i < windows\.count\(\)(?: \* segments)?|i < size|first_shapelet \+ s < shapelets"
    r"|window >= words\.windows|shapelet >= shapelets)"
)
CLASSES, CLASS_SIZES = np.int32([0, 1, 0]), np.int32([2, 1])


def windows():
    """3 series with 7 windows each."""
    return floats(3, 11), 3, 11, 5, floats(3, 11) > 1


def words():
    symbols = np.random.default_rng(0).integers(0, 4, (3, 7, 3), np.int32)
    return symbols, np.int32([[0, 2], [1, 2]]), 21, 7, 3, 2, 2, 16


def counts():
    return np.zeros((2, 2, 16), np.int32), np.zeros((2, 16), np.int32)


def search():
    return windows(), floats(21, 2), floats(5, 64), 5, 4, out(2, 3, 5)


def gains():
    order = np.int64([[2, 0, 1]] * 5)
    own = np.int32([0, 1, 0, 0, 1])
    return np.sort(floats(5, 3)), order, CLASSES, CLASS_SIZES, own, 5, 3, out(5, dtype=float)


def launch(file, kernel, arguments, grid=2):
    return Launch(f"series/{file}", kernel, arguments, grid, block=16)


LAUNCHES = [
    launch("moments", "window_moments<float, float>", lambda: (windows(), out(21, 2))),
    launch("segments", "paa<float>", lambda: (windows(), 3, out(21, 3))),
    launch(
        "segments",
        "sax<float>",
        lambda: (windows(), np.ones((21, 2)), 3, np.array([-1.0, 1]), 3, out(63, dtype=np.int32)),
    ),
    launch(
        "shapelets",
        "pack_shapelets<float>",
        lambda: ((floats(3, 5), 3, 5, 5, None), floats(3, 2), out(5, 64), 320),
        grid=3,
    ),
    launch("shapelets", "nearest_windows<float, true, 4, 512>", search),
    launch("shapelets", "nearest_windows<float, false, 4, 1024>", search),
    launch(
        "masking",
        "count_words",
        lambda: (words(), CLASSES, np.zeros(3, np.uint32), *counts()),
        grid=(2, 2),
    ),
    launch("masking", "score_words", lambda: (words(), CLASSES, CLASS_SIZES, *counts(), out(21))),
    launch("splits", "information_gain<float>", gains),
    launch(
        "splits", "gap_score<float>", lambda: (np.sort(floats(5, 3)), 5, 3, 1, out(5, dtype=float))
    ),
]
