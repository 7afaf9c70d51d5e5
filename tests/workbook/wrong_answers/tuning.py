WRONG = {
    "resident_blocks": [
        ("(threads + 31) // 32", "threads // 32", "threads=100"),
        ("warps * 32 * registers", "threads * registers", "registers=64"),
        ("min(32, ", "min(", "threads=32"),
        ("shared + 1024", "shared + 1", "shared=16384"),
        ("228 * 1024", "228 * 1000", "shared=1"),
        ("228 * 1024", "227 * 1024", "shared=13568"),
    ],
    "blur": [
        ("pitch = cols", "pitch = 130", "tile"),
        ("extern __shared__ float tile[]", "__shared__ float tile[66 * 66]", "occupancy"),
        ("extern __shared__ float tile[]", "__shared__ float tile[34 * 18]", "not in the dynamic"),
    ],
    "diffuse": [
        ("- centre)", "- sum)", "is wrong"),
        ("- centre)", "- x[idx])", "bytes"),
    ],
    "diffuse4": [
        ("__syncthreads();  // all threads have read their neighbours", "", "Race"),
        ("- centre)", "- value)", "is wrong"),
    ],
    "record": [
        ("x[...] = spare", "x = spare", "after 0 steps, not after 1"),
        ("source, target = target, source", "target = source", "Race|is wrong"),
    ],
}
