// The product of float16 matrices on Hopper, with warp specialisation. One producer thread has the
// Tensor Memory Accelerator (TMA) fill a ring buffer of stages in shared memory, and two consumer
// warpgroups multiply from it with wgmma. Each stage has two mbarriers, `full` and `empty`:
//
//                  TMA                 full                          wgmma
//       producer ------> stage ------------------> consumers ------------> accumulators
//           ^                         empty            |
//           +------------------------------------------+
//
// The blocks are persistent: each takes one tile of c after another, so the ring refills during the
// epilogue. They run in clusters of two, one above the other in c. Both need the same tile of b, so
// each loads half of it and multicasts that. A stage is six TMA boxes of 64 x 64:
//
//       |   a: 128 x 64         |   b: 64 x 256                         |
//       | rows of   | rows of   | multicast by      | multicast by      |
//       | consumer 0| consumer 1| block 0           | block 1           |
//       |   box 0   |   box 1   |  box 2  |  box 3  |  box 4  |  box 5  |
//
// Launch: block THREADS, an even number of blocks, at most one per SM,
// shared STAGES * STAGE_BYTES + SWIZZLE_BYTES.
#include "fragments.cuh"
#include "hopper.cuh"

constexpr int BM = 128, BN = 256, BK = BOX, STAGES = 4;
constexpr int A_TILE_BYTES = BM / BOX * BOX_BYTES;
constexpr int STAGE_BYTES = A_TILE_BYTES + BN / BOX * BOX_BYTES;
constexpr int CLUSTER = 2, WARPGROUP = 128, CONSUMERS = 2;
constexpr int PRODUCER_THREAD = CONSUMERS * WARPGROUP, THREADS = PRODUCER_THREAD + 32;

// C is an epilogue.
template <bool A_K_MAJOR, bool B_K_MAJOR, class C>
__global__ void __cluster_dims__(CLUSTER, 1, 1) __launch_bounds__(THREADS, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, C c, int k) {
    extern __shared__ char ring[];
    __shared__ MBarrier full[STAGES], empty[STAGES];
    // The swizzle goes by address, so the stages must be aligned to its period.
    unsigned stages = (shared_address(ring) + (SWIZZLE_BYTES - 1)) / SWIZZLE_BYTES * SWIZZLE_BYTES;
    if (threadIdx.x < STAGES) {
        full[threadIdx.x].init(1);
        empty[threadIdx.x].init(CLUSTER * CONSUMERS);
    }
    cluster_sync();  // no barrier of either block may be used before it is initialised

    int rank = blockIdx.x % CLUSTER, warpgroup = warp_uniform(threadIdx.x / WARPGROUP);
    // These count cluster tiles, which are CLUSTER * BM x BN.
    int tiles_m = (c.rows - 1) / (CLUSTER * BM) + 1, tiles_n = (c.cols - 1) / BN + 1;
    auto for_each_tile = [&](auto process) {
        for (int i = blockIdx.x / CLUSTER; i < tiles_m * tiles_n; i += gridDim.x / CLUSTER) {
            TileIndex tile = swizzled_tile(i, tiles_m, tiles_n);
            process((CLUSTER * tile.row + rank) * BM, tile.col * BN);
        }
    };

    // Steps along K, counted across all of the block's tiles. It gives the stage and its phase.
    unsigned iteration = 0;
    if (threadIdx.x == PRODUCER_THREAD) {
        for_each_tile([&](int top, int left) {
            for (int tile_k = 0; tile_k < k; tile_k += BK, iteration++) {
                unsigned stage = iteration % STAGES, phase = iteration / STAGES;
                unsigned a_tile = stages + stage * STAGE_BYTES, b_tile = a_tile + A_TILE_BYTES;
                empty[stage].wait(phase - 1);
                full[stage].arrive_and_expect(STAGE_BYTES);  // the other block's half of b included
                for (int a_box = 0; a_box < 2; a_box++) {
                    int b_box = 2 * rank + a_box;
                    int row = top + a_box * BOX, col = left + b_box * BOX;
                    tma_load(a_tile + a_box * BOX_BYTES, a, A_K_MAJOR ? tile_k : row,
                             A_K_MAJOR ? row : tile_k, full[stage]);
                    tma_load_multicast(b_tile + b_box * BOX_BYTES, b, B_K_MAJOR ? tile_k : col,
                                       B_K_MAJOR ? col : tile_k, full[stage]);
                }
            }
        });
    } else if (warpgroup < CONSUMERS) {
        float acc[128] = {};
        auto release_previous_stage = [&] {  // to both blocks' producers, which both fill it
            unsigned thread = threadIdx.x % WARPGROUP;
            if (thread < CLUSTER) empty[(iteration - 1) % STAGES].arrive_in_block(thread);
        };
        for_each_tile([&](int top, int left) {
            for (int tile_k = 0; tile_k < k; tile_k += BK, iteration++) {
                unsigned stage = iteration % STAGES, phase = iteration / STAGES;
                unsigned a_tile = stages + stage * STAGE_BYTES, b_tile = a_tile + A_TILE_BYTES;
                full[stage].wait(phase);
                wgmma_fence();
#pragma unroll
                for (int step = 0; step < BK; step += 16)
                    wgmma_m64n256k16<A_K_MAJOR, B_K_MAJOR>(acc, a_tile + warpgroup * BOX_BYTES,
                                                           b_tile, step, tile_k + step > 0);
                wgmma_commit();
                wgmma_wait<1>();  // the newest group stays in flight, to keep the pipeline full
                if (tile_k > 0) release_previous_stage();
            }
            wgmma_wait_all(acc);
            release_previous_stage();
            unsigned warp = threadIdx.x / 32;
            store_fragments(c, top + 16 * warp, left, acc);
        });
    }
    cluster_sync();  // a block must not exit while the other can still write to its shared memory
}
