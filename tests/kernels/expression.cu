// out = EXPRESSION of a, b and c, which are of type IN.
#include <cuda_fp16.h>
#include <math.h>

__global__ void evaluate(const IN* as, const IN* bs, const IN* cs, OUT* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    IN a = as[i], b = bs[i], c = cs[i];
    out[i] = EXPRESSION;
}
