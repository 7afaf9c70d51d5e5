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
        ("grid=(n + 255) // 256", "grid=1", "count=300"),
    ],
    "sort_in_block": [
        (" || (a == b && from_a > from_b)", "", "indices"),
        ("__syncthreads();  // and so is the last", "", "Race"),
    ],
    "vote": [("count > most", "count >= most", "winners")],
}
