// The heart of every matrix product in the library: a block multiplies tiles in shared memory, and
// each thread keeps a small block of sums in registers. The operands are as in operands.cuh.
#pragma once
#include "operands.cuh"

#ifndef TILE_ROWS
#define TILE_ROWS 128
#endif
#ifndef TILE_COLS
#define TILE_COLS 128
#endif
#ifndef DEPTH
#define DEPTH 16  // how much of k a tile holds
#endif
#ifndef THREAD_ROWS
#define THREAD_ROWS 8
#endif
#ifndef THREAD_COLS
#define THREAD_COLS 8
#endif

constexpr int THREADS_DOWN = TILE_ROWS / THREAD_ROWS, THREADS_ACROSS = TILE_COLS / THREAD_COLS;
constexpr int THREADS = THREADS_DOWN * THREADS_ACROSS;
// A thread's rows come in runs, each one read of shared memory. A single long run would cause bank
// conflicts, so the runs of neighbouring threads are interleaved. The same goes for its columns.
constexpr int RUN = THREAD_COLS < 4 ? THREAD_COLS : 4;

// Brings an operand's part of each tile from global memory into registers, and from there into
// shared memory.
template <class Operand, int LINES> struct Carrier {
    static constexpr int WIDTH = Operand::WIDTH, PASSES = LINES * DEPTH / WIDTH / THREADS;
    static_assert(PASSES * THREADS * WIDTH == LINES * DEPTH,
                  "every thread must carry an equal share of a tile");
    typename Operand::Line lines[PASSES];
    AlignedVector<typename Operand::Element, WIDTH> carried[PASSES];

    // Neighbouring threads take neighbours in memory, so that the loads coalesce.
    __device__ static unsigned place(int pass) { return (pass * THREADS + threadIdx.x) * WIDTH; }
    __device__ static int line_of(int pass) {
        return Operand::ALONG_K ? place(pass) / DEPTH : place(pass) % LINES;
    }
    __device__ static int k_of(int pass) {
        return Operand::ALONG_K ? place(pass) % DEPTH : place(pass) / LINES;
    }

    __device__ Carrier(const Operand& operand, int first_line, int start) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++)
            lines[pass] =
                operand.skip(operand.line(first_line + line_of(pass)), start + k_of(pass));
    }

    // The last tile lies `ahead` of the first, and has only `length` values of k.
    __device__ void fetch_last(const Operand& operand, int ahead, int length) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            carried[pass] = {};  // beyond the end, zeros add nothing to a sum
            if (k_of(pass) < length)
                carried[pass] = operand.fetch(operand.skip(lines[pass], ahead));
        }
    }

    // Stepping each line along costs far fewer instructions than working out its address anew.
    __device__ void fetch_next(const Operand& operand) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            carried[pass] = operand.fetch(lines[pass]);
            lines[pass] = operand.skip(lines[pass], DEPTH);
        }
    }

    template <class T, int PITCH> __device__ void store(T (*tile)[PITCH]) const {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            AlignedVector<T, WIDTH> values;
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                values.at[i] = convert<T>(carried[pass].at[i]);
                if (Operand::ALONG_K) tile[k_of(pass) + i][line_of(pass)] = values.at[i];
            }
            if (!Operand::ALONG_K) vector_at<WIDTH>(&tile[k_of(pass)][line_of(pass)]) = values;
        }
    }
};

// A warp covers 4 x 8 threads' worth of the tile, not 1 x 32: the squarer, the less it must read.
// Every four lanes form a square too, which lets shared memory answer them together.
constexpr int WARP_ACROSS = THREADS_ACROSS < 8 ? THREADS_ACROSS : 8,
              WARPS_ACROSS = THREADS_ACROSS / WARP_ACROSS;

// The row and the column, within the tile, of this thread's sums[i][j].
__device__ int row_of(int i) {
    int down = threadIdx.x / 32 / WARPS_ACROSS * (32 / WARP_ACROSS) +
               threadIdx.x % 32 / (2 * WARP_ACROSS) * 2 + threadIdx.x % 2;
    return (i / RUN * THREADS_DOWN + down) * RUN + i % RUN;
}
__device__ int col_of(int j) {
    int across = threadIdx.x / 32 % WARPS_ACROSS * WARP_ACROSS + threadIdx.x / 2 % WARP_ACROSS;
    return (j / RUN * THREADS_ACROSS + across) * RUN + j % RUN;
}

struct MultiplyAdd {
    template <class T> __device__ T operator()(T a, T b, T sum) const {
        if constexpr (is_float<T>) return fma(a, b, sum);
        else return a * b + sum;
    }
};

// Adds the products for start <= k < end, in the tile whose corner is (top, left), to `sums`.
template <class T, class A, class B, class Step = MultiplyAdd>
__device__ void multiply_tiles(const A& a, const B& b, int top, int left, int start, int end,
                               T (&sums)[THREAD_ROWS][THREAD_COLS], Step step = {}) {
    // Two of each tile: one is filled while the other is read. The spare columns spread the banks.
    __shared__ __align__(16) T a_tiles[2][DEPTH][TILE_ROWS + 4];
    __shared__ __align__(16) T b_tiles[2][DEPTH][TILE_COLS + 4];
    Carrier<A, TILE_ROWS> a_carrier(a, top, start);
    Carrier<B, TILE_COLS> b_carrier(b, left, start);
    struct Factors {  // what this thread needs of one k
        AlignedVector<T, RUN> as[THREAD_ROWS / RUN], bs[THREAD_COLS / RUN];
    };

    auto store = [&](int turn) {
        a_carrier.store(a_tiles[turn]), b_carrier.store(b_tiles[turn]);
        // Each thread will read what the others wrote. No second barrier is needed, because the
        // next round writes to the other pair of tiles.
        __syncthreads();
    };
    auto read = [&](int turn, int k) {
        Factors f;
#pragma unroll
        for (int i = 0; i < THREAD_ROWS; i += RUN)
            f.as[i / RUN] = vector_at<RUN>(&a_tiles[turn][k][row_of(i)]);
#pragma unroll
        for (int j = 0; j < THREAD_COLS; j += RUN)
            f.bs[j / RUN] = vector_at<RUN>(&b_tiles[turn][k][col_of(j)]);
        return f;
    };
    auto multiply = [&](const Factors& f) {
#pragma unroll
        for (int m = 0; m < THREAD_ROWS * THREAD_COLS; m++) {
            // Down one column and up the next, so that each product shares a factor with the one
            // before. The hardware keeps that one at hand, and has fewer registers to read.
            int j = m / THREAD_ROWS,
                i = j % 2 ? THREAD_ROWS - 1 - m % THREAD_ROWS : m % THREAD_ROWS;
            sums[i][j] = step(f.as[i / RUN].at[i % RUN], f.bs[j / RUN].at[j % RUN], sums[i][j]);
        }
    };

    // Only the last tile can be ragged. Taking it first leaves the loop without guards.
    int remaining = end - start, ahead = max(remaining - 1, 0) / DEPTH * DEPTH;
    a_carrier.fetch_last(a, ahead, remaining - ahead),
        b_carrier.fetch_last(b, ahead, remaining - ahead);
    store(0);
    Factors now = read(0, 0);

    // Whatever is slow starts early: a fetch one tile before it is needed, and a read one k before.
    for (int turn = 0; remaining > 0; turn ^= 1) {
        remaining -= DEPTH;
        if (remaining > 0) a_carrier.fetch_next(a), b_carrier.fetch_next(b);
#pragma unroll
        for (int k = 1; k <= DEPTH; k++) {
            if (k == DEPTH) store(turn ^ 1);
            Factors next = k < DEPTH ? read(turn, k) : read(turn ^ 1, 0);
            multiply(now);
            now = next;
        }
    }
}
