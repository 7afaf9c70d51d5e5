// Scatter: x[indices] = values. As in NumPy, nothing is written if an index is out of bounds, and
// of several writes to one place the last is kept, where a GPU would keep any. So the indices are
// inspected first. There, what one index selects, such as a whole row, counts as one write.
#include "selection.cuh"

// The writes meet in a hash table with open addressing, in which each place has an entry: the
// number, from 1, of its latest write so far. Of two writes that meet, the earlier is marked as
// overwritten, which in any order leaves only the last unmarked.
template <class Entry> struct Conflicts {
    Entry* table;  // null if no writes can conflict
    int bits;  // the table has 2^bits entries. They and the flags start at zero
    bool* is_overwritten;

    template <class S> __device__ void enter(const S& writes, typename S::Index i) const {
        auto target_of = [&](typename S::Index write) {
            bool is_outside = false;
            return writes.offset_of(writes.shape.coordinates(write), is_outside);
        };
        auto target = target_of(i);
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
};

// `Values` is an operand of operands.cuh: Strided, or a Number.
template <class Word, class S, class Values> struct Assignment {
    using Index = typename S::Index;
    Word* x;
    S selection;
    Values values;
    typename S::Place flag_strides;

    // A block stores blockDim.x * ITEMS elements. `is_overwritten` may be null.
    __device__ void store(const bool* is_overwritten) const {
        Index first = Index(blockIdx.x) * blockDim.x * ITEMS + threadIdx.x;
        Index size = selection.shape.size, offsets[ITEMS];
        bool is_outside = false, is_wanted[ITEMS];
        Word words[ITEMS];
#pragma unroll
        for (int n = 0; n < ITEMS; n++) {
            Index i = first + n * blockDim.x;
            auto place = selection.shape.coordinates(i < size ? i : 0);
            offsets[n] = selection.offset_of(place, is_outside);
            words[n] = values.at(place);
            is_wanted[n] = i < size && !(is_overwritten && is_overwritten[flag_strides.dot(place)]);
        }
#pragma unroll
        for (int n = 0; n < ITEMS; n++)
            if (is_wanted[n]) x[offsets[n]] = words[n];
    }
};

// `bad_blocks` holds null pointers if the indices are known to be right, here and below.
// Launch: one thread per write.
template <class Entry, class S>
__global__ void inspect_writes(S writes, Conflicts<Entry> conflicts, Readback bad_blocks) {
    auto i = typename S::Index(blockIdx.x) * blockDim.x + threadIdx.x;
    bool has_write = i < writes.shape.size, is_outside = false;
    if (has_write) writes.offset_of(writes.shape.coordinates(i), is_outside);
    if (bad_blocks.tally) report(bad_blocks, is_outside, gridDim.x);
    if (has_write && conflicts.table) conflicts.enter(writes, i);
}

// Launch: any block; blocks that cover the selection.
template <class A>
__global__ void scatter(A assignment, const bool* is_overwritten, Readback bad_blocks) {
    if (!bad_blocks.tally || !bad_blocks.total()) assignment.store(is_overwritten);
}

// Both in one launch. If the writes are few, each block can afford to inspect them all for itself.
// Launch: as for scatter; shared memory for the table and the flags, unless `bits` is 0.
template <class A, class S>
__global__ void __launch_bounds__(1024)
    inspect_and_scatter(A assignment, S writes, int bits, Readback bad_blocks) {
    extern __shared__ unsigned table[];
    int count = writes.shape.size, words = bits ? (1 << bits) + (count + 3) / 4 : 0;
    for (int word = threadIdx.x; word < words; word += blockDim.x) table[word] = 0;
    bool is_outside = false;
#pragma unroll 4
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        writes.offset_of(writes.shape.coordinates(i), is_outside);
    bool is_bad = __syncthreads_or(is_outside);  // by which the table is clear, too
    if (bad_blocks.tally && blockIdx.x == 0 && threadIdx.x == 0) bad_blocks.add(is_bad, 1);
    if (is_bad) return;

    Conflicts<unsigned> conflicts = {};
    if (bits) {
        conflicts = {table, bits, reinterpret_cast<bool*>(table + (1 << bits))};
        for (int i = threadIdx.x; i < count; i += blockDim.x) conflicts.enter(writes, i);
        __syncthreads();  // any thread may have set any flag
    }
    assignment.store(conflicts.is_overwritten);
}
