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
    ],
    "gradients": [("gl.zeros_like(b1)", "gl.empty_like(b1)", "bias_gradient")],
    "descend": [
        ("values[i] += speed", "values[i] -= rate * gradient[i]", "values"),
        (
            ("velocity[i] = speed;", "values[i] += speed;"),
            ("", "values[i] += speed; velocity[i] = momentum * velocity[i] - rate * gradient[i];"),
            "global_load_requests",
        ),
    ],
    "flip": [
        (COUNTER, "draw + i", "element 0 of draw 1 on repeat"),
        (COUNTER, "(unsigned long long)draw * n + i", "draw 2 on repeat.*n = 600"),
        (COUNTER, "((unsigned long long)draw << 32) + threadIdx.x", "draw and i alone"),
        (COUNTER, "draw * 65536 + i", "draw 1048576 on repeat"),
    ],
    "contrast": [("toss(seen)", "seen", "result")],
}
