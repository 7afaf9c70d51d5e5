// A thread's way through its segment, for a block as in segments.cuh.
#pragma once

// Calls use(i, load(i)) for each of its elements. With one load at a time, a block on a long row
// would mostly wait for memory, so ITEMS loads come first, and overlap.
template <int ITEMS, class Load, class Use>
__device__ void for_each_element(int length, Load load, Use use) {
    int i = threadIdx.y, step = blockDim.y;
    for (; i + (ITEMS - 1) * step < length; i += ITEMS * step) {
        decltype(load(0)) items[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; n++) items[n] = load(i + n * step);
#pragma unroll
        for (int n = 0; n < ITEMS; n++) use(i + n * step, items[n]);
    }
#pragma unroll 4
    for (; i < length; i += step) use(i, load(i));
}
