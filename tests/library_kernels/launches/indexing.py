import numpy as np

from gpulab.arrays.elementwise import shape_struct
from tests.library_kernels.launches import Launch, floats, out, readback

GUARDS = (
    r"32 \* i < left|tile \* TILE (?:>=|<) size"
    r"|i < part\.size|i < writes\.shape\.size"
    r"|(?<=if \()i < size|index < arrays\[a\]\.length"
)

MASK = floats(700) > 0
ENDS = np.array([MASK[:512].sum(), MASK.sum()])
SELECTION = "Selection<int, 2, 1>"
ASSIGNMENT = f"Assignment<float, {SELECTION}, Strided<const float, int, 2>>"
REPEATING = np.arange(71) % 7 % 5 - 1  # more than a warp of rows


def rows(indices):
    """Of a matrix of 5 x 3."""
    shapes = shape_struct([len(indices), 3]), shape_struct([len(indices), 1])
    return *shapes, ([0, 1],), [((np.array(indices), ([1, 0],)), 5, 3)]


def writes():
    shape = shape_struct([1, len(REPEATING)])
    return shape, shape, ([0, 0],), [((REPEATING, ([0, 1],)), 5, 3)]


def assignment():
    return out(5, 3), rows(REPEATING), (floats(len(REPEATING), 3), ([3, 1],)), ([1, 0],)


def inspecting():
    return writes(), (np.zeros(256, np.uint32), 8, np.zeros(len(REPEATING), bool)), readback()


def scattering():
    return assignment(), np.arange(len(REPEATING)) >= 5, readback()


def joining():
    """Two rows of 20 and of 3."""
    parts = [(floats(2, n), at, 2 * n, shape_struct([n])[1][0]) for n, at in ((20, 0), (3, 20))]
    return (parts,), out(2, 23), 23


LAUNCHES = [
    Launch("array/concatenate", "concatenate<float, 2>", joining, grid=(1, 2), block=32),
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
    Launch("array/scatter", f"inspect_writes<unsigned, {SELECTION}>", inspecting, 3, 32),
    Launch("array/scatter", f"scatter<{ASSIGNMENT}>", scattering, 2, 32),
    Launch(
        "array/scatter",
        f"inspect_and_scatter<{ASSIGNMENT}, {SELECTION}>",
        lambda: (assignment(), writes(), 8, readback()),
        grid=1,
        block=64,
        shared=4 * (256 + 18),
    ),
]
