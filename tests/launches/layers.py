import numpy as np

from launches import Launch, floats, out

GUARDS = (
    r"\b(?:row|col|i|k|start \+ [xy]|(?:first_)?output(?: \+ ty)?|pixel|filter) (?:<|>=) "
    r"(?:[mnk]|rows|inputs|outputs|pixels|c\.filters|size_t\(images\)[\w *]+)"
    r"(?= *(?:[)?]|&&|\|\|))"
)
LAUNCHES = [
    Launch(
        "matmul/tiled",
        "matmul_tiled",
        lambda: (floats(19, 37), floats(37, 21), out(19, 21), 19, 21, 37),
        grid=(2, 2),
        block=(16, 16),
    ),
    Launch(
        "images/to_nhwc",
        "from_bytes",
        lambda: (np.ones((70, 3), np.uint8), out(70, 4), 70, (0, 0, 0), (1, 1, 1)),
        grid=2,
        block=64,
    ),
    Launch("images/to_nhwc", "from_planes", lambda: (floats(2, 3, 35), out(70, 4), 70, 35), 2, 64),
]
