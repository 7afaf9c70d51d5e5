WRONG = {
    "saxpy_by_hand": [
        ("(x.size + 255) // 256", "1", "n=1001"),
        ("np.empty_like(y)", "y", "y is an input, but it was changed"),
    ],
    "scaled": [("np.array(x, np.float32)", "np.array(x)", "dtype=float64")],
    "milliseconds": [
        ("    end.synchronize()\n", "", "not ready"),
        ("    launch()  # to warm up\n", "", "very first"),
    ],
    "smooth": [("place > 0", "i > 0", r"count=2.*out\[1, 0\]")],
    "smooth_often": [
        (
            ("gl.asarray(x)", "gl.empty_like", ".get()"),
            ("x.copy()", "np.empty_like", ""),
            "Copy once",
        ),
        ("smooth(current, spare,", "smooth(current, current,", "Race"),
    ],
    "smooth_in_batches": [
        ("len(x), batch)", "len(x) - batch + 1, batch)", "count=3"),
        ("    for first", "    batch = len(x)\n    for first", "one batch"),
    ],
}
