WRONG = {
    "add_bias": [("row = i / cols, col = i % cols", "row = i / rows, col = i % rows", "rows=2")],
    "multiply_strided": [
        ("col * b_across", "col", "b_is=column"),
        ("col * a_across", "(a_across ? col : 0)", "a_is=transposed"),
    ],
    "multiply": [
        ("0 if m.shape[0] == 1 else m.shape[1]", "m.shape[1]", "Out-of-bounds"),
        (
            "    out = ",
            "    a, b = (np.broadcast_to(m, (rows, cols)).copy() for m in (a, b))\n    out = ",
            "stride of 0",
        ),
    ],
    "swish": [
        ("expf(-z)", "expf(z)", "out is wrong"),
        (("out[i] = z /", "-z"), ("out[i] = z;\nout[i] /=", "-scale * x[i] - shift"), "only once"),
        (
            ("float z = scale", "out[i] = z / (1.0f + expf(-z))"),
            ("out[i] = scale", "out[i] = out[i] / (1.0f + expf(-out[i]))"),
            "only once",
        ),
    ],
    "transpose_naive": [
        ("col * rows", "col * cols", "rows=2, cols=3"),
        ("blockIdx.y * blockDim.y", "blockIdx.y * blockDim.x", "out is wrong"),
    ],
    "transpose_tiled": [
        ("__syncthreads();", "", "Race"),
        (
            (
                "left + ty < cols && top + tx < rows",
                "(left + ty) * rows + top + tx] = tile[tx][ty]",
            ),
            (
                "left + tx < cols && top + ty < rows",
                "(left + tx) * rows + top + ty] = tile[ty][tx]",
            ),
            "global_store_sectors",
        ),
    ],
    "transpose_fast": [
        ("TILE + 1", "TILE", "one bank"),
        ("[TILE][TILE + 1]", "[32][33]", "tile=64"),
    ],
}
