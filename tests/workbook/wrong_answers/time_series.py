WRONG = {
    "window_stats": [
        (
            ("sum += window[k] - window[0]", "window[k] - window[0] - shift", "window[0] + shift"),
            ("sum += window[k]", "window[k] - shift", "shift"),
            "width=7.*scales",
        ),
        ("w / windows * length + w % windows", "w", "count=2"),
    ],
    "segment_means": [
        ("min(end, (p + 1) * segments) - max(start, p * segments)", "segments", "width=5"),
        ("p * segments < end", "p * segments <= end", "series"),
    ],
    "to_symbols": [("cutoffs[c] < z", "cutoffs[c] <= z", "symbols")],
    "distance_profiles": [("sqrtf(sum / width)", "sqrtf(sum)", "out")],
    "best_match": [
        ("mine = INFINITY", "mine = 0.0f", "out"),
        ("points[w + k]", "series[i * length + w + k]", "from shared memory"),
        ("__syncthreads();  // both copies are whole", "", "Race"),
    ],
    "split_gains": [("<= threshold", "< threshold", "gains")],
}
