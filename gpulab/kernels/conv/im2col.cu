// Writes out the matrix of all patches, so that any matrix product can finish the convolution.
// For a 3 x 3 filter it is nine times as large as x.
// Launch: one thread per element of the matrix.
#include "patches.cuh"

template <class T> __global__ void im2col(Patches<T, 1> patches, T* matrix, int patch_size) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= size_t(patches.extent) * patch_size) return;
    int pixel = i / patch_size, k = i % patch_size;
    matrix[i] = patches.load(patches.advance(patches.iterator(pixel), k)).at[0];
}
