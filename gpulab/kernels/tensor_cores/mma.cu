// The product of float16 operands on the tensor cores of any GPU from sm_80 on, accumulated in
// float32. A multistage pipeline hides the latency of the loads, so that mma never waits:
//
//                       cp.async                    ldmatrix                mma
//       global memory -----------> shared memory ------------> fragments ---------> accumulators
//                  STAGES - 1 tiles ahead              16 values of k ahead
//
// A block computes a BM x BN tile of c. Each warp has a WM x WN warp tile, of 16 x 8 mmas:
//
//                      BN = 128                        WN = 64
//                 +--------+--------+             +-+-+-+-+-+-+-+-+
//                 | warp 0 | warp 1 |             +-+-+-+-+-+-+-+-+    MMAS_M = 4
//       BM = 128  +--------+--------+    WM = 64  +-+-+-+-+-+-+-+-+    MMAS_N = 8
//                 | warp 2 | warp 3 |             +-+-+-+-+-+-+-+-+
//                 +--------+--------+             +-+-+-+-+-+-+-+-+
//
// Launch: block THREADS, one block per tile of c, shared STAGES * STAGE_BYTES.
#include "../conv/patches.cuh"
#include "async_tile_loader.cuh"
#include "common.cuh"
#include "fragments.cuh"

#ifndef BM
#define BM 128
#endif
#ifndef BN
#define BN 128
#endif
#ifndef BK
#define BK 32
#endif
#ifndef STAGES
#define STAGES 4  // a stage is the shared memory for one tile of a and one of b
#endif

constexpr int WM = 64, WN = 64, WARPS_M = BM / WM, WARPS_N = BN / WN;
constexpr int MMAS_M = WM / 16, MMAS_N = WN / 8, MMAS_K = BK / 16;
constexpr int THREADS = 32 * WARPS_M * WARPS_N;
constexpr int A_TILE_BYTES = BM * BK * 2, STAGE_BYTES = A_TILE_BYTES + BN * BK * 2;

// The epilogue of a convolution with fused pooling. A lane has every eighth row, so with
// PoolingOrder<Patches, 8> it has whole windows, and the warp's 64 rows become 16:
//
//       rows r, r + 8 of acc[0] and acc[1]   -->   row r        (registers 0 and 1)
//       rows r, r + 8 of acc[2] and acc[3]   -->   row r + 8    (registers 2 and 3)
template <class C, int COUNT>
__device__ void store_pooled(const C& c, int top, int left, const float (&acc)[4][COUNT]) {
    float pooled[COUNT];
#pragma unroll
    for (int n = 0; n < COUNT; n++) {
        int i = n % 4 < 2 ? 0 : 2;
        int upper = n - i, lower = upper + 2;  // the registers for rows r and r + 8
        pooled[n] = max4(acc[i][upper], acc[i][lower], acc[i + 1][upper], acc[i + 1][lower]);
    }
    store_fragments(c, top / 4, left, pooled);
}

// A and B are operands as in matmul/operands.cuh, and C is an epilogue.
template <class A, class B, class C>
__global__ void __launch_bounds__(THREADS) gemm(A a, B b, C c, int k) {
    extern __shared__ __align__(128) char stages[];
    int rows = is_pooled<A> ? 4 * c.rows : c.rows;
    TileIndex tile = swizzled_tile(blockIdx.x, (rows - 1) / BM + 1, (c.cols - 1) / BN + 1);
    int top = tile.row * BM, left = tile.col * BN;

    int warp = warp_uniform(threadIdx.x / 32), lane = threadIdx.x % 32;
    int warp_top = warp / WARPS_N * WM, warp_left = warp % WARPS_N * WN;
    // Which of ldmatrix's four matrices this lane addresses. They must arrive in the order that
    // mma.cuh draws: first along m for a, but first along k for b, where they serve two mmas.
    // `inner` is the matrix's offset along that first axis, and `outer` along the other.
    int matrix = lane / 8, inner = matrix % 2 * 8, outer = matrix / 2 * 8;
    unsigned a_tiles = shared_address(stages), b_tiles = a_tiles + A_TILE_BYTES;
    AsyncTileLoader<A, BM, BK, THREADS> a_loader(a, top, warp_top + inner, outer);
    AsyncTileLoader<B, BN, BK, THREADS> b_loader(b, left, warp_left + outer, inner);
    unsigned a_fragments[2][MMAS_M][4], b_fragments[2][MMAS_N / 2][4];  // double-buffered
    float acc[MMAS_M][4 * MMAS_N] = {};

    auto copy_tiles = [&](int stage, int tile_k) {
        a_loader.copy_next(a_tiles + stage * STAGE_BYTES, a, k - tile_k);
        b_loader.copy_next(b_tiles + stage * STAGE_BYTES, b, k - tile_k);
        cp_async_commit();
    };
    auto wait_for_oldest_stage = [] {
        cp_async_wait<STAGES - 2>();
        // Each thread has waited only for its own copies. The barrier also says that everyone has
        // read the stage before, which may now be overwritten.
        __syncthreads();
    };
    auto load_fragments = [&](int stage, int step) {
        unsigned a_tile = a_tiles + stage * STAGE_BYTES, b_tile = b_tiles + stage * STAGE_BYTES;
#pragma unroll
        for (int i = 0; i < MMAS_M; i++)
            a_loader.load_fragment(a_fragments[step % 2][i], a_tile, 16 * i, 16 * step);
#pragma unroll
        for (int j = 0; j < MMAS_N / 2; j++)
            b_loader.load_fragment(b_fragments[step % 2][j], b_tile, 16 * j, 16 * step);
    };

    // The prologue fills all stages but one.
#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++) copy_tiles(stage, stage * BK);
    wait_for_oldest_stage();
    load_fragments(0, 0);

    // The mainloop multiplies from one stage while it refills the one that it has just left.
    int read_stage = 0, write_stage = STAGES - 1;
    for (int tile_k = 0; tile_k < k; tile_k += BK) {
#pragma unroll
        for (int step = 0; step < MMAS_K; step++) {
            if (step < MMAS_K - 1) load_fragments(read_stage, step + 1);
            if (step == 0) copy_tiles(write_stage, tile_k + (STAGES - 1) * BK);
            if (step == MMAS_K - 1) {
                wait_for_oldest_stage();
                write_stage = read_stage;
                read_stage = read_stage == STAGES - 1 ? 0 : read_stage + 1;
                load_fragments(read_stage, 0);
            }
#pragma unroll
            for (int j = 0; j < MMAS_N; j++)
#pragma unroll
                for (int n = 0; n < MMAS_M; n++) {
                    int i = j % 2 ? MMAS_M - 1 - n : n;  // serpentine, as in matmul/core.cuh
                    mma_m16n8k16(&acc[i][4 * j], a_fragments[step % 2][i],
                                 &b_fragments[step % 2][j / 2][j % 2 * 2]);
                }
        }
    }
    cp_async_wait_all();

    if constexpr (is_pooled<A>) {
        store_pooled(c, top + warp_top, left + warp_left, acc);
    } else {
#pragma unroll
        for (int i = 0; i < MMAS_M; i++)
            store_fragments(c, top + warp_top + 16 * i, left + warp_left, acc[i]);
    }
}
