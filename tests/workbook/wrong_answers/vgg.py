WRONG = {
    "to_planes": [("rgb[(image * pixels + pixel) * 3 + c]", "rgb[idx]", "is wrong")],
    "conv_relu": [
        ("fmaxf(sum + bias[filter], 0)", "fmaxf(sum, 0) + bias[filter]", "is wrong"),
        ("image * filters + filter", "filter * images + image", "images=2.*is wrong"),
    ],
    "pool": [("-INFINITY", "-1e9f", r"mean=-3e\+38"), ("-INFINITY", "1.2e-38f", "mean=-5")],
    "dense": [
        (
            "float sum = 0;",
            "float sum = 0; if (row >= rows || output >= outputs) return;",
            "outputs=10",
        ),
        ("row < rows && i < inputs", "i < inputs", r"rows=3.*x\["),
    ],
    "softmax": [
        ("largest = z[0]", "largest = fmaxf(z[0], 0)", "mean=-1000"),
        ("largest = fmaxf(largest, z[i])", "largest = z[0]", "spread=100"),
    ],
    "forward": [
        ("number < len(head)", "True", "is wrong"),
        ('timer("pooling")', 'timer("dense")', "timed as pooling"),
        (
            ('"pooling"', '"softmax"', '"swapped"'),
            ('"swapped"', '"pooling"', '"softmax"'),
            "pool was timed as softmax",
        ),
        ("return softmax_layer(x)", "return softmax_layer(x).get()", "should be a gl.Array"),
    ],
    "classify": [
        (
            "range(0, len(images), batch_size)",
            "range(0, len(images) + 1, batch_size)",
            r"\[3, 3, 0\]",
        ),
        ("    labels = np", "    batch_size = len(images)\n    labels = np", r"batches of \[6\]"),
    ],
}
