WRONG = {
    "window_stats": [
        (
            (
                "sum += window[k] - window[0]",
                "window[k] - window[0] - shifted_mean",
                "window[0] + shifted_mean",
            ),
            ("sum += window[k]", "window[k] - shifted_mean", "shifted_mean"),
            "width=7.*scales",
        ),
        ("w / windows * length + w % windows", "w", "count=2"),
    ],
    "segment_means": [
        ("min(end, (p + 1) * segments) - max(start, p * segments)", "segments", "width=5"),
        ("p * segments < end", "p * segments <= end", "series"),
        (
            "sum += weight * window[p];",
            "for (int unit = 0; unit < weight; unit++) sum += window[p];",
            "each point that overlaps the segment once",
        ),
    ],
    "to_symbols": [("cutoffs[c] < z", "cutoffs[c] <= z", "symbols")],
    "distance_profiles": [("sqrtf(sum / width)", "sqrtf(sum)", "out")],
    "best_match": [
        ("smallest = INFINITY", "smallest = 0.0f", "out"),
        ("points[w + k]", "series[i * length + w + k]", "from shared memory"),
        ("__syncthreads();  // both copies are complete", "", "Race"),
        (
            "int w = t; w < windows; w += blockDim.x",
            "int w = 0; t == 0 && w < windows; w++",
            "work of many",
        ),
        (
            "if (t < stride) minima[t] = fminf(minima[t], minima[t + stride]);",
            "if (t == 0) for (int u = 0; u < stride; u++)"
            " minima[u] = fminf(minima[u], minima[u + stride]);",
            "work of many",
        ),
    ],
    "split_gains": [("<= threshold", "< threshold", "gains")],
}
