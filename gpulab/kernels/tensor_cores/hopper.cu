// The product of float16 matrices on Hopper, where no thread touches an operand. One thread tells
// the copy engine to fill a ring of tiles, and two groups of four warps tell the tensor cores to
// empty it.
//
// Blocks stay and take one tile of c after another, so the ring fills while the last sums are
// stored. They come in pairs, one above the other, and each fetches half of b's tile for both.
// Launch: block THREADS, an even grid of up to one block per multiprocessor, shared STAGES *
// STAGE_BYTES + 1024.
#include "hopper.cuh"

constexpr int TILE_ROWS = 128, TILE_COLS = 256, DEPTH = 64, STAGES = 4, THREADS = 2 * 128 + 32;
constexpr int BOX = 64, BOX_BYTES = BOX * BOX * 2,
              STAGE_BYTES = (TILE_ROWS + TILE_COLS) / BOX * BOX_BYTES;

template <bool A_ALONG_K, bool B_ALONG_K, class C>
__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(THREADS, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, C c, int k) {
    extern __shared__ char ring[];
    __shared__ Barrier filled[STAGES], emptied[STAGES];
    unsigned stages = (shared_address(ring) + 1023) / 1024 * 1024;  // as the swizzle needs
    if (threadIdx.x < STAGES) filled[threadIdx.x].init(1), emptied[threadIdx.x].init(4);
    sync_cluster();

    int me = blockIdx.x % 2, group = __shfl_sync(0xffffffff, threadIdx.x / 128, 0);
    int pairs_down = (c.rows - 1) / (2 * TILE_ROWS) + 1, across = (c.cols - 1) / TILE_COLS + 1;
    auto for_my_tiles = [&](auto work_on) {
        for (int pair = blockIdx.x / 2; pair < pairs_down * across; pair += gridDim.x / 2) {
            int2 tile = tile_in_bands(pair, pairs_down, across);
            work_on((2 * tile.y + me) * TILE_ROWS, tile.x * TILE_COLS);
        }
    };

    unsigned turn = 0;
    if (threadIdx.x == 256) {
        for_my_tiles([&](int top, int left) {
            for (int start = 0; start < k; start += DEPTH, turn++) {
                unsigned stage = stages + turn % STAGES * STAGE_BYTES;
                Barrier& barrier = filled[turn % STAGES];
                emptied[turn % STAGES].wait_for(turn / STAGES - 1);
                barrier.arrive_and_expect(STAGE_BYTES);
                for (int i = 0; i < 2; i++) {
                    int row = top + i * BOX, col = left + (2 * me + i) * BOX;
                    copy_box(stage + i * BOX_BYTES, a, A_ALONG_K ? start : row,
                             A_ALONG_K ? row : start, barrier);
                    copy_box_to_both_blocks(stage + (2 + 2 * me + i) * BOX_BYTES, b,
                                            B_ALONG_K ? start : col, B_ALONG_K ? col : start,
                                            barrier);
                }
            }
        });
    } else if (group < 2) {
        float sums[128] = {};
        auto hand_back_the_last_stage = [&] {  // to both blocks, since both write to it
            if (threadIdx.x % 128 < 2) emptied[(turn - 1) % STAGES].arrive_in(threadIdx.x % 128);
        };
        for_my_tiles([&](int top, int left) {
            for (int start = 0; start < k; start += DEPTH, turn++) {
                unsigned stage = stages + turn % STAGES * STAGE_BYTES;
                filled[turn % STAGES].wait_for(turn / STAGES);
                begin_products();
#pragma unroll
                for (int i = 0; i < DEPTH; i += 16)
                    wgmma<A_ALONG_K, B_ALONG_K>(sums, stage + group * BOX_BYTES,
                                                stage + 2 * BOX_BYTES, i, start + i > 0);
                end_products();
                wait_for_all_but_the_last_products();
                if (start > 0) hand_back_the_last_stage();
            }
            wait_for(sums);
            hand_back_the_last_stage();
            store_fragments(c, top + threadIdx.x / 32 * 16, left, sums);
        });
    }
    sync_cluster();  // a block must not end while the other can still reach into its shared memory
}
