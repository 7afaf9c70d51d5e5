// elementwise.cu for a call with range= or slice=: i goes from start to stop, up or down.
// Launch: any grid and block along x.
PREAMBLE

extern "C" __global__ void elementwise_range(ARGUMENTS, long long start, long long stop,
                                             long long step) {
    size_t tid = threadIdx.x, cta_start = size_t(blockIdx.x) * blockDim.x;
    size_t total_threads = size_t(gridDim.x) * blockDim.x;
    long long i;
    LOOP_PREP;
    for (i = start + (cta_start + tid) * step; step > 0 ? i < stop : i > stop;
         i += total_threads * step) {
        OPERATION;
    }
    AFTER_LOOP;
}
