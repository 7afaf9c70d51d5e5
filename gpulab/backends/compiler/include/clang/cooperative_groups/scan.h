// Scans over a tile or a coalesced group, and the operations that they and reduce() take.
#pragma once
#include <cooperative_groups.h>

namespace cooperative_groups {
#define GPULAB_OPERATION(name, result)                                \
    template <class T> struct name {                                  \
        GPULAB_INLINE T operator()(T a, T b) const { return result; } \
    };
GPULAB_OPERATION(plus, a + b)
GPULAB_OPERATION(less, b < a ? b : a)
GPULAB_OPERATION(greater, a < b ? b : a)
GPULAB_OPERATION(bit_and, a & b)
GPULAB_OPERATION(bit_or, a | b)
GPULAB_OPERATION(bit_xor, a ^ b)

template <class Group, class T, class Operation = plus<T>>
GPULAB_INLINE T inclusive_scan(const Group& group, T value, Operation combine = {}) {
    for (unsigned step = 1; step < group.size(); step *= 2) {
        T earlier = group.shfl_up(value, step);
        if (group.thread_rank() >= step) value = combine(earlier, value);
    }
    return value;
}

template <class Group, class T, class Operation = plus<T>>
GPULAB_INLINE T exclusive_scan(const Group& group, T value, Operation combine = {}) {
    T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() == 0 ? T{} : earlier;
}
}  // namespace cooperative_groups
