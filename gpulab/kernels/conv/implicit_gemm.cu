// Convolution as a matrix product, without ever making the matrix of patches: a block gathers each
// tile of it straight from x into shared memory. That is the "implicit" in implicit GEMM.
//
// No new kernel is needed. It is gemm<Patches, Matrix, Result>, whose Result adds the bias and
// applies ReLU while the sums are still in registers.
#include "../matmul/gemm.cu"
#include "patches.cuh"
