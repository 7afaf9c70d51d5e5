// Convolution as a matrix product, with bias and ReLU fused.
//
// y[pixel][filter] is the dot product of that filter with the patch of x around that pixel. The
// matrix of all patches would be nine times as large as x, so it is never made: a block gathers
// each tile of it straight into shared memory. That is the "implicit" in implicit GEMM.
//
// x is NHWC, w is OHWI and y is NHWC. Channels and filters are multiples of 4, for 16-byte accesses.
// Launch: block THREADS, grid (tiles of pixels, tiles of filters).
#ifndef TILE_PIXELS
#define TILE_PIXELS 128
#endif
#ifndef TILE_FILTERS
#define TILE_FILTERS 128
#endif

constexpr int DEPTH = 16;  // how much of each patch a tile holds
constexpr int THREADS = TILE_PIXELS * TILE_FILTERS / 64;  // each keeps 8 x 8 sums in registers
constexpr int ROWS_PER_PASS = THREADS / (DEPTH / 4);      // a thread fetches 4 floats of one row
constexpr int X_PASSES = TILE_PIXELS / ROWS_PER_PASS, W_PASSES = TILE_FILTERS / ROWS_PER_PASS;

struct Convolution {
    int images, height, width, channels;
    int filters, filter_size, padding;
};

__device__ float4 load4(const float* address) { return *reinterpret_cast<const float4*>(address); }

// Tiles are stored transposed, so that a thread's neighbouring rows come in one 16-byte read.
template <int WIDTH> __device__ void store_column(float (*tile)[WIDTH], int k, int row, float4 v) {
    tile[k][row] = v.x, tile[k + 1][row] = v.y, tile[k + 2][row] = v.z, tile[k + 3][row] = v.w;
}

// A thread's 8 rows are two runs of 4, half a tile apart. One run of 8 would cause bank conflicts.
template <int TILE> __device__ void load_runs(float (&values)[8], const float* first) {
    float4 low = load4(first), high = load4(first + TILE / 2);
    values[0] = low.x, values[1] = low.y, values[2] = low.z, values[3] = low.w;
    values[4] = high.x, values[5] = high.y, values[6] = high.z, values[7] = high.w;
}

__device__ float4 relu(float4 v) {  // unlike fmaxf, this lets a NaN through to be seen
    return {v.x < 0 ? 0 : v.x, v.y < 0 ? 0 : v.y, v.z < 0 ? 0 : v.z, v.w < 0 ? 0 : v.w};
}

// The 2 asks the compiler to leave registers for a second block on each multiprocessor.
__global__ void __launch_bounds__(THREADS, 2) conv_relu_implicit_gemm(
    const float* __restrict__ x, const float* __restrict__ w, const float* __restrict__ bias,
    float* __restrict__ y, Convolution c) {
    // Two of each tile: one is filled while the other is read. The spare columns spread the banks.
    __shared__ __align__(16) float x_tiles[2][DEPTH][TILE_PIXELS + 4];
    __shared__ __align__(16) float w_tiles[2][DEPTH][TILE_FILTERS + 4];

    int shrink = c.filter_size - 1 - 2 * c.padding;
    int out_height = c.height - shrink, out_width = c.width - shrink;
    int pixels = c.images * out_height * out_width;
    int patch_size = c.filter_size * c.filter_size * c.channels;
    int first_pixel = blockIdx.x * TILE_PIXELS, first_filter = blockIdx.y * TILE_FILTERS;

    // The part of each tile that this thread fetches, and the corners of those patches in x.
    int fetch_row = threadIdx.x / (DEPTH / 4), fetch_k = threadIdx.x % (DEPTH / 4) * 4;
    int top[X_PASSES], left[X_PASSES], corner[X_PASSES];
#pragma unroll
    for (int pass = 0; pass < X_PASSES; pass++) {
        // Past the last pixel, any patch will do: those sums are never stored.
        int pixel = min(first_pixel + pass * ROWS_PER_PASS + fetch_row, pixels - 1);
        int image = pixel / out_width / out_height;
        top[pass] = pixel / out_width % out_height - c.padding;
        left[pass] = pixel % out_width - c.padding;
        corner[pass] = (image * c.height + top[pass]) * c.width + left[pass];
    }

    float4 x_next[X_PASSES], w_next[W_PASSES];
    auto fetch = [&](int start) {
        int k = start + fetch_k, tap = k / c.channels, channel = k % c.channels;
        int down = tap / c.filter_size, across = tap % c.filter_size;
#pragma unroll
        for (int pass = 0; pass < X_PASSES; pass++) {
            // As unsigned, a negative position is huge, so one comparison guards both edges.
            bool inside = k < patch_size && unsigned(top[pass] + down) < c.height &&
                          unsigned(left[pass] + across) < c.width;
            ptrdiff_t pixel = corner[pass] + down * c.width + across;
            x_next[pass] = inside ? load4(x + pixel * c.channels + channel) : float4{};
        }
#pragma unroll
        for (int pass = 0; pass < W_PASSES; pass++) {
            int filter = min(first_filter + pass * ROWS_PER_PASS + fetch_row, c.filters - 1);
            w_next[pass] = k < patch_size ? load4(w + size_t(filter) * patch_size + k) : float4{};
        }
    };

    int my_filter = threadIdx.x % (TILE_FILTERS / 8) * 4, my_pixel = threadIdx.x / (TILE_FILTERS / 8) * 4;
    float sums[8][8] = {};
    fetch(0);
    for (int start = 0, turn = 0; start < patch_size; start += DEPTH, turn ^= 1) {
#pragma unroll
        for (int pass = 0; pass < X_PASSES; pass++)
            store_column(x_tiles[turn], fetch_k, pass * ROWS_PER_PASS + fetch_row, x_next[pass]);
#pragma unroll
        for (int pass = 0; pass < W_PASSES; pass++)
            store_column(w_tiles[turn], fetch_k, pass * ROWS_PER_PASS + fetch_row, w_next[pass]);
        // Below, each thread reads what the others wrote. No second barrier is needed, because the
        // next round writes to the other pair of tiles.
        __syncthreads();

        fetch(start + DEPTH);  // these loads travel while the products below are worked out
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            float xs[8], ws[8];
            load_runs<TILE_PIXELS>(xs, &x_tiles[turn][k][my_pixel]);
            load_runs<TILE_FILTERS>(ws, &w_tiles[turn][k][my_filter]);
#pragma unroll
            for (int i = 0; i < 8; i++)
#pragma unroll
                for (int j = 0; j < 8; j++) sums[i][j] += xs[i] * ws[j];
        }
    }

#pragma unroll
    for (int run = 0; run < 2; run++) {
        int filter = first_filter + run * TILE_FILTERS / 2 + my_filter;
        if (filter >= c.filters) continue;
        float4 b = load4(bias + filter);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            int pixel = first_pixel + i / 4 * TILE_PIXELS / 2 + my_pixel + i % 4;
            const float* s = &sums[i][4 * run];
            float4 result = relu({s[0] + b.x, s[1] + b.y, s[2] + b.z, s[3] + b.w});
            if (pixel < pixels) *reinterpret_cast<float4*>(y + size_t(pixel) * c.filters + filter) = result;
        }
    }
}
