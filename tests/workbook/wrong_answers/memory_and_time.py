WRONG = {
    "saxpy_by_hand": [
        ("(x.size + 255) // 256", "1", "n=1001"),
        (("(x.size + 255) // 256", "(256, 1, 1)"), ("1", "(1024, 1, 1)"), "n=2500"),
        ("np.empty_like(y)", "y", "y is an input, but it was changed"),
    ],
    "scaled": [("np.array(x, np.float32)", "np.array(x)", "dtype=float64")],
    "milliseconds": [
        ("    end.synchronize()\n", "", "not ready"),
        ("    launch()  # to warm up\n", "", "very first"),
        (("range(repeat)", " / repeat"), ("range(1)", ""), "make 4 launches. You made 2"),
    ],
    "smooth": [
        ("position > 0", "i > 0", r"count=2.*out\[1, 0\]"),
        ("blockIdx.x * blockDim.x", "blockIdx.x * 32", "out is wrong"),
    ],
    "smooth_often": [
        (
            ("gl.asarray(x)", "gl.empty_like", ".get()"),
            ("x.copy()", "np.empty_like", ""),
            "Copy once",
        ),
        ("smooth(current, spare,", "smooth(current, current,", "Race"),
        ("current.get()", "current", "is a gl.Array. It should be a NumPy array"),
        ("range(steps)", "range(steps + 1)", "after 2 steps, not after 1"),
        ("return current", "return spare", "after 0 steps, not after 1"),
    ],
    "smooth_in_batches": [
        ("len(x), batch)", "len(x) - batch + 1, batch)", "count=3"),
        ("    for first", "    batch = len(x)\n    for first", "one batch"),
        ("], steps)", "], 2)", "after 2 steps, not after 1"),
    ],
}
