import numpy as np

import gpulab as gl
from gpulab.algorithms.geometry import Geometry, divisor, pixel_grid
from tests.library_kernels.launches import Launch, floats, out
from tests.library_kernels.launches.learning import last_batch

GUARDS = (
    r"(?:window|pixel) >= count|filter >= rows|filter < filters|channel \+ n < g\.channels"
    r"|\brow < rows(?=;)|segment < segments\.count|i >= images \* g\.height \* g\.width"
)
POOLING = Geometry.of((2, 5, 8, 12), window=(3, 3), stride=(2, 2), padding=(0, 0))
ROWS, CLASSES = 7, 137
TWO_ROWS_A_BLOCK = {"grid": 4, "block": (1, 128, 2)}


def winners():
    return floats(2, 5, 8, 12), out(12, 12, dtype=np.int32), 12, pixel_grid(2, 3), POOLING


def winnings():
    arrays = floats(12, 12), np.ones((12, 12), np.int32), out(80, 12)
    return *arrays, 80, pixel_grid(5, 8), POOLING, divisor(2), divisor(2)


def flipped():
    g = Geometry.of((1, 9, 9, 5), window=(3, 3), stride=(2, 2), padding=(0, 0))
    return floats(3, 3, 3, 5), (45, 15, 5, 1), 3, g, out(4, 4, 4, 8), 4


def patch_gradients():
    g = Geometry.of((2, 5, 6, 2), window=(3, 3), stride=(2, 2), padding=(1, 1))
    return floats(18, 18), 2, g, pixel_grid(5, 6), out(2, 5, 6, 2), (60, 12, 2, 1)


def in_place():
    logits = gl.asarray(floats(ROWS, CLASSES))
    targets = np.arange(120, 137, dtype=np.int32), last_batch(), np.zeros(ROWS)
    return logits, targets, logits, ROWS, CLASSES, 0.5


def with_labels_that_are_no_class():
    targets = np.array([-1, 0, 5, 64, 100, 136, 137]), out(ROWS)
    return floats(ROWS, CLASSES), targets, out(ROWS, CLASSES), ROWS, CLASSES, 0.5


def probabilities():
    arrays = floats(ROWS, CLASSES), floats(ROWS, CLASSES), out(ROWS, CLASSES)
    return *arrays, (ROWS, ROWS, 0, CLASSES, CLASSES, 1)


POOL, LOSS = "layers/max_pool_backward", "layers/cross_entropy"
LAUNCHES = [
    Launch("conv/flip_filters", "flip_filters<float, 4>", flipped, grid=2, block=64),
    Launch("conv/col2im", "col2im<float>", patch_gradients, grid=(2, 2), block=32),
    Launch(POOL, "find_winners<float, float, 4>", winners, grid=1, block=(2, 32)),
    Launch(POOL, "gather_winnings<float, float, 4>", winnings, grid=3, block=(2, 32)),
    Launch(LOSS, "cross_entropy<float, float, BatchTargets>", in_place, **TWO_ROWS_A_BLOCK),
    Launch(
        LOSS,
        "cross_entropy<float, float, RowTargets<float>>",
        with_labels_that_are_no_class,
        **TWO_ROWS_A_BLOCK,
    ),
    Launch(
        "layers/softmax_backward",
        "softmax_backward<float, float>",
        probabilities,
        **TWO_ROWS_A_BLOCK,
    ),
]
