// The tiling of a matrix product. A block computes a BM x BN block tile of c, stepping along K by
// BK. Each of its threads accumulates a TM x TN thread tile of that in registers.
//
//                            BN
//                        +--------+
//                     BK | b tile |
//               BK       +--------+
//           +--------+   +--------+
//        BM | a tile |   | c tile |
//           +--------+   +--------+
#pragma once

#ifndef BM
#define BM 128
#endif
#ifndef BN
#define BN 128
#endif
#ifndef BK
#define BK 16
#endif
#ifndef TM
#define TM 8
#endif
#ifndef TN
#define TN 8
#endif

constexpr int THREADS_M = BM / TM, THREADS_N = BN / TN, THREADS = THREADS_M * THREADS_N;

// A warp covers 4 x 8 of those THREADS_M x THREADS_N threads, not 1 x 32: the squarer its warp
// tile, the fewer values it reads. Every four lanes form a square too. Lanes then load the same
// vectors in pairs, which halves the wavefronts that shared memory needs.
//
//                    lane_col ->
//       lane_row     0  2  4  6  8 10 12 14
//          |         1  3  5  7  9 11 13 15
//          v        16 18 20 22 24 26 28 30
//                   17 19 21 23 25 27 29 31
constexpr int LANES_N = THREADS_N < 8 ? THREADS_N : 8, LANES_M = 32 / LANES_N;
constexpr int WARPS_N = THREADS_N / LANES_N;

__device__ int thread_row() {
    unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32, is_odd = threadIdx.x % 2;
    unsigned warp_row = warp / WARPS_N, lane_row = lane / (2 * LANES_N) * 2 + is_odd;
    return warp_row * LANES_M + lane_row;
}
__device__ int thread_col() {
    unsigned warp = threadIdx.x / 32, pair = threadIdx.x / 2;  // two lanes share a column
    unsigned warp_col = warp % WARPS_N, lane_col = pair % LANES_N;
    return warp_col * LANES_N + lane_col;
}

// A thread's elements form sub-tiles of 4 x 4, so that one vector load from shared memory brings
// four values of a or of b. Eight columns in a row would cause bank conflicts, so the sub-tiles of
// neighbouring threads are interleaved. The same goes for the rows.
//
//       column of the tile   0..3  4..7  ...  60..63 | 64..67  68..71  ...  124..127
//       thread_col             0     1   ...    15   |    0       1    ...     15
//       its j                0..3  0..3  ...   0..3  |  4..7    4..7   ...    4..7
constexpr int SUBTILE = TN < 4 ? TN : 4;

// Where this thread's accumulator (i, j) lies in the block's tile.
__device__ int row_in_tile(int i) {
    return (i / SUBTILE * THREADS_M + thread_row()) * SUBTILE + i % SUBTILE;
}
__device__ int col_in_tile(int j) {
    return (j / SUBTILE * THREADS_N + thread_col()) * SUBTILE + j % SUBTILE;
}
