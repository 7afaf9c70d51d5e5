// The product of float16 operands on the tensor cores of any GPU from sm_80 on, summed in float32.
// One mma instruction multiplies 16 x 16 by 16 x 8, so the art is in keeping it fed: tiles are
// copied into shared memory several rounds ahead, and read into registers one step ahead.
// Launch: block THREADS, one block per tile of c, shared STAGES * (TILE_ROWS + TILE_COLS) * DEPTH *
// 2.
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
    static constexpr int CHUNKS = (ALONG_K ? DEPTH : LINES) / 8,
                         PASSES = LINES * DEPTH / 8 / THREADS;
    typename Operand::Line lines[PASSES];
    unsigned reads_at;

    // Eight chunks above one another are read together. Shuffling each row puts them in different
    // banks.
    __device__ static unsigned offset(unsigned row, unsigned chunk) {
        return 16 * (row * CHUNKS + (chunk ^ (CHUNKS < 8 ? row / 2 % 4 : row % 8)));
    }
    __device__ static int row_of(int pass) {
        return pass * (THREADS / CHUNKS) + threadIdx.x / CHUNKS;
    }
    __device__ static int chunk() { return threadIdx.x % CHUNKS; }
    __device__ static int k_of(int pass) { return ALONG_K ? 8 * chunk() : row_of(pass); }

    // Each 8 lanes of a warp read one 8 x 8 matrix. The first of this lane's has its corner at
    // (line, k).
    __device__ Tile(const Operand& operand, int first_line, int line, int k) {
        reads_at =
            ALONG_K ? offset(line + threadIdx.x % 8, k / 8) : offset(k + threadIdx.x % 8, line / 8);
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++)
            lines[pass] =
                operand.skip(operand.line(first_line + (ALONG_K ? row_of(pass) : 8 * chunk())),
                             k_of(pass) - DEPTH);
    }

    // Starts to copy the next tile. That bypasses the registers, and fills in zeros for bytes not
    // read.
    __device__ void copy(unsigned tile, const Operand& operand, int remaining) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            // Stepping after the copy would have to wait until the copy has taken the address.
            lines[pass] = operand.skip(lines[pass], DEPTH);
            const __half* source = operand.at(lines[pass]);
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                             tile + offset(row_of(pass), chunk())),
                         "l"(source), "r"(k_of(pass) < remaining && source ? 16 : 0)
                         : "memory");
        }
    }

    // Reads the warp's four matrices that lie (line, k) beyond its first, spread over it as mma
    // wants them.
    __device__ void read(unsigned (&r)[4], unsigned tile, int line, int k) const {
        // The shuffle is an exclusive or, so one register and a constant give each address.
        unsigned address =
            tile + (reads_at ^ 2 * (ALONG_K ? k : line)) + offset(ALONG_K ? line : k, 0);
        if (ALONG_K)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                         : "r"(address)
                         : "memory");
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                         : "r"(address)
                         : "memory");
    }
};

__device__ void mma(float* sums, const unsigned* a, const unsigned* b) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// A lane has every eighth row, so ByWindow<..., 8> gives it whole windows. 64 rows become 16.
template <class C, int COUNT>
__device__ void store_pooled(const C& c, int top, int left, const float (&sums)[4][COUNT]) {
    float pooled[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        // Of a piece's four sums, the first two lie in its upper half. Those come from the first 32
        // rows.
        int piece = i % 4 < 2 ? 0 : 2, upper = i - piece, lower = upper + 2;
        pooled[i] = largest(sums[piece][upper], sums[piece][lower], sums[piece + 1][upper],
                            sums[piece + 1][lower]);
    }
    store_fragments(c, top / 4, left, pooled);
}

template <class A, class B, class C>
__global__ void __launch_bounds__(THREADS) gemm(A a, B b, C c, int k) {
    extern __shared__ __align__(128) char stages[];
    int rows = is_pooled<A> ? 4 * c.rows : c.rows;
    int2 tile = tile_in_bands(blockIdx.x, (rows - 1) / TILE_ROWS + 1, (c.cols - 1) / TILE_COLS + 1);
    int top = tile.y * TILE_ROWS, left = tile.x * TILE_COLS;
    int warp = __shfl_sync(0xffffffff, threadIdx.x / 32,
                           0);  // so the compiler knows that the lanes stay together
    int warp_top = warp / WARPS_ACROSS * WARP_ROWS, warp_left = warp % WARPS_ACROSS * WARP_COLS;
    int odd = threadIdx.x / 8 % 2 * 8, upper = threadIdx.x / 16 % 2 * 8;
    unsigned a_tiles = shared_address(stages), b_tiles = a_tiles + TILE_ROWS * DEPTH * 2;
    Tile<A, TILE_ROWS> a_tile(a, top, warp_top + odd, upper);
    Tile<B, TILE_COLS> b_tile(b, left, warp_left + upper, odd);
    unsigned as[2][WARP_ROWS / 16][4], bs[2][WARP_COLS / 16][4];
    float sums[WARP_ROWS / 16][WARP_COLS / 2] = {};

    auto copy = [&](int stage, int start) {
        a_tile.copy(a_tiles + stage * STAGE_BYTES, a, k - start);
        b_tile.copy(b_tiles + stage * STAGE_BYTES, b, k - start);
        asm volatile("cp.async.commit_group;");
    };
    auto wait_for_the_oldest_copy = [] {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();  // for everyone's share. It also says that the stage before may be
                          // overwritten.
    };
    auto read = [&](int stage, int step) {
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 16; i++)
            a_tile.read(as[step % 2][i], a_tiles + stage * STAGE_BYTES, 16 * i, 16 * step);
#pragma unroll
        for (int j = 0; j < WARP_COLS / 16; j++)
            b_tile.read(bs[step % 2][j], b_tiles + stage * STAGE_BYTES, 16 * j, 16 * step);
    };

#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++) copy(stage, stage * DEPTH);
    wait_for_the_oldest_copy();
    read(0, 0);
    for (int start = 0, stage = 0, spare = STAGES - 1; start < k; start += DEPTH) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (step < STEPS - 1) read(stage, step + 1);
            if (step == 0) copy(spare, start + (STAGES - 1) * DEPTH);
            if (step == STEPS - 1) {
                wait_for_the_oldest_copy();
                spare = stage, stage = stage == STAGES - 1 ? 0 : stage + 1;
                read(stage, 0);
            }
#pragma unroll
            for (int j = 0; j < WARP_COLS / 8; j++)
#pragma unroll
                for (int n = 0; n < WARP_ROWS / 16; n++) {
                    int i =
                        j % 2 ? WARP_ROWS / 16 - 1 - n : n;  // down and up again, as in core.cuh
                    mma(&sums[i][4 * j], as[step % 2][i], &bs[step % 2][j / 2][j % 2 * 2]);
                }
        }
    }
    asm volatile("cp.async.wait_all;");
    if constexpr (is_pooled<A>) {
        store_pooled(c, top + warp_top, left + warp_left, sums);
    } else {
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 16; i++)
            store_fragments(c, top + warp_top + 16 * i, left + warp_left, sums[i]);
    }
}
