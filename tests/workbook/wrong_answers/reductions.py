WRONG = {
    "histogram": [("atomicAdd(&counts[pixels[i]], 1)", "counts[pixels[i]] += 1", "Race")],
    "histogram_shared": [
        ("&own[pixels[i]]", "&counts[pixels[i]]", "global_atomics"),
        ("own[bin] = 0;", ";", "nothing has written"),
    ],
    "block_sums": [
        ("s[t] = i < n ? x[i] : 0.0f;", "if (i >= n) return;\ns[t] = x[i];", "n=3.*__syncthreads"),
        (
            ("int half = blockDim.x / 2; half > 0; half /= 2", "t < half"),
            ("int half = 1; half < blockDim.x; half++", "t == 0"),
            "first half",
        ),
    ],
    "running_sums": [("__syncthreads();  // all have read", "//", "Race")],
    "normalize_rows": [("__syncthreads();  // all have read", "__syncwarp();  //", "Race")],
    "row_max": [
        ("-INFINITY", "0.0f", r"out\[1\]"),
        ("col = lane; col < cols; col += 32", "col = 0; col < cols; col++", "together"),
    ],
    "sum_fast": [("lane < blockDim.x / 32 ? of_warp[lane] : 0.0f", "of_warp[lane]", "of_warp")],
}
