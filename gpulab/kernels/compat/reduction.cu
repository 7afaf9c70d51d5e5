// PyCUDA's ReductionKernel: each block leaves one result in `out`. Words in capitals are filled in.
// A second launch, of one block, reduces the `block_results` of the first and skips the map.
// Launch: blocks of a power of two, with one out_type of shared memory per thread.
PREAMBLE
typedef OUT_TYPE out_type;

extern "C" __global__ void reduction(ARGUMENTS, const out_type* block_results, out_type* out,
                                     size_t n) {
    extern __shared__ out_type sdata[];
    // A lambda, since the expression may use the kernel's arguments.
    auto reduce_pair = [&](auto a, auto b) -> out_type { return REDUCE_EXPR; };
    unsigned tid = threadIdx.x;

    out_type acc = NEUTRAL;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + tid; i < n;
         i += size_t(gridDim.x) * blockDim.x) {
        if (block_results) acc = reduce_pair(acc, block_results[i]);
        else acc = reduce_pair(acc, (MAP_EXPR));
    }
    sdata[tid] = acc;
    for (unsigned active = blockDim.x / 2; active > 0; active /= 2) {
        __syncthreads();  // the upper half must have stored its values
        if (tid < active) sdata[tid] = reduce_pair(sdata[tid], sdata[tid + active]);
    }
    if (tid == 0) out[blockIdx.x] = sdata[0];
}
