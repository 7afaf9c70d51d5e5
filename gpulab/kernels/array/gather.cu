// Gather: out = x[indices].
#include "selection.cuh"

// The first blocks also check the bounds, so the host can go on long before the kernel ends.
// `bad_blocks` holds null pointers if the indices are known to be right.
// Launch: any block; one block per blockDim.x * ITEMS elements of the selection.
template <class Word, class S>
__global__ void gather(const Word* x, S selection, Word* out, Readback bad_blocks) {
    using Index = typename S::Index;
    Index first = Index(blockIdx.x) * blockDim.x * ITEMS + threadIdx.x, size = selection.shape.size;
    bool is_outside = false;
    Word words[ITEMS];
#pragma unroll
    for (int n = 0; n < ITEMS; n++) {
        Index i = first + n * blockDim.x;
        auto place = selection.shape.coordinates(i < size ? i : 0);  // no branch: the loads overlap
        words[n] = x[selection.offset_of(place, is_outside)];
    }

    Index indices = selection.index_shape.size;
    if (bad_blocks.tally && first - Index(threadIdx.x) < indices) {
        if (indices < size) {  // or else the loads above have met each index once
#pragma unroll
            for (int n = 0; n < ITEMS; n++) {
                Index i = min(first + n * Index(blockDim.x), indices - 1);
                selection.offset_of(selection.index_shape.coordinates(i), is_outside);
            }
        }
        report(bad_blocks, is_outside, (indices - 1) / Index(blockDim.x * ITEMS) + 1);
    }
#pragma unroll
    for (int n = 0; n < ITEMS; n++) {
        Index i = first + n * blockDim.x;
        if (i < size) out[i] = words[n];
    }
}
