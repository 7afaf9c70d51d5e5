// Gather and scatter: out = x[indices] and x[indices] = values, for any number of index arrays
// among axes of any strides. They only move data, so a Word is any type of the right size.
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

// The first blocks also check the bounds, so the host can go on long before the kernel ends.
// `bad_blocks` holds null pointers if the indices are known to be right.
// Launch: any block; one block per blockDim.x * ITEMS elements of the selection.
template <class Word, class S>
__global__ void gather(const Word* x, S selection, Word* out, Readback bad_blocks) {
    using Index = typename S::Index;
    Index first = Index(blockIdx.x) * blockDim.x * ITEMS + threadIdx.x, size = selection.shape.size;
    bool is_outside = false;
    Word words[ITEMS];
#pragma unroll
    for (int n = 0; n < ITEMS; n++) {
        Index i = first + n * blockDim.x;
        auto place = selection.shape.coordinates(i < size ? i : 0);  // no branch: the loads overlap
        words[n] = x[selection.offset_of(place, is_outside)];
    }

    Index indices = selection.index_shape.size;
    if (bad_blocks.tally && first - Index(threadIdx.x) < indices) {
        if (indices < size) {  // or else the loads above have met each index once
#pragma unroll
            for (int n = 0; n < ITEMS; n++) {
                Index i = min(first + n * Index(blockDim.x), indices - 1);
                selection.offset_of(selection.index_shape.coordinates(i), is_outside);
            }
        }
        report(bad_blocks, is_outside, (indices - 1) / Index(blockDim.x * ITEMS) + 1);
    }
#pragma unroll
    for (int n = 0; n < ITEMS; n++) {
        Index i = first + n * blockDim.x;
        if (i < size) out[i] = words[n];
    }
}

// Looks at the indices before a scatter. Of several writes to one place, NumPy keeps the last,
// while a GPU would keep any. So the writes meet in a hash table with open addressing, in which
// each place has an entry: the number, from 1, of its latest write so far. Of two writes that meet,
// the earlier is marked as overwritten, which in any order leaves only the last unmarked.
// The table has 2^bits entries, or is null to check only the bounds. It and the flags start at
// zero.
// Launch: one thread per element of the selection.
template <class Entry, class S>
__global__ void inspect_indices(S selection, Entry* table, int bits, bool* is_overwritten,
                                Readback bad_blocks) {
    using Index = typename S::Index;
    Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    bool has_write = i < selection.shape.size, is_outside = false;
    auto target_of = [&](Index write) {
        return selection.offset_of(selection.shape.coordinates(write), is_outside);
    };
    Index target = has_write ? target_of(i) : 0;
    if (bad_blocks.tally) report(bad_blocks, is_outside, gridDim.x);
    if (!table || !has_write) return;

    Entry mine = i + 1;
    size_t slot = target * 0x9e3779b97f4a7c15ull >> (64 - bits);  // Fibonacci hashing
    while (Entry other = atomicCAS(&table[slot], Entry(0), mine)) {
        if (target_of(other - 1) == target) {
            is_overwritten[min(mine, atomicMax(&table[slot], mine)) - 1] = true;
            return;
        }
        slot = (slot + 1) & ((size_t(1) << bits) - 1);
    }
}

// Writes nothing if `inspect_indices` found a bad index. Both of its outputs may be null.
// `values` is an operand of operands.cuh: Strided, or a Number.
// Launch: as for gather.
template <class Word, class S, class Values>
__global__ void scatter(Word* x, S selection, Values values,
                        typename S::template Operand<const bool> is_overwritten,
                        Readback bad_blocks) {
    if (bad_blocks.tally && bad_blocks.total()) return;
    using Index = typename S::Index;
    Index first = Index(blockIdx.x) * blockDim.x * ITEMS + threadIdx.x, size = selection.shape.size;
    bool is_outside = false, is_wanted[ITEMS];
    Index offsets[ITEMS];
    Word words[ITEMS];
#pragma unroll
    for (int n = 0; n < ITEMS; n++) {
        Index i = first + n * blockDim.x;
        auto place = selection.shape.coordinates(i < size ? i : 0);
        offsets[n] = selection.offset_of(place, is_outside);
        words[n] = values.at(place);
        is_wanted[n] = i < size && !(is_overwritten.array && is_overwritten.at(place));
    }
#pragma unroll
    for (int n = 0; n < ITEMS; n++)
        if (is_wanted[n]) x[offsets[n]] = words[n];
}
