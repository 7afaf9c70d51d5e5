import numpy as np

from gpulab.arrays.elementwise import shape_struct
from tests.library_kernels.launches import Launch, floats, out, readback

GUARDS = (
    r"32 \* i < left|tile \* TILE >= size"
    r"|i < selection\.shape\.size"
    r"|(?<=if \()i < size|index < arrays\[a\]\.length"
)

MASK = floats(700) > 0
ENDS = np.array([MASK[:512].sum(), MASK.sum()])
SELECTION = "Selection<int, 2, 1>"


def rows(indices):
    """Of a matrix of 5 x 3."""
    shapes = shape_struct([len(indices), 3]), shape_struct([len(indices), 1])
    return *shapes, ([0, 1],), [((np.array(indices), ([1, 0],)), 5, 3)]


def inspect():
    shape = shape_struct([1, 5])
    selection = shape, shape, ([0, 0],), [((np.array([4, 0, -1, 2, 4]), ([0, 1],)), 5, 3)]
    return selection, np.zeros(16, np.uint32), 4, np.zeros(5, bool), readback()


def scatter():
    is_overwritten = np.array([True, False, False]), ([1, 0],)
    return out(5, 3), rows([4, 0, -1]), (floats(3, 3), ([3, 1],)), is_overwritten, readback()


LAUNCHES = [
    Launch(
        "array/compact",
        "count_kept",
        lambda: (MASK, 700, out(2, dtype=np.int64), readback()),
        2,
        32,
    ),
    Launch(
        "array/compact",
        "compact<Compress<float>>",
        lambda: (MASK, 700, ENDS, (floats(700), out(ENDS[-1]))),
        grid=1,
        block=128,
    ),
    Launch(
        "array/gather",
        f"gather<float, {SELECTION}>",
        lambda: (floats(5, 3), rows([-1, 7]), out(2, 3), readback()),
        grid=1,
        block=32,
    ),
    Launch("array/gather", f"inspect_indices<unsigned, {SELECTION}>", inspect, 1, 32),
    Launch(
        "array/gather", f"scatter<float, {SELECTION}, Strided<const float, int, 2>>", scatter, 1, 32
    ),
]
