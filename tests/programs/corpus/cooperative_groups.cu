#include <stdio.h>
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

template <int Size> __device__ int tileSum(cg::thread_block_tile<Size> tile, int value) {
    for (int i = tile.size() / 2; i > 0; i /= 2) value += tile.shfl_down(value, i);
    return value;
}

__global__ void sums(int *perTile, int *total) {
    __shared__ int blockSum;
    cg::thread_block block = cg::this_thread_block();
    auto tile = cg::tiled_partition<16>(block);
    if (block.thread_rank() == 0) blockSum = 0;
    block.sync();
    int sum = tileSum<16>(tile, block.group_index().x * block.size() + block.thread_rank());
    if (tile.thread_rank() == 0) {
        perTile[blockIdx.x * tile.meta_group_size() + tile.meta_group_rank()] = sum;
        atomicAdd(&blockSum, sum);
    }
    cg::sync(block);
    if (block.thread_rank() == 0) atomicAdd(total, blockSum);
}

int main() {
    int *out;
    cudaMallocManaged(&out, 9 * sizeof(int));
    cudaMemset(out, 0, 9 * sizeof(int));
    sums<<<2, 64>>>(out, out + 8);
    cudaDeviceSynchronize();
    for (int i = 0; i < 8; i++) printf("%d ", out[i]);
    printf("\ntotal %d\n", out[8]);
    cudaFree(out);
}
