import numpy as np

from tests.library_kernels.launches import Launch, floats, out

GUARDS = r"\bi < n\b|\bi >= n\b|\bi < stop\b|\btid < active\b"

EACH = {
    "PREAMBLE": "",
    "ARGUMENTS": "const float* x, float* y",
    "OPERATION": "y[i] = 2 * x[i]",
    "LOOP_PREP": "",
    "AFTER_LOOP": "",
}
SUM = {
    "PREAMBLE": "",
    "ARGUMENTS": "const float* x",
    "OUT_TYPE": "float",
    "NEUTRAL": 0,
    "REDUCE_EXPR": "a + b",
    "MAP_EXPR": "x[i]",
}
SCAN = {"PREAMBLE": "", "SCAN_TYPE": "float", "SCAN_EXPR": "a + b", "NEUTRAL": 0}


def launch(file, kernel, arguments, grid, defines):
    return Launch(f"compat/{file}", kernel, arguments, grid, 64, 64 * np.float32().nbytes, defines)


LAUNCHES = [
    launch("elementwise", "elementwise", lambda: (floats(150), out(150), 150), 2, EACH),
    launch(
        "elementwise_range",
        "elementwise_range",
        lambda: (floats(150), out(150), 3, 150, 2),
        1,
        EACH,
    ),
    launch("reduction", "reduction", lambda: (floats(150), None, out(2), 150), 2, SUM),
    launch("scan", "scan_blocks", lambda: (floats(150), out(150), out(3), 150), 3, SCAN),
    launch(
        "scan", "add_block_prefixes", lambda: (floats(150), floats(3), out(150), 150, 1), 3, SCAN
    ),
]
