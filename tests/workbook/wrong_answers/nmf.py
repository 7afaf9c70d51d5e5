WRONG = {
    "rescale": [
        ("denominator[i] > 0 ?", "true ?", "inf"),
        ("/ denominator[i]", "/ (denominator[i] + 1e-9f)", "n=7"),
    ],
    "plain_step": [
        ("w @ (h @ h.T)", "w @ h @ h.T", "peak_bytes"),
        ("w.T @ x,", "w.T @ x.get(),", "copied_bytes"),
    ],
    "update_w": [
        ("__syncthreads();", "", "Race"),
        ("if (row < rows)", "if (row >= rows) return;", "(?i)barrier"),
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
    ],
    "add_loss": [
        ("float square = 0;", "if (row >= rows) return; float square = 0;", "takes no part"),
        (("half > 0", "if (threadIdx.x % 32 == 0) "), ("false", ""), "global_atomics"),
        (
            "(x[i] - product) * (x[i] - product)",
            "x[i] * x[i] - 2 * x[i] * product + product * product",
            "noise=0.001",
        ),
    ],
    "factorise": [
        ("        before = losses[-1]\n", "", "stop after step 4. Stop after step 2"),
        ("before = loss_of(x, w, h)", "before = 0", "stop after step 2. Stop after step 1"),
    ],
}
