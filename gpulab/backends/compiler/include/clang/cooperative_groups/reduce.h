// A reduction over a tile or a coalesced group. Every thread gets the result.
#pragma once
#include <cooperative_groups/scan.h>

namespace cooperative_groups {
template <class Group, class T, class Operation>
GPULAB_INLINE T reduce(const Group& group, T value, Operation combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}
}  // namespace cooperative_groups
