// The instructions of hopper.cu, each as a function. Only Hopper (sm_90a) has them all.
#pragma once
#include "../array/numbers.cuh"
#include "common.cuh"

// A cluster is a group of blocks that run together, and can reach each other's shared memory.
__device__ void cluster_sync() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// An mbarrier is a barrier in shared memory, where arriving and waiting are separate. A phase of it
// completes once all its arrivals, and all the bytes that it was told to expect, have come.
struct MBarrier {
    unsigned long long state;

    __device__ void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                     :
                     : "r"(shared_address(this)), "r"(arrivals)
                     : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __device__ void arrive_and_expect(int bytes) {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                     :
                     : "r"(shared_address(this)), "r"(bytes)
                     : "memory");
    }
    // Arrives at this barrier's counterpart in the block of that rank in the cluster.
    __device__ void arrive_in_block(int rank) {
        asm volatile(
            "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1; "
            "mbarrier.arrive.shared::cluster.b64 _, [remote]; }"
            :
            : "r"(shared_address(this)), "r"(rank)
            : "memory");
    }
    // The hardware knows a phase only by its parity. Phase -1 counts as complete from the start.
    __device__ void wait(unsigned phase) {
        unsigned is_complete = 0;
        while (!is_complete)
            asm volatile(
                "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
                "selp.u32 %0, 1, 0, p; }"
                : "=r"(is_complete)
                : "r"(shared_address(this)), "r"(phase % 2)
                : "memory");
    }
};

// The Tensor Memory Accelerator (TMA) copies a box, a rectangle of a matrix, into shared memory by
// itself. A tensor map, from the driver's cuTensorMapEncodeTiled, describes the matrix and the box.
struct alignas(128) TensorMap {
    unsigned long long opaque[16];
    const __half* data;  // unused here, but it tells a gl.Graph which memory to keep
};

// Our boxes are 64 x 64 float16s, with the 128-byte swizzle: a row is 8 chunks of 16 bytes, and
// chunk i is stored at i ^ (row % 8). The pattern goes by address, and repeats every 1,024 bytes.
//
//       row 0    0 1 2 3 4 5 6 7
//       row 1    1 0 3 2 5 4 7 6
//       ...
//       row 7    7 6 5 4 3 2 1 0
constexpr int BOX = 64, BOX_ROW_BYTES = 2 * BOX, BOX_BYTES = BOX * BOX_ROW_BYTES;
constexpr int SWIZZLE_BYTES = 8 * BOX_ROW_BYTES;

// Starts to copy the box at (x, y), where x is the contiguous index, with zeros beyond the edges of
// the matrix. Its bytes count towards the phase of `barrier`.
__device__ void tma_load(unsigned target, const TensorMap& map, int x, int y, MBarrier& barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {%2, %3}], [%4];"
        :
        : "r"(target), "l"(&map), "r"(x), "r"(y), "r"(shared_address(&barrier))
        : "memory");
}

// The same, into the same place and barrier of both blocks of a cluster, for one read of L2.
__device__ void tma_load_multicast(unsigned target, const TensorMap& map, int x, int y,
                                   MBarrier& barrier) {
    constexpr unsigned short BOTH_BLOCKS = 0b11;
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
        :
        : "r"(target), "l"(&map), "r"(x), "r"(y), "r"(shared_address(&barrier)), "h"(BOTH_BLOCKS)
        : "memory");
}

// A matrix descriptor tells wgmma where its operand lies: here, 16 values of k from `k` on, in
// consecutive boxes. The address and the offsets are in units of 16 bytes.
//
//       bits   63..62         45..32                   29..16                  13..0
//              swizzle mode   stride byte offset:      leading byte offset:    start address
//                             to the next 8 rows       to the next box
template <bool K_MAJOR> __device__ unsigned long long matrix_descriptor(unsigned boxes, int k) {
    constexpr unsigned long long SWIZZLE_128_BYTES = 1, STRIDE = SWIZZLE_BYTES / 16;
    constexpr unsigned long long LEADING = K_MAJOR ? 1 : BOX_BYTES / 16;  // unused if K-major
    unsigned address = (boxes + k * (K_MAJOR ? 2 : BOX_ROW_BYTES)) & 0x3ffff;
    return address / 16 | LEADING << 16 | STRIDE << 32 | SWIZZLE_128_BYTES << 62;
}

// All 128 accumulators, as operands of inline PTX.
#define ACC_4(i) "+f"(acc[i]), "+f"(acc[i + 1]), "+f"(acc[i + 2]), "+f"(acc[i + 3])
#define ACC_16(i) ACC_4(i), ACC_4(i + 4), ACC_4(i + 8), ACC_4(i + 12)
#define ACC_64(i) ACC_16(i), ACC_16(i + 16), ACC_16(i + 32), ACC_16(i + 48)
#define ACC_128 ACC_64(0), ACC_64(64)

// A warpgroup, four consecutive warps, starts to multiply a (64 x 16) by b (16 x 256), straight
// from shared memory. Each warp gets 16 rows, laid out as in fragments.cuh. Unless `accumulate` is
// set, the product replaces what `acc` holds.
template <bool A_K_MAJOR, bool B_K_MAJOR>
__device__ void wgmma_m64n256k16(float (&acc)[128], unsigned a, unsigned b, int k,
                                 bool accumulate) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %130, 0; "
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
        "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
        "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
        "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
        "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
        "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, "
        "%110, %111, %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, "
        "%123, %124, %125, %126, %127"
        "}, %128, %129, p, 1, 1, %131, %132; }"  // a and b are scaled by 1, and maybe transposed
        : ACC_128
        : "l"(matrix_descriptor<A_K_MAJOR>(a, k)), "l"(matrix_descriptor<B_K_MAJOR>(b, k)),
          "r"(int(accumulate)), "n"(int(!A_K_MAJOR)), "n"(int(!B_K_MAJOR)));
}

// wgmma is asynchronous. A group of them begins with a fence, and ends with a commit.
__device__ void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until at most the newest PENDING groups are still in flight.
template <int PENDING> __device__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(PENDING) : "memory");
}

// Naming the accumulators keeps the compiler from reading them before the wait.
__device__ void wgmma_wait_all(float (&acc)[128]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" : ACC_128 : : "memory");
}
