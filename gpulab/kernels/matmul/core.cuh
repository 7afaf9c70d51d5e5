// The mainloop of every matrix product in the library that does not use tensor cores. It walks
// along K, and adds the product of a tile of a and a tile of b to each thread's accumulators.
// It builds on tiling.cuh, operands.cuh and tile_loader.cuh.
//
// It is software-pipelined: loads are issued ahead of their use, and both the tiles in shared
// memory and the fragments in registers are double-buffered.
//
//       global memory --> registers --> shared memory --> fragments --> accumulators
//              one tile ahead             2 stages      one k ahead
#pragma once
#include "tile_loader.cuh"

struct MultiplyAdd {
    template <class T> __device__ T operator()(T a, T b, T acc) const {
        if constexpr (is_float<T>) return fma(a, b, acc);
        else return a * b + acc;
    }
};

// A fragment is a thread's share of a tile, in registers. For one k, a thread needs TM values of a
// and TN of b, and adds their outer product to its accumulators.
template <class T> struct Fragments { AlignedVector<T, SUBTILE> a[TM / SUBTILE], b[TN / SUBTILE]; };

// Accumulates over k_begin <= k < k_end, for the tile of c whose first row is `top` and whose first
// column is `left`. `multiply_add` may be another operator, as in similarity/distances.cu.
template <class T, class A, class B, class Operator = MultiplyAdd>
__device__ void mainloop(const A& a, const B& b, int top, int left, int k_begin, int k_end,
                         T (&acc)[TM][TN], Operator multiply_add = {}) {
    // One stage is filled while the other is read. The padding avoids bank conflicts when a tile is
    // transposed.
    __shared__ __align__(16) T a_tiles[2][BK][BM + 4];
    __shared__ __align__(16) T b_tiles[2][BK][BN + 4];
    TileLoader<A, BM> a_loader(a, top, k_begin);
    TileLoader<B, BN> b_loader(b, left, k_begin);

    auto store_tiles = [&](int stage) {
        a_loader.store(a_tiles[stage]);
        b_loader.store(b_tiles[stage]);
        // Each thread will read what the others wrote. No second barrier is needed, because the
        // next iteration writes to the other stage.
        __syncthreads();
    };
    auto load_fragments = [&](int stage, int k) {
        Fragments<T> f;
#pragma unroll
        for (int i = 0; i < TM; i += SUBTILE)
            f.a[i / SUBTILE] = vector_at<SUBTILE>(&a_tiles[stage][k][row_in_tile(i)]);
#pragma unroll
        for (int j = 0; j < TN; j += SUBTILE)
            f.b[j / SUBTILE] = vector_at<SUBTILE>(&b_tiles[stage][k][col_in_tile(j)]);
        return f;
    };
    auto outer_product = [&](const Fragments<T>& f) {
#pragma unroll
        for (int step = 0; step < TM * TN; step++) {
            // Serpentine order, down one column and up the next: each instruction shares an operand
            // with the one before, and gets it from the operand reuse cache, not the register file.
            int j = step / TM, i = j % 2 ? TM - 1 - step % TM : step % TM;
            acc[i][j] = multiply_add(f.a[i / SUBTILE].at[i % SUBTILE],
                                     f.b[j / SUBTILE].at[j % SUBTILE], acc[i][j]);
        }
    };

    // The prologue fills the pipeline. It takes the residue, the last and maybe partial tile along
    // K, so that all tiles of the loop are whole and need no guards.
    int remaining = k_end - k_begin, residue_offset = max(remaining - 1, 0) / BK * BK;
    a_loader.load_residue(a, residue_offset, remaining - residue_offset);
    b_loader.load_residue(b, residue_offset, remaining - residue_offset);
    store_tiles(0);
    Fragments<T> current = load_fragments(0, 0);

    for (int stage = 0; remaining > 0; stage ^= 1) {
        remaining -= BK;
        if (remaining > 0) {
            a_loader.load_next(a);
            b_loader.load_next(b);
        }
#pragma unroll
        for (int k = 1; k <= BK; k++) {
            if (k == BK) store_tiles(stage ^ 1);
            Fragments<T> next = k < BK ? load_fragments(stage, k) : load_fragments(stage ^ 1, 0);
            outer_product(current);
            current = next;
        }
    }
}
