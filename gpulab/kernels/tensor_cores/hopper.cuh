// The instructions that only Hopper (sm_90a) has, each as a function.
#pragma once
#include "fragments.cuh"

// What the driver's cuTensorMapEncodeTiled says of a matrix, for the copy engine (TMA).
struct alignas(128) TensorMap {
    unsigned long long opaque[16];
    const __half* first;  // unused here, but it tells a gl.Graph which memory to keep
};

// A barrier in shared memory. A round ends when all its threads, and all expected bytes, have
// arrived.
struct Barrier {
    unsigned long long state;

    __device__ void init(int threads) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(threads)
                     : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __device__ void arrive_and_expect(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }
    // At the barrier of the same name in that block of the cluster.
    __device__ void arrive_in(int block) {
        asm volatile(
            "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::
                "r"(shared_address(this)),
            "r"(block)
            : "memory");
    }
    // Rounds are told apart only by being even or odd. Round -1 counts as over from the start.
    __device__ void wait_for(unsigned round) {
        unsigned is_over = 0;
        while (!is_over)
            asm volatile(
                "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                : "=r"(is_over)
                : "r"(shared_address(this)), "r"(round % 2)
                : "memory");
    }
};

__device__ void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Starts to copy the box at (x, y) to `target`, with zeros beyond the matrix's edges. Its bytes
// count at `barrier`.
__device__ void copy_box(unsigned target, const TensorMap& map, int x, int y, Barrier& barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::
            "r"(target),
        "l"(&map), "r"(x), "r"(y), "r"(shared_address(&barrier))
        : "memory");
}
__device__ void copy_box_to_both_blocks(unsigned target, const TensorMap& map, int x, int y,
                                        Barrier& barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::
            "r"(target),
        "l"(&map), "r"(x), "r"(y), "r"(shared_address(&barrier)), "h"((unsigned short)3)
        : "memory");
}

// Tells wgmma where 16 values of k lie, in boxes of 64 x 64 halves as the copy engine leaves them:
// 8 KiB from box to box, 1 KiB from 8 rows to the next, and each row of 128 bytes swizzled.
template <bool ALONG_K> __device__ unsigned long long describe(unsigned boxes, int k) {
    unsigned address = (boxes + k * (ALONG_K ? 2 : 128)) & 0x3ffff;
    return address / 16 | (ALONG_K ? 1ull : 8192 / 16) << 16 | 1024ull / 16 << 32 | 1ull << 62;
}

#define SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SUMS_32(i)                                                                           \
    SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12), SUMS_4(i + 16), SUMS_4(i + 20), \
        SUMS_4(i + 24), SUMS_4(i + 28)
#define SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96)

// Four warps together start to multiply 64 x 16 by 16 x 256, straight from shared memory.
template <bool A_ALONG_K, bool B_ALONG_K>
__device__ void wgmma(float (&sums)[128], unsigned a, unsigned b, int k, bool adds) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
        "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
        "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
        "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
        "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
        "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
        "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
        "}, %128, %129, p, 1, 1, %131, %132; }"
        : SUMS
        : "l"(describe<A_ALONG_K>(a, k)), "l"(describe<B_ALONG_K>(b, k)), "r"(int(adds)),
          "n"(int(!A_ALONG_K)), "n"(int(!B_ALONG_K)));
}
__device__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
__device__ void wait_for_all_but_the_last_products() {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}
__device__ void wait_for(float (&sums)[128]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
}
