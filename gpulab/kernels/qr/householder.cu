// QR with column pivoting, one launch per step. Step k takes the column with the largest norm from
// row k on, and applies to all others the reflection that zeroes it below row k. That gives row k
// of r.
// Launch: one block per column, of any number of whole warps. Each column is contiguous.
//
// No column is ever moved. A pivot just stops taking part, and so keeps its Householder vector.
// The first `candidates` columns are the matrix, and the others are right-hand sides.
#include "reflection.cuh"

struct Column {
    double scale;  // the column is stored divided by this, so that its entries are about 1
    double noise;  // with a norm of no more than this left, it depends on the pivots so far
    double norm;  // from row `step` on
    int step;  // the next one that it takes part in
};

// A key has the leading bits of a norm in its upper half, and a column in its lower half. Positive
// doubles are in the same order as their bits, so atomicMax finds the pivot with no extra launch.
using Key = unsigned long long;

// Offers this block's column as the pivot of `step`, unless only noise is left of it.
__device__ void offer(Column& column, double norm, int step, Key* keys, int candidates) {
    bool is_candidate = blockIdx.x < candidates;
    if (is_candidate && norm <= column.noise) return;  // it takes part in no later step
    column.norm = norm, column.step = step;
    Key leading_bits = Key(__double_as_longlong(norm * column.scale)) >> 32;
    if (is_candidate) atomicMax(&keys[step], leading_bits << 32 | blockIdx.x);
}

template <class T>
__global__ void __launch_bounds__(1024)
    measure_columns(const T* entries, long long length, int candidates, Column* columns,
                    Key* keys) {
    const T* own = entries + blockIdx.x * length;
    double squares = 0;
    for (long long i = threadIdx.x; i < length; i += blockDim.x) squares += double(own[i]) * own[i];
    double norm = sqrt(block_sum(squares));
    if (threadIdx.x == 0) offer(columns[blockIdx.x], norm, 0, keys, candidates);
}

template <class T>
__global__ void __launch_bounds__(1024)
    eliminate_column(T* entries, long long length, int candidates, Column* columns, Key* keys, T* r,
                     int k) {
    // Once the rank is reached no column is offered, and so the later steps do nothing.
    Column& column = columns[blockIdx.x];
    if (keys[k] == 0 || column.step != k) return;
    unsigned pivot = keys[k];
    Reflection<T> reflection(entries + pivot * length, k, length, columns[pivot].norm);
    T& r_entry = r[size_t(k) * gridDim.x + blockIdx.x];
    if (blockIdx.x == pivot) {
        if (threadIdx.x == 0) r_entry = reflection.image;
        return;
    }

    T* own = entries + blockIdx.x * length;
    double norm = sqrt(block_sum(reflection.apply(own)));  // its barrier also publishes own[k]
    if (threadIdx.x > 0) return;
    r_entry = own[k];
    // Subtracting a multiple of the pivot has brought in that multiple of the pivot's noise.
    column.noise = fmax(column.noise, fabs(own[k] / reflection.image) * columns[pivot].noise);
    offer(column, norm, k + 1, keys, candidates);
}

// Multiplies by q, which is the first `rank` reflections, last one first.
// Launch: one block per vector.
template <class T>
__global__ void __launch_bounds__(1024)
    multiply_by_q(const T* entries, long long length, const Column* columns, const Key* keys,
                  int rank, T* vectors) {
    for (int k = rank - 1; k >= 0; k--) {
        unsigned pivot = keys[k];
        Reflection<T> reflection(entries + pivot * length, k, length, columns[pivot].norm);
        reflection.apply(vectors + blockIdx.x * length);
    }
}
