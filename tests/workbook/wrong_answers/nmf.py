WRONG = {
    "rescale": [
        ("denominator[i] > 0 ?", "true ?", "inf"),
        ("/ denominator[i]", "/ (denominator[i] + 1e-9f)", "n=7"),
    ],
    "plain_step": [
        ("w @ (h @ h.T)", "w @ h @ h.T", "peak_bytes"),
        ("w.T @ x,", "w.T @ x.get(),", "copied_bytes"),
        ("update(h, w.T @ x, (w.T @ w) @ h)", "h *= w.T @ x / (w.T @ w @ h)", "zero_denom.*nan"),
    ],
    "update_w": [
        ("__syncthreads();", "", "Race"),
        ("if (row < rows)", "if (row >= rows) return;", "(?i)barrier"),
        ("denominator > 0 ?", "true ?", "zero_denominators=True.*nan"),
        ("/ denominator : 0", "/ denominator : w[i]", "zero_denominators=True"),
        (
            ("denominator > 0 ?", "/ denominator"),
            ("true ?", "/ (denominator + 1e-9f)"),
            "scale=1e-06",
        ),
        ("denominator > 0 ?", "denominator > 1e-20f ?", "scale=1e-15"),
    ],
    "add_wtx": [
        ("atomicAdd(&out[j * cols + col], sum)", "out[j * cols + col] += sum", "Race"),
        (
            (
                "sum += w[row * rank + j] * x[row * cols + col]",
                "    atomicAdd(&out[j * cols + col], sum);",
            ),
            ("atomicAdd(&out[j * cols + col], w[row * rank + j] * x[row * cols + col])", ""),
            "global_atomics",
        ),
        (
            "int row = blockIdx.z; row < rows; row += gridDim.z",
            "int row = 0; blockIdx.z == 0 && row < rows; row++",
            "evenly among the slices",
        ),
    ],
    "add_loss": [
        ("float square = 0;", "if (row >= rows) return; float square = 0;", "takes no part"),
        (("offset > 0", "if (threadIdx.x % 32 == 0) "), ("false", ""), "global_atomics"),
        (
            "(x[i] - product) * (x[i] - product)",
            "x[i] * x[i] - 2 * x[i] * product + product * product",
            "noise=0.001",
        ),
    ],
    "factorise": [
        ("        before = losses[-1]\n", "", "stop after step 4. Stop after step 2"),
        ("before = loss_of(x, w, h)", "before = 0", "stop after step 2. Stop after step 1"),
        ("(before + 1)", "before", "stop after step"),
        ("(before + 1)", "(losses[-1] + 1)", "stop after step"),
        (" * (before + 1)", "", "stop after step"),
        ("<= tol", "< tol", "converges=exactly"),
        ("range(max_iter)", "range(max_iter + 1)", "step 3. Stop after step 2, where max_iter"),
        (
            ("losses = []", "before = loss_of(x, w, h)"),
            ("", "losses = [before := loss_of(x, w, h)]"),
            "not that of the start",
        ),
        ("w.get()", "w", r"result\[0\] has the right values, but is a gl.Array"),
        ("  step(x, w, h)", "  plain_step(x, w, h)", "the kernel update_w must compute it"),
        (
            ("loss_of(x, w, h)", "  step(x, w, h)"),
            (
                "((x - w @ h) ** 2).sum().item()",
                "  w *= x @ h.T / (w @ h @ h.T + 1e-30); h *= w.T @ x / (w.T @ w @ h + 1e-30)",
            ),
            "the kernel update_w must compute it",
        ),
    ],
}
