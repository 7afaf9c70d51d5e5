from tests.library_kernels.launches import Launch, floats, out

GUARDS = r"\b(?:row|col(?: \+ i)?|start \+ [xy]) (?:<|>=) (?:[mnk]|rows|cols)\b"
SMALL = {"TILE": 16, "WORK": 4, "BK": 4}


def launch(step, n, k, block, defines):
    def arguments():
        return floats(19, k), floats(k, n), out(19, n), 19, n, k

    return Launch(f"matmul/{step}", f"matmul_{step}", arguments, (2, 2), block, defines=defines)


LAUNCHES = [
    launch("naive", 21, 7, (16, 16), {}),
    launch("coalesced", 21, 7, (16, 16), {}),
    launch("tiled", 21, 37, (16, 16), {}),
    launch("blocked", 21, 7, (4, 4), SMALL),
    launch("vectorised", 21, 7, (4, 4), SMALL),
    launch("vectorised", 20, 8, (4, 4), SMALL),  # rows that move in fours
]
