WRONG = {
    "histogram": [
        ("atomicAdd(&counts[pixels[i]], 1)", "counts[pixels[i]] += 1", "Race"),
        (
            "int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x",
            "int i = 0; blockIdx.x + threadIdx.x == 0 && i < n; i++",
            "grid-stride",
        ),
    ],
    "histogram_shared": [
        ("&bins[pixels[i]]", "&counts[pixels[i]]", "global_atomics"),
        ("bins[bin] = 0;", ";", "nothing has written"),
        (
            "int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x",
            "int i = blockIdx.x; threadIdx.x == 0 && i < n; i += gridDim.x",
            "grid-stride loop",
        ),
    ],
    "block_sums": [
        ("s[t] = i < n ? x[i] : 0.0f;", "if (i >= n) return;\ns[t] = x[i];", "n=3.*__syncthreads"),
        (
            ("int stride = blockDim.x / 2; stride > 0; stride /= 2", "t < stride"),
            ("int stride = 1; stride < blockDim.x; stride++", "t == 0"),
            "first half",
        ),
    ],
    "running_sums": [
        ("__syncthreads();  // all have read", "//", "Race"),
        (
            ("stride < cols", "if (t < cols) out[first + t] = s[t];"),
            (
                "false",
                "float sum = 0;"
                " if (t == 0) for (int c = 0; c < cols; c++) out[first + c] = sum += s[c];",
            ),
            "work of many",
        ),
    ],
    "normalize_rows": [("__syncthreads();  // all have read", "__syncwarp();  //", "Race")],
    "row_max": [
        ("-INFINITY", "0.0f", r"out\[1\]"),
        ("col = lane; col < cols; col += 32", "col = 0; col < cols; col++", "together"),
    ],
    "sum_fast": [
        ("lane < blockDim.x / 32 ? warp_sums[lane] : 0.0f", "warp_sums[lane]", "warp_sums"),
        (
            "sum = warp_sum(lane < blockDim.x / 32 ? warp_sums[lane] : 0.0f);",
            "if (lane == 0) for (int w = 1; w < blockDim.x / 32; w++) sum += warp_sums[w];",
            "with shuffles too",
        ),
    ],
}
