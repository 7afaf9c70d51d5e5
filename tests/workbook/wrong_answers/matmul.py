WRONG = {
    "naive": [
        ("b[i * n + col]", "b[i * k + col]", r"b\["),
        ("c[row * n + col] = sum", "c[row * n + col] += sum", "built on what was there"),
        (
            ("float sum = 0;", "c[row * n + col] = sum;"),
            ("float& sum = c[row * n + col] = 0;", ""),
            "in a variable",
        ),
    ],
    "coalesced": [
        (("int row", "int col", "int  col"), ("int  col", "int row", "int col"), "sectors"),
        ("blockIdx.y * blockDim.y", "blockIdx.y * blockDim.x", "c is wrong"),
    ],
    "tiled": [
        ("__syncthreads();  // all threads", "// all threads", "k=4.*Race"),
        ("row < m && start + x < k", "row < m", r"k=3.*a\["),
        (
            "sum += a_tile[y][i] * b_tile[i][x];",
            "if (row < m && col < n && start + i < k)"
            " sum += a[row * k + start + i] * b[(start + i) * n + col];",
            "global_load_requests",
        ),
    ],
    "blocked": [
        ("as[i] * bs[j]", "a_tile[i * SIDE + y][step] * bs[j]", "shared_load_requests"),
        ("top + i * SIDE + y", "top + y * WORK + i", "c is wrong"),
        (
            "as[i] = a_tile[i * SIDE + y][step];",
            "as[i] = top + i * SIDE + y < m && start + step < k"
            " ? a[(top + i * SIDE + y) * k + start + step] : 0;",
            "from the tiles",
        ),
    ],
    "vectorised": [
        (
            "as_float4(as) = as_float4(&a_tile[step][4 * y]);",
            "for (int i = 0; i < 4; i++) as[i] = a_tile[step][4 * y + i];",
            "shared_load_requests",
        ),
        ("top + row, start + col", "row, col", "m=67.*c is wrong"),
    ],
}
