// The epilogue of the tensor-core kernels. Both mma and wgmma spread each 16 x 8 tile of c over a
// warp. A lane's share is its accumulator fragment, of four registers:
//
//                  column   0 1   2 3   4 5   6 7
//       row 0               lane 0    1     2     3      registers 0 and 1
//       row 1                    4    5     6     7
//       ...
//       row 7                   28   29    30    31
//       rows 8 to 15        the same lanes again         registers 2 and 3
#pragma once
#include "../matmul/epilogue.cuh"

// Stores a warp's 16 rows from (top, left) on. `acc` holds the fragments from left to right.
//
// A lane's two columns are only 4 bytes of float16. So neighbouring lanes first swap registers of
// two fragments. Each then has four consecutive columns, and a row's stores fill a 32-byte sector:
//
//                 one fragment       the next
//       before    0 0 1 1 2 2 3 3    0 0 1 1 2 2 3 3      the lane of each column in row 0
//       after     0 0 0 0 2 2 2 2    1 1 1 1 3 3 3 3
template <bool IS_INTERIOR, class C, int COUNT>
__device__ void store_rows(const C& c, int top, int left, const float (&acc)[COUNT]) {
    constexpr int WIDTH = C::VECTOR_WIDTH;
    int lane = threadIdx.x % 32;
    bool is_odd = lane % 2;
#pragma unroll
    for (int i = 0; i < COUNT; i += 8)  // two fragments, which span 16 columns
#pragma unroll
        for (int row_half = 0; row_half < 2; row_half++) {  // rows 0 to 7, then 8 to 15
            AlignedVector<float, 4> columns;
#pragma unroll
            for (int n = 0; n < 2; n++) {
                float first = acc[i + 2 * row_half + n], second = acc[i + 4 + 2 * row_half + n];
                float received = __shfl_xor_sync(0xffffffff, is_odd ? first : second, 1);
                columns.at[n] = is_odd ? received : first;
                columns.at[n + 2] = is_odd ? second : received;
            }
            int row = top + lane / 4 + 8 * row_half;
            int col = left + 2 * i + 8 * is_odd + lane % 4 / 2 * 4;
#pragma unroll
            for (int n = 0; n < 4; n += WIDTH) {
                AlignedVector<float, WIDTH> values;
#pragma unroll
                for (int v = 0; v < WIDTH; v++) values.at[v] = columns.at[n + v];
                if (IS_INTERIOR || (row < c.rows && col + n < c.cols))
                    c.store(row, col + n, values);
            }
        }
}

// The tensor cores are idle during the epilogue, so the usual case gets a fast path with no guards.
template <class C, int COUNT>
__device__ void store_fragments(C c, int top, int left, const float (&acc)[COUNT]) {
    if (c.beta == 0 && top + 16 <= c.rows && left + 2 * COUNT <= c.cols) {
        c.beta = 0;  // now the compiler knows it too, and drops the loads of c
        store_rows<true>(c, top, left, acc);
    } else {
        store_rows<false>(c, top, left, acc);
    }
}
