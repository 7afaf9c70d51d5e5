// Tensor cores leave their sums spread over a warp. Of each 16 x 8 piece of c, lane l holds four:
// columns 2 (l % 4) and the next, first in row l / 4 and then in row l / 4 + 8.
#pragma once
#include "../matmul/operands.cuh"

__device__ unsigned shared_address(const void* pointer) {
    unsigned address;
    asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }"
        : "=r"(address)
        : "l"(pointer));
    return address;
}

#ifndef BAND
#define BAND 8
#endif

// Tiles are numbered down a band of BAND rows, so that those at work together share more of the
// cache.
__device__ int2 tile_in_bands(int number, int down, int across) {
    int band = number / (BAND * across) * BAND, place = number - band * across,
        height = min(BAND, down - band);
    return make_int2(place / height, band + place % height);
}

// Stores a warp's 16 rows from (top, left) on. Neighbouring lanes first swap halves of two pieces,
// so that each has four columns in a row, and a row's stores fill a whole sector.
template <bool IS_INSIDE, class C, int COUNT>
__device__ void store_rows(const C& c, int top, int left, const float (&sums)[COUNT]) {
    int lane = threadIdx.x % 32;
    bool is_odd = lane % 2;
#pragma unroll
    for (int i = 0; i < COUNT; i += 8)
#pragma unroll
        for (int half = 0; half < 2; half++) {
            AlignedVector<float, 4> run;
#pragma unroll
            for (int n = 0; n < 2; n++) {
                float first = sums[i + 2 * half + n], second = sums[i + 4 + 2 * half + n];
                float got = __shfl_xor_sync(0xffffffff, is_odd ? first : second, 1);
                run.at[n] = is_odd ? got : first, run.at[n + 2] = is_odd ? second : got;
            }
            int row = top + lane / 4 + 8 * half, col = left + 2 * i + 8 * is_odd + lane % 4 / 2 * 4;
#pragma unroll
            for (int n = 0; n < 4; n += C::WIDTH) {
                AlignedVector<float, C::WIDTH> part;
#pragma unroll
                for (int m = 0; m < C::WIDTH; m++) part.at[m] = run.at[n + m];
                if (IS_INSIDE || (row < c.rows && col + n < c.cols)) c.store(row, col + n, part);
            }
        }
}

// The tensor cores rest meanwhile, so the usual case gets code of its own, with no branch in it.
template <class C, int COUNT>
__device__ void store_fragments(C c, int top, int left, const float (&sums)[COUNT]) {
    if (c.beta == 0 && top + 16 <= c.rows && left + 2 * COUNT <= c.cols) {
        c.beta = 0;  // now the compiler knows it too
        store_rows<true>(c, top, left, sums);
    } else {
        store_rows<false>(c, top, left, sums);
    }
}
