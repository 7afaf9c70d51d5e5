COUNTER = "((unsigned long long)draw << 32) + i"
WRONG = {
    "cross_entropy": [
        ("largest = z[0]", "largest = 0", "mean=-500"),
        (
            "logf(total) - (z[labels[row]] - largest)",
            "-logf(expf(z[labels[row]] - largest) / total)",
            "spread=100",
        ),
    ],
    "relu_backward": [
        ("hidden[i] > 0", "hidden[i] >= 0", "delta"),
        ("atomicAdd(&bias_gradient[col], sum)", "bias_gradient[col] += sum", "Race"),
        (
            ("int row = blockIdx.y * blockDim.y + threadIdx.y; row < rows", "row += stride"),
            ("int row = 0; blockIdx.y + threadIdx.y == 0 && row < rows", "row++"),
            "work of many",
        ),
    ],
    "gradients": [("gl.zeros_like(b1)", "gl.empty_like(b1)", "bias_gradient")],
    "descend": [
        ("values[i] += new_velocity", "values[i] -= rate * gradient[i]", "values"),
        (
            ("velocity[i] = new_velocity;", "values[i] += new_velocity;"),
            (
                "",
                "values[i] += new_velocity;"
                " velocity[i] = momentum * velocity[i] - rate * gradient[i];",
            ),
            "global_load_requests",
        ),
    ],
    "flip": [
        (COUNTER, "draw + i", "element 0 of draw 1 on repeat"),
        (COUNTER, "(unsigned long long)draw * n + i", "draw 2 on repeat.*n = 600"),
        (COUNTER, "((unsigned long long)draw << 32) + threadIdx.x", "draw and i alone"),
        (COUNTER, "draw * 65536 + i", "draw 1048576 on repeat"),
        (COUNTER, "draw * 1000000ull + i", "starts at the counter 1,000,000"),
        ("chances[i];", "chances[0];", "With chances of 1, 0, 0"),
    ],
    "contrast": [
        ("toss(h_data)", "h_data", "result"),
        (
            "(v_model - x).mean(axis=0)",
            "sum(v_model[i] - x[i] for i in range(len(x))) / len(x)",
            "no loop",
        ),
    ],
}
