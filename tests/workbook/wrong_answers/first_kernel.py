WRONG = {
    "add": [("blockIdx.x * blockDim.x + threadIdx.x", "threadIdx.x", "n=8.*wrong in 4 of 8")],
    "relu": [
        ("i < n", "i <= n", r"n=3.*x\[3\]"),
        ("if (i < n)", "if (i == 0) for (; i < n; i++)", "work of many"),
    ],
    "apply_relu": [
        ("(x.size + block - 1) // block", "x.size // block + 1", "no work"),
        ("return out", "return np.maximum(x, 0)", "launches do nothing"),
    ],
    "to_grey": [
        ("row * width", "row * height", "height=2, width=3"),
        ("blockIdx.x * blockDim.x", "blockIdx.x * 4", "height=19"),
    ],
    "edges": [("col + 1 < width", "p + 1 < height * width", r"out\[0, 1\]")],
    "standardize": [("gridDim.x * blockDim.x", "blockDim.x", "several threads")],
}
