// A bitonic sort of each row. Stage s turns sorted runs of 2^(s-1) entries into sorted runs of 2^s,
// in s steps. The steps compare entries whose positions differ in bit s-1, then s-2, ... then 0.
//
// A thread that holds the 8 entries whose positions differ in three neighbouring bits can do three
// steps in registers. That is a pass, and it takes a third of the loads, stores and barriers.
#include "entries.cuh"

constexpr int STEPS = 3, HELD = 1 << STEPS;

// The step for one bit of a thread's own entries. They go down where `i & down_at`, or else all if
// `down`.
template <class Entry>
__device__ void step(Entry (&held)[HELD], int bit, bool down, int down_at = 0) {
#pragma unroll
    for (int i = 0; i < HELD; i++) {
        if (i >> bit & 1) continue;
        Entry a = held[i], b = held[i | 1 << bit];
        bool swap = (a > b) != (down || i & down_at);
        held[i] = swap ? b : a, held[i | 1 << bit] = swap ? a : b;
    }
}

// The pass that does the steps for the bits just below `top`.
struct Pass {
    int low, steps;
    __device__ Pass(int top) : low(max(top - STEPS, 0)), steps(top - low) {}

    // The position of a thread's first entry: its number, with three zero bits let in at `low`.
    template <class Index> __device__ Index first(Index thread) const {
        return (thread >> low << (low + STEPS)) | (thread & ((Index(1) << low) - 1));
    }

    template <class Entry> __device__ void run(Entry (&held)[HELD], bool down) const {
        if (steps > 2) step(held, 2, down);
        if (steps > 1) step(held, 1, down);
        step(held, 0, down);
    }
};

// Runs go up and down in turn, except in the last stage, where each is a whole row. The one with
// the row's last value always goes up. So the padding after it never moves, and most of it can be
// left out.
__device__ bool goes_down(unsigned position, unsigned length, int stage, int last_stage) {
    return stage < last_stage && (position ^ (length - 1)) >> stage & 1;
}

// Whichever three bits a pass takes, this order spreads the entries of a warp over all the banks.
__device__ unsigned slot(unsigned position) { return position ^ (position >> 3 & 15); }

// Does all the steps within chunks of 8 entries per thread, in shared memory. With `top` 0 it
// starts from x, and does the stages up to `stage`, 3 at least. Otherwise it finishes `stage` from
// the bit below `top`.
// Launch: a power of two of threads, from 16; one block per chunk; shared memory for a chunk.
template <class T>
__global__ void __launch_bounds__(512)
    sort_chunks(Rows<T> rows, typename Rows<T>::Entry* unfinished, int stage, int top) {
    using Entry = typename Rows<T>::Entry;
    extern __shared__ __align__(16) unsigned char memory[];
    Entry* chunk = reinterpret_cast<Entry*>(memory);
    size_t start = size_t(blockIdx.x) * blockDim.x * HELD;
    if (rows.rank_of(start) >= rows.length) return;  // a chunk of nothing but padding

#pragma unroll
    for (int i = 0; i < HELD; i++) {
        unsigned position = i * blockDim.x + threadIdx.x;
        chunk[slot(position)] = top ? unfinished[start + position] : rows.load(start + position);
    }
    for (int now = top ? stage : STEPS; now <= stage; now++)
        for (int bits = top ? top : now; bits > 0; bits -= STEPS) {
            Pass pass(bits);
            unsigned first = pass.first(threadIdx.x), slots[HELD] = {slot(first)};
#pragma unroll
            for (int bit = 0; bit < STEPS; bit++)  // slot(a ^ b) is slot(a) ^ slot(b)
#pragma unroll
                for (int i = 0; i < 1 << bit; i++)
                    slots[i | 1 << bit] = slots[i] ^ slot(1 << pass.low << bit);

            Entry held[HELD];
            __syncthreads();  // other threads held these entries before
#pragma unroll
            for (int i = 0; i < HELD; i++) held[i] = chunk[slots[i]];
            if (now == STEPS)
                step(held, 0, false, 2), step(held, 1, false, 4),
                    step(held, 0, false, 4);  // stages 1 and 2
            pass.run(held, goes_down(start + first, rows.length, now, rows.bits));
#pragma unroll
            for (int i = 0; i < HELD; i++) chunk[slots[i]] = held[i];
        }
    __syncthreads();  // the entries change hands once more, so that the stores coalesce
#pragma unroll
    for (int i = 0; i < HELD; i++) {
        unsigned position = i * blockDim.x + threadIdx.x;
        if (stage == rows.bits) rows.deliver(start + position, chunk[slot(position)]);
        else unfinished[start + position] = chunk[slot(position)];
    }
}

// One pass between entries that are too far apart for a chunk. The end of a launch is the barrier.
// Of each piece only the first `length` entries are there, which make whole chunks.
// Launch: exactly one thread per 8 entries.
template <class Entry>
__global__ void sort_far(Entry* entries, unsigned length, int stage, int last_stage, int top) {
    Pass pass(top);
    size_t first = pass.first(size_t(blockIdx.x) * blockDim.x + threadIdx.x);
    auto is_there = [&](int i) {
        return (first & ((1u << last_stage) - 1)) + (i << pass.low) < length;
    };
    Entry held[HELD], padding = {~decltype(Entry::place)(0), ~decltype(Entry::key)(0)};
#pragma unroll
    for (int i = 0; i < HELD; i++)
        held[i] = is_there(i) ? entries[first + (size_t(i) << pass.low)] : padding;
    pass.run(held, goes_down(first, length, stage, last_stage));
#pragma unroll
    for (int i = 0; i < HELD; i++)
        if (is_there(i)) entries[first + (size_t(i) << pass.low)] = held[i];
}
