import numpy as np

from tests.library_kernels.launches import Launch, floats, out, readback

GUARDS = (
    r"\b(?:row < rows(?= && index)|index < length|row >= rows|entry\.index >= length"
    r"|offset_of\(position\) >= k|place < size(?=\) values)|place_of\(i\) < size(?=\))"
    r"|tile \+ i < end|i >= size|base \+ lane < end)"
)
LENGTH, TILE = 700, 512
TILES = LENGTH, 2, TILE // 256


def sorting(rows, length, per_row, log_size, k, out_length):
    """The argument of sort_in_shared."""
    results = out(rows, out_length), out(rows, out_length, dtype=np.int64)
    sizes = rows, length, per_row, log_size, k, out_length
    return ((floats(rows, length), None, *results, *sizes, False),)


def scattering():
    """One row of bytes, which are their own digits."""
    x = np.random.default_rng(0).integers(0, 256, LENGTH, np.uint8)
    first, total = (np.bincount(each, minlength=256).astype(np.uint32) for each in (x[:TILE], x))
    results = out(LENGTH, dtype=np.uint8), out(LENGTH, dtype=np.int64)
    indices = np.arange(LENGTH, dtype=np.uint32)
    return x, indices, *results, TILES, (0, 0), np.stack([0 * first, first]), total


def encoding():
    """Three chunks of 256, and a warp without one."""
    x = np.arange(LENGTH, dtype=np.float32) // 7
    summaries = np.uint32([[37, 252], [37, 511], [26, 693], [0, 0]])
    places = (out(size, dtype=np.int64) for size in (100, LENGTH, 100))
    return (
        (x, LENGTH, 256, True),
        summaries,
        np.arange(LENGTH),
        out(100),
        *places,
    )


LAUNCHES = [
    Launch(
        "sort/bitonic",
        "sort_in_shared<float>",
        lambda: sorting(3, 100, 1, 7, 100, 100),
        1,
        64,
        4096,
    ),
    Launch(
        "sort/bitonic", "sort_in_shared<float>", lambda: sorting(3, 33, 3, 4, 2, 5), 2, 16, 1024
    ),
    Launch(
        "sort/radix",
        "count_digits<float>",
        lambda: (floats(LENGTH), TILES, (8, 0), out(2, 256, dtype=np.uint32)),
        grid=2,
        block=256,
    ),
    Launch(
        "sort/radix",
        "scan_counts",
        lambda: (np.ones((11, 256), np.uint32), 11, out(256, dtype=np.uint32)),
        grid=(1, 8),
        block=(32, 4),
    ),
    Launch("sort/radix", "scatter<unsigned char, long long>", scattering, grid=2, block=256),
    Launch(
        "sort/runs", "count_runs<float>", lambda: (*encoding()[:2], readback()), grid=2, block=64
    ),
    Launch("sort/runs", "encode_runs<float, float>", encoding, grid=2, block=64),
    Launch(
        "sort/search",
        "search_sorted<float, float, int>",
        lambda: (np.sort(floats(21)), 21, 1, 2 * floats(70), 70, True, out(70, dtype=np.int64)),
        grid=3,
        block=32,
    ),
]
