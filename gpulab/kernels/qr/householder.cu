// QR with column pivoting, one launch per step. Step k takes the column with the most left below
// row k - 1, and reflects all the others in the mirror that clears it. That gives row k of r.
// Launch: one block per column, of any number of whole warps. Each column is contiguous.
//
// No column is ever moved. A pivot just stops taking part, and so keeps what defines its mirror.
// The first `candidates` columns are the matrix, scaled to about 1. The others are right sides.
#include "reflection.cuh"

struct Progress {
    double norm;  // of the column from row `step` on
    int step;  // the next one that it takes part in
};

// A bid has a norm in its upper half and a column in its lower half. Positive floats are in the
// same order as their bits, so atomicMax elects the pivot, and no launch is spent on searching for
// it.
using Bid = unsigned long long;
__device__ float norm_in(Bid bid) { return __uint_as_float(bid >> 32); }

__device__ void enter(int step, double squares, Progress* progress, Bid* bids, int candidates) {
    double norm = sqrt(block_sum(squares));
    if (threadIdx.x != 0) return;
    progress[blockIdx.x].norm = norm, progress[blockIdx.x].step = step;
    if (blockIdx.x < candidates)
        atomicMax(&bids[step], Bid(__float_as_uint(float(norm))) << 32 | blockIdx.x);
}

template <class T>
__global__ void __launch_bounds__(1024)
    measure_columns(const T* columns, long long length, int candidates, Progress* progress,
                    Bid* bids) {
    const T* own = columns + blockIdx.x * length;
    double squares = 0;
    for (long long i = threadIdx.x; i < length; i += blockDim.x) squares += double(own[i]) * own[i];
    enter(0, squares, progress, bids, candidates);
}

template <class T>
__global__ void __launch_bounds__(1024)
    eliminate_column(T* columns, long long length, int candidates, Progress* progress, Bid* bids,
                     T* r, int k, float cutoff) {
    // Once all that is left is rounding noise, nobody bids, and so the later steps do nothing
    // either.
    if (norm_in(bids[k]) <= cutoff * norm_in(bids[0]) || progress[blockIdx.x].step != k) return;
    unsigned pivot = bids[k];
    Reflection<T> mirror(columns + pivot * length, k, length, progress[pivot].norm);
    T* own = columns + blockIdx.x * length;

    if (blockIdx.x != pivot) enter(k + 1, mirror.apply(own), progress, bids, candidates);
    if (first_from(k) == k)
        r[size_t(k) * gridDim.x + blockIdx.x] = blockIdx.x == pivot ? T(mirror.image) : own[k];
}

// Multiplies by q, which is the first `rank` mirrors, last one first. Launch: one block per vector.
template <class T>
__global__ void __launch_bounds__(1024)
    multiply_by_q(const T* columns, long long length, const Progress* progress, const Bid* bids,
                  int rank, T* vectors) {
    for (int k = rank - 1; k >= 0; k--) {
        unsigned pivot = bids[k];
        Reflection<T>(columns + pivot * length, k, length, progress[pivot].norm)
            .apply(vectors + blockIdx.x * length);
    }
}
