// PyCUDA's ElementwiseKernel: the user's operation, once for each i. Words in capitals are filled
// in. Programs rely on the names of these parameters and variables, so they are PyCUDA's.
// Launch: any grid and block along x.
PREAMBLE

extern "C" __global__ void elementwise(ARGUMENTS, size_t n) {
    size_t tid = threadIdx.x, cta_start = size_t(blockIdx.x) * blockDim.x;
    size_t total_threads = size_t(gridDim.x) * blockDim.x, i;
    LOOP_PREP;
    for (i = cta_start + tid; i < n; i += total_threads) {
        OPERATION;
    }
    AFTER_LOOP;
}
