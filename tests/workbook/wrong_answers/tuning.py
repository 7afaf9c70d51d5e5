WRONG = {
    "resident_blocks": [
        ("(threads + 31) // 32", "threads // 32", "threads=100"),
        ("warps * 32 * registers", "threads * registers", "registers=64"),
        ("min(32, ", "min(", "threads=32"),
        ("shared + 1024", "shared + 1", "shared=16384"),
    ],
    "blur": [
        ("pitch = cols", "pitch = 130", "tile"),
        ("extern __shared__ float tile[]", "__shared__ float tile[66 * 66]", "occupancy"),
    ],
    "diffuse": [
        ("- own)", "- sum)", "is wrong"),
        ("- own)", "- x[at])", "bytes"),
    ],
    "diffuse4": [
        ("__syncthreads();  // everyone has read", "", "Race"),
        ("- own)", "- value)", "is wrong"),
    ],
    "record": [
        ("x[...] = spare", "x = spare", "after 0 steps, not after 1"),
        ("source, target = target, source", "target = source", "Race|is wrong"),
    ],
}
