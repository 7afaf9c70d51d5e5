WRONG = {
    "pair_distances": [
        (
            "sum += difference * difference;",
            "float a = x[row * dims + k], b = y[col * dims + k]; sum += a * a + b * b - 2 * a * b;",
            "offset=10000",
        ),
        ("y[col * dims + k]", "y[k * cols + col]", "dims=2"),
    ],
    "tiled_distances": [
        ("[TILE + 1]", "[TILE]", "Pad the rows"),
        ("__syncthreads();  // all have read them", "", "Race"),
        (
            "y_tile[ty][tx] = left + ty < cols && k < dims ? y[(left + ty) * dims + k]",
            "y_tile[tx][ty] = left + tx < cols && start + ty < dims"
            " ? y[(left + tx) * dims + start + ty]",
            "along the dimensions",
        ),
    ],
    "bitonic_step": [("((i & size) == 0)", "true", "n=8, size=2"), (" || partner < i", "", "keys")],
    "bitonic_sort": [
        ("reversed(range(stage))", "range(stage)", "result"),
        ("grid=(n + 255) // 256, block=256", "grid=1, block=1024", "count=1100"),
    ],
    "sort_in_block": [
        (" || (a == b && index_a > index_b)", "", "indices"),
        ("__syncthreads();  // and so is the last", "", "Race"),
        (
            "for (int i = t; i < padded; i += blockDim.x) {\n                int partner",
            "for (int i = 0; t == 0 && i < padded; i++) {\n                int partner",
            "work of many",
        ),
    ],
    "vote": [
        ("count > most", "count >= most", "winners"),
        ("i < k", "i <= k", "Out-of-bounds"),
    ],
}
