WRONG = {
    "filter_picture": [
        ("x >= 0 && x < width", "y * width + x >= 0 && y * width + x < height * width", "is wrong"),
        ("weights[i * size + j]", "weights[j * size + i]", "is wrong"),
    ],
    "convolve": [
        ("row * s.stride - s.padding", "(row - s.padding) * s.stride", "stride=2.*is wrong"),
        (
            "plane % filters, image = plane / filters",
            "plane / s.images, image = plane % s.images",
            "is wrong",
        ),
    ],
    "im2col": [
        (
            ("columns[idx] = inside ?", " : 0;"),
            ("if (inside) columns[idx] =", ";"),
            "no thread writes",
        ),
    ],
    "conv_by_matmul": [
        (
            "planes.transpose(1, 0, 2, 3)",
            "planes.reshape(-1, filters, *planes.shape[2:])",
            "is wrong",
        ),
        (
            "w.reshape(filters, -1) @ columns + bias[:, None]",
            "w.get().reshape(filters, -1) @ columns.get() + bias.get()[:, None]",
            "should be a gl.Array",
        ),
    ],
    "max_pool": [
        ("best = window[0]", "best = 0", "is wrong"),
        ("plane * height + row * size", "(plane * rows + row) * size", "height=5.*is wrong"),
    ],
    "dense": [
        ("int i = lane; i < inputs; i += 32", "int i = 0; lane == 0 && i < inputs; i++", "sectors"),
        ("if (lane == 0) ", "", "Race"),
        (
            (
                "float sum = 0;",
                "for (int offset = 16; offset > 0; offset /= 2)"
                " sum += __shfl_down_sync(0xffffffff, sum, offset);",
            ),
            (
                "float sum = 0; __shared__ float all[128];",
                "all[threadIdx.x] = sum; __syncwarp();"
                " if (lane == 0) for (int l = 1; l < 32; l++) sum += all[threadIdx.x + l];",
            ),
            "not in shared memory",
        ),
    ],
}
