WRONG = {
    "strided": [
        ("row * a.row_step + i * a.col_step", "row * k + i", "orders=FC.*c is wrong"),
        ("i * b.row_step + col * b.col_step", "i * b.row_step + col", "orders=CF.*c is wrong"),
    ],
    "any_order": [
        ("matrix.col_step == 1", "true", "global_load_sectors"),
        ("matrix.col_step == 1", "false", "global_load_sectors"),
        ("tile[i][j] =", "tile[threadIdx.y][threadIdx.x] =", "orders=FF.*c is wrong"),
    ],
    "my_dot": [
        ("a = a.T if", "a = a.T.copy() if", "peak_bytes"),
        ("transb.lower()", "transb", "flags=nT.*result is wrong"),
        ("k != b.shape[0]", "False", "should raise ValueError"),
        ("(n + 15) // 16, (m + 15) // 16", "(m + 15) // 16, (n + 15) // 16", "m=35"),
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
        (("d > 0", "if (lane == 0) "), ("false", ""), "global_atomics"),
    ],
    "orthogonalise": [
        ("i < rows", "i < length", "columns is wrong"),
        ("i < length", "i < rows", "columns is wrong"),
        ("block_sum(along) / block_sum(squares)", "block_sum(along)", "columns is wrong"),
    ],
}
