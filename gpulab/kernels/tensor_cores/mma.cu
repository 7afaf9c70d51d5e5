// The product of float16 operands on the tensor cores of any GPU from sm_80 on, summed in float32.
// One mma instruction multiplies 16 x 16 by 16 x 8, so the art is in keeping it fed: tiles are
// copied into shared memory several rounds ahead, and read into registers one step ahead.
// Launch: block THREADS, one block per tile of c, shared STAGES * (TILE_ROWS + TILE_COLS) * DEPTH * 2.
#include "../conv/patches.cuh"
#include "fragments.cuh"

#ifndef TILE_ROWS
#define TILE_ROWS 128
#endif
#ifndef TILE_COLS
#define TILE_COLS 128
#endif
#ifndef DEPTH
#define DEPTH 32
#endif
#ifndef STAGES
#define STAGES 4  // how many tiles of each operand shared memory holds
#endif
#ifndef WARP_ROWS
#define WARP_ROWS 64
#endif

constexpr int WARP_COLS = 64, WARPS_ACROSS = TILE_COLS / WARP_COLS, STEPS = DEPTH / 16;
constexpr int THREADS = 32 * WARPS_ACROSS * TILE_ROWS / WARP_ROWS;
constexpr int STAGE_BYTES = (TILE_ROWS + TILE_COLS) * DEPTH * 2;

// An operand's tile, kept in the order that it has in global memory, in chunks of 8 halves.
template <class Operand, int LINES> struct Tile {
    static constexpr bool ALONG_K = Operand::ALONG_K;
    static constexpr int CHUNKS = (ALONG_K ? DEPTH : LINES) / 8, PASSES = LINES * DEPTH / 8 / THREADS;
    typename Operand::Line lines[PASSES];

    // Eight chunks above one another are read together. Shuffling each row puts them in different banks.
    __device__ static unsigned offset(unsigned row, unsigned chunk) {
        return 16 * (row * CHUNKS + (chunk ^ (CHUNKS < 8 ? row / 2 % 4 : row % 8)));
    }
    __device__ static int row_of(int pass) { return pass * (THREADS / CHUNKS) + threadIdx.x / CHUNKS; }
    __device__ static int chunk() { return threadIdx.x % CHUNKS; }
    __device__ static int k_of(int pass) { return ALONG_K ? 8 * chunk() : row_of(pass); }

    __device__ Tile(const Operand& operand, int first_line) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++)
            lines[pass] = operand.skip(operand.line(first_line + (ALONG_K ? row_of(pass) : 8 * chunk())), k_of(pass));
    }

    // Starts one step's share of the copy. It bypasses the registers, and fills in zeros for bytes not read.
    __device__ void copy(unsigned tile, const Operand& operand, int remaining, int step) {
#pragma unroll
        for (int pass = step * PASSES / STEPS; pass < (step + 1) * PASSES / STEPS; pass++) {
            const __half* source = operand.at(lines[pass]);
            lines[pass] = operand.skip(lines[pass], DEPTH);
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(tile + offset(row_of(pass), chunk())),
                         "l"(source), "r"(k_of(pass) < remaining && source ? 16 : 0) : "memory");
        }
    }

    // Reads four 8 x 8 matrices, spread over the warp as mma wants them. Each 8 lanes name the corner of one.
    __device__ static void read(unsigned (&r)[4], unsigned tile, int line, int k) {
        if (ALONG_K)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(tile + offset(line + threadIdx.x % 8, k / 8)) : "memory");
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(tile + offset(k + threadIdx.x % 8, line / 8)) : "memory");
    }
};

__device__ void mma(float* sums, const unsigned* a, const unsigned* b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

template <class A, class B, class C> __global__ void __launch_bounds__(THREADS) gemm(A a, B b, C c, int k) {
    extern __shared__ __align__(128) char stages[];
    int2 tile = tile_in_bands(blockIdx.x, (c.rows - 1) / TILE_ROWS + 1, (c.cols - 1) / TILE_COLS + 1);
    int top = tile.y * TILE_ROWS, left = tile.x * TILE_COLS;
    int warp_top = threadIdx.x / 32 / WARPS_ACROSS * WARP_ROWS, warp_left = threadIdx.x / 32 % WARPS_ACROSS * WARP_COLS;
    unsigned a_tiles = shared_address(stages), b_tiles = a_tiles + TILE_ROWS * DEPTH * 2;
    Tile<A, TILE_ROWS> a_tile(a, top);
    Tile<B, TILE_COLS> b_tile(b, left);
    unsigned as[2][WARP_ROWS / 16][4], bs[2][WARP_COLS / 16][4];
    float sums[WARP_ROWS / 16][WARP_COLS / 2] = {};

    auto copy = [&](int stage, int start, int step) {
        a_tile.copy(a_tiles + stage * STAGE_BYTES, a, k - start, step);
        b_tile.copy(b_tiles + stage * STAGE_BYTES, b, k - start, step);
        if (step == STEPS - 1) asm volatile("cp.async.commit_group;");
    };
    auto wait_for_the_oldest_copy = [] {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();  // for everyone's share. It also says that the stage before may be overwritten.
    };
    auto read = [&](int stage, int step) {
        int odd = threadIdx.x / 8 % 2 * 8, upper = threadIdx.x / 16 % 2 * 8;
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 16; i++)
            a_tile.read(as[step % 2][i], a_tiles + stage * STAGE_BYTES, warp_top + 16 * i + odd, 16 * step + upper);
#pragma unroll
        for (int j = 0; j < WARP_COLS / 16; j++)
            b_tile.read(bs[step % 2][j], b_tiles + stage * STAGE_BYTES, warp_left + 16 * j + upper, 16 * step + odd);
    };

#pragma unroll
    for (int i = 0; i < (STAGES - 1) * STEPS; i++) copy(i / STEPS, i / STEPS * DEPTH, i % STEPS);
    wait_for_the_oldest_copy();
    read(0, 0);
    for (int start = 0, stage = 0, spare = STAGES - 1; start < k; start += DEPTH) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (step < STEPS - 1) read(stage, step + 1);
            copy(spare, start + (STAGES - 1) * DEPTH, step);
            if (step == STEPS - 1) {
                wait_for_the_oldest_copy();
                spare = stage, stage = stage == STAGES - 1 ? 0 : stage + 1;
                read(stage, 0);
            }
#pragma unroll
            for (int i = 0; i < WARP_ROWS / 16; i++)
#pragma unroll
                for (int j = 0; j < WARP_COLS / 8; j++) mma(&sums[i][4 * j], as[step % 2][i], &bs[step % 2][j / 2][j % 2 * 2]);
        }
    }
    asm volatile("cp.async.wait_all;");
#pragma unroll
    for (int i = 0; i < WARP_ROWS / 16; i++) store_fragments(c, top + warp_top + 16 * i, left + warp_left, sums[i]);
}
