// PyCUDA's scan kernels. Words in capitals are filled in. The operation need not commute, so the
// earlier value always goes on the left.
// Launch both with the same blocks, one thread per element. In between, scan `block_totals`.
PREAMBLE
typedef SCAN_TYPE scan_type;

__device__ scan_type scan_pair(scan_type a, scan_type b) { return SCAN_EXPR; }

// A Hillis-Steele scan within each block. It needs one scan_type of shared memory per thread.
extern "C" __global__ void scan_blocks(const scan_type* in, scan_type* scanned,
                                       scan_type* block_totals, size_t n) {
    extern __shared__ scan_type sums[];
    unsigned t = threadIdx.x;
    size_t i = size_t(blockIdx.x) * blockDim.x + t;
    bool is_inside = i < n;

    if (is_inside) sums[t] = in[i];
    for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
        bool has_partner = is_inside && t >= stride;
        __syncthreads();  // the last round's sums must be stored
        scan_type sum = has_partner ? scan_pair(sums[t - stride], sums[t]) : scan_type(NEUTRAL);
        __syncthreads();  // and read by all, before any is replaced
        if (has_partner) sums[t] = sum;
    }
    if (is_inside) scanned[i] = sums[t];
    if (is_inside && (t == blockDim.x - 1 || i == n - 1)) block_totals[blockIdx.x] = sums[t];
}

// Puts the total of all earlier blocks before each element. An exclusive scan has a shift of 1.
extern "C" __global__ void add_block_prefixes(const scan_type* scanned,
                                              const scan_type* block_totals, scan_type* out,
                                              size_t n, size_t shift) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    size_t from = i - shift, block = from / blockDim.x;
    if (i < shift) out[i] = scan_type(NEUTRAL);
    else out[i] = block == 0 ? scanned[from] : scan_pair(block_totals[block - 1], scanned[from]);
}
