// What both tensor-core kernels need besides their instructions and their epilogue.
#pragma once

// PTX instructions take a shared memory address as a 32-bit offset, not as a generic pointer.
__device__ unsigned shared_address(const void* pointer) {
    unsigned address;
    asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }"
        : "=r"(address)
        : "l"(pointer));
    return address;
}

// Broadcasting from lane 0 tells the compiler that a value is the same in all lanes of the warp. It
// can then keep the value in a uniform register, and knows that a branch on it does not diverge.
__device__ int warp_uniform(int value) { return __shfl_sync(0xffffffff, value, 0); }

// Threadblock swizzling, or rasterisation: tiles of c are numbered down groups of GROUP_M rows, not
// along whole rows. The resident blocks then cover a squarer part of c, and hit more often in L2.
//
//       0  2  4  6
//       1  3  5  7      with GROUP_M = 2
//       8 10 12 14
//       9 11 13 15
constexpr int GROUP_M = 8;

struct TileIndex { int row, col; };

__device__ TileIndex swizzled_tile(int index, int tiles_m, int tiles_n) {
    int first_row = index / (GROUP_M * tiles_n) * GROUP_M;
    int index_in_group = index - first_row * tiles_n;
    int group_rows = min(GROUP_M, tiles_m - first_row);  // the last group may be short
    return {first_row + index_in_group % group_rows, index_in_group / group_rows};
}
