// The elements that any number of index arrays choose, among axes of any strides. gather.cu and
// scatter.cu only move them, so a Word there is any type of the right size.
#pragma once
#include "numbers.cuh"
#include "operands.cuh"
#include "readback.cuh"

constexpr int ITEMS = 4;  // per thread, a block apart, so that several loads are in flight

// Chooses among the `length` entries along an axis of x, which lie `stride` apart.
template <class Index, int DIMS> struct IndexArray {
    Strided<const long long, Index, DIMS> indices;
    Index length, stride;
};

// The elements of x[indices]. Its axes come from x, which then has a stride along them, or from
// the index arrays, which then have one.
template <class I, int DIMS, int ARRAYS> struct Selection {
    using Index = I;
    using Place = Axes<Index, DIMS>;
    template <class T> using Operand = Strided<T, Index, DIMS>;
    Shape<Index, DIMS> shape;
    Shape<Index, DIMS> index_shape;  // with a length of 1 where no index changes
    Place strides;
    IndexArray<Index, DIMS> arrays[ARRAYS];

    // Where an element lies in x. An index that is out of bounds is noted, and counts as 0.
    __device__ Index offset_of(Place place, bool& is_outside) const {
        Index offset = 0;
#pragma unroll
        for (int axis = 0; axis < DIMS; axis++) offset += place.along[axis] * strides.along[axis];
#pragma unroll
        for (int a = 0; a < ARRAYS; a++) {
            long long index = arrays[a].indices.at(place);
            if (index < 0) index += arrays[a].length;
            bool is_inside = index >= 0 && index < arrays[a].length;
            offset += is_inside ? Index(index) * arrays[a].stride : 0;
            is_outside |= !is_inside;
        }
        return offset;
    }
};

// For all threads of each of `blocks` blocks. The host hears how many of them met a bad index.
__device__ void report(Readback bad_blocks, bool is_outside, unsigned blocks) {
    bool is_bad = __syncthreads_or(is_outside);
    if (threadIdx.x == 0) bad_blocks.add(is_bad, blocks);
}
