WRONG = {
    "strided": [
        ("row * a.row_stride + i * a.col_stride", "row * k + i", "orders=FC.*c is wrong"),
        (
            "i * b.row_stride + col * b.col_stride",
            "i * b.row_stride + col",
            "orders=CF.*c is wrong",
        ),
        (
            "row * a.row_stride + i * a.col_stride",
            "a.col_stride == 1 ? row * k + i : row + i * m",
            "orders=SS",
        ),
    ],
    "any_order": [
        ("matrix.col_stride == 1", "true", "global_load_sectors"),
        ("matrix.col_stride == 1", "false", "global_load_sectors"),
        ("tile[i][j] =", "tile[threadIdx.y][threadIdx.x] =", "orders=FF.*c is wrong"),
    ],
    "my_dot": [
        ("a = a.T if", "a = a.T.copy() if", "peak_bytes"),
        ("transb.lower()", "transb", "flags=nT.*result is wrong"),
        ("k != b.shape[0]", "False", "should raise ValueError"),
        ("(n + 15) // 16, (m + 15) // 16", "(m + 15) // 16, (n + 15) // 16", "m=35"),
        ("k != b.shape[0]", "k < b.shape[0]", "should raise ValueError"),
        ('transb.lower() == "t"', 'transb != "n"', "flags=tN"),
        ("gl.empty", "np.empty", "is a NumPy array. It should be a gl.Array"),
        (
            ("gl.empty", "return c"),
            ("np.empty", "return gl.asarray(c)"),
            "Make the result with gl.empty",
        ),
    ],
    "through_fortran": [
        ("n, m, k, b, n, a, k, c, n", "m, n, k, a, k, b, n, c, n", "c is wrong"),
        ("b, n, a, k, c, n", "b, k, a, m, c, m", "m=2, n=3"),
    ],
    "complex_product": [
        ("u.x * v.x - u.y * v.y", "u.x * v.x + u.y * v.y", "c is wrong"),
        (", v.y *= b.sign", "", "flags=tc.*c is wrong"),
    ],
    "quadratic_form": [
        ("atomicAdd(total, b[row] * sum)", "*total += b[row] * sum", "Race"),
        ("a[row * n + col]", "a[col * n + row]", "global_load_sectors"),
        (("offset > 0", "if (lane == 0) "), ("false", ""), "global_atomics"),
    ],
    "orthogonalise": [
        ("i < rows", "i < length", "columns is wrong"),
        ("i < length", "i < rows", "columns is wrong"),
        ("block_sum(dot) / block_sum(squared_norm)", "block_sum(dot)", "columns is wrong"),
    ],
}
