// Stream compaction: each true element of a mask gets a place, in order and without gaps.
// `count_kept` counts the true elements of each tile, a scan of the counts says where each tile's
// places end, and `compact` fills them. A tile belongs to one warp, which needs no barrier for it.
#include "block_sum.cuh"
#include "numbers.cuh"
#include "readback.cuh"

constexpr int ITEMS = 16, TILE = 32 * ITEMS;

__device__ long long my_tile() { return ((long long)blockIdx.x * blockDim.x + threadIdx.x) / 32; }

// Bit `lane` of votes[i] says whether element 32 * i + lane of the tile is true.
__device__ void vote(const bool* mask, long long size, long long tile, unsigned (&votes)[ITEMS]) {
    long long first = tile * TILE + threadIdx.x % 32;
    int left = min(size - first, (long long)TILE);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) votes[i] = 32 * i < left ? mask[first + 32 * i] : false;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) votes[i] = __ballot_sync(~0u, votes[i]);
}

// The host needs the sum of all counts, to allocate the result. It gets that during the scan.
// Launch: any grid; blocks of whole warps.
__global__ void count_kept(const bool* mask, long long size, long long* counts, Readback kept) {
    long long sum = 0;
    for (long long tile = my_tile(); tile * TILE < size; tile += gridDim.x * blockDim.x / 32) {
        unsigned votes[ITEMS];
        vote(mask, size, tile, votes);
        int count = 0;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) count += __popc(votes[i]);
        if (threadIdx.x % 32 == 0) {
            counts[tile] = count;
            sum += count;
        }
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) kept.add(sum, gridDim.x);
}

// What is moved when element i of the mask is true, with j true ones before it.
template <class T> struct Compress {  // out = x[mask]
    const T* x;
    T* out;
    __device__ T load(long long i, long long) const { return x[i]; }
    __device__ void store(long long, long long j, T value) const { out[j] = value; }
};

template <class T> struct Expand {  // x[mask] = values
    const T* values;
    T* x;
    __device__ T load(long long, long long j) const { return values[j]; }
    __device__ void store(long long i, long long, T value) const { x[i] = value; }
};

struct Coordinate {  // out = nonzero(mask)[axis]
    long long stride, length;
    long long* out;
    __device__ long long load(long long i, long long) const {
        if (stride > 1) i /= stride;  // a division is slow, and a vector needs none
        return i < length ? i : i % length;
    }
    __device__ void store(long long, long long j, long long value) const { out[j] = value; }
};

// Launch: blocks of whole warps, one warp per tile.
template <class Move>
__global__ void compact(const bool* mask, long long size, const long long* ends, Move move) {
    long long tile = my_tile();
    if (tile * TILE >= size) return;
    unsigned votes[ITEMS], lane = threadIdx.x % 32, lower_lanes = (1u << lane) - 1;
    long long first = tile * TILE + lane, start = tile > 0 ? ends[tile - 1] : 0;
    vote(mask, size, tile, votes);

    auto for_each_true = [&](auto act) {
        int earlier = 0;
#pragma unroll
        for (int n = 0; n < ITEMS; n++) {
            int rank = earlier + __popc(votes[n] & lower_lanes);
            if (votes[n] >> lane & 1) act(n, first + 32 * n, start + rank);
            earlier += __popc(votes[n]);
        }
    };
    decltype(move.load(0, 0)) items[ITEMS];  // all loads come first, so that they overlap
    for_each_true([&](int n, long long i, long long j) { items[n] = move.load(i, j); });
    for_each_true([&](int n, long long i, long long j) { move.store(i, j, items[n]); });
}
