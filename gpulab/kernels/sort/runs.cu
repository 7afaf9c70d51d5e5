// Run-length encoding of a sorted array, which gives its distinct values. Each warp goes through a
// chunk, twice: `count_runs` sums it up, and `encode_runs` learns from the summaries of the earlier
// chunks where its own output goes. There are few chunks, so that takes no scan of its own.
// Launch: blocks of whole warps, one warp per chunk.
#include "../array/block_sum.cuh"
#include "../array/numbers.cuh"
#include "../array/readback.cuh"

constexpr int ITEMS = 8;  // loads that a thread has in flight

struct alignas(8) Summary { unsigned runs, last_start; };

__device__ unsigned my_chunk() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

template <class T> struct Sorted {
    const T* x;
    long long size, chunk;  // a chunk is a multiple of 32 * ITEMS
    bool equal_nan;

    __device__ bool starts_run(T before, T value) const {
        using Work = typename std::conditional<is_same<T, __half>, float, T>::type;
        Work a = convert<Work>(before), b = convert<Work>(value);
        return !(a == b) & ((a == a) | !equal_nan);  // only NaN comes after a NaN
    }

    // Calls visit(i, starts_run, summary) for each element of this warp's chunk. The summary is of
    // all the elements before i, if the one given is of those before the chunk.
    template <class Visit> __device__ Summary walk(Summary summary, Visit visit) const {
        unsigned lane = threadIdx.x % 32;
        long long end = min((my_chunk() + 1) * chunk, size);
        for (long long first = my_chunk() * chunk; first < end; first += 32 * ITEMS) {
            bool starts[ITEMS];
#pragma unroll
            for (int n = 0; n < ITEMS; n++) {
                // With no branch, the loads overlap.
                long long i = first + 32 * n + lane, at = min(i, end - 1);
                starts[n] = (starts_run(x[max(at - 1, 0ll)], x[at]) | (i == 0)) & (i < end);
            }
#pragma unroll
            for (int n = 0; n < ITEMS; n++) {
                unsigned base = first + 32 * n, votes = __ballot_sync(~0u, starts[n]);
                auto after = [&](unsigned lanes) -> Summary {
                    if (!lanes) return summary;
                    return {summary.runs + __popc(lanes), base + 31 - __clz(lanes)};
                };
                unsigned lower_lanes = (1u << lane) - 1;
                if (base + lane < end) visit(base + lane, starts[n], after(votes & lower_lanes));
                summary = after(votes);
            }
        }
        return summary;
    }
};

template <class T> __global__ void count_runs(Sorted<T> sorted, Summary* summaries, Readback runs) {
    Summary summary = sorted.walk({0, 0}, [](unsigned, bool, Summary) {});
    bool is_first_lane = threadIdx.x % 32 == 0;
    if (is_first_lane) summaries[my_chunk()] = summary;
    unsigned in_block = block_sum(is_first_lane ? summary.runs : 0);
    if (threadIdx.x == 0) runs.add(in_block, gridDim.x);
}

// `order` says where each element was before the sort. For each run, `firsts` gets that place of
// its first element, and `counts` its length. `inverse` gets each element's run, at that place.
// Any of these three may be null.
template <class T, class Value>
__global__ void encode_runs(Sorted<T> sorted, const Summary* summaries, const long long* order,
                            Value* values, long long* firsts, long long* inverse,
                            long long* counts) {
    Summary earlier = {0, 0};
    auto add = [&](unsigned runs, unsigned last_start) {
        earlier = {earlier.runs + runs, max(earlier.last_start, last_start)};
    };
#pragma unroll 8
    for (unsigned other = threadIdx.x % 32; other < my_chunk(); other += 32)
        add(summaries[other].runs, summaries[other].last_start);
    for (int bit = 16; bit > 0; bit /= 2)
        add(__shfl_xor_sync(~0u, earlier.runs, bit), __shfl_xor_sync(~0u, earlier.last_start, bit));

    sorted.walk(earlier, [&](unsigned i, bool starts_run, Summary before) {
        unsigned run = before.runs + starts_run - 1;
        if (inverse) inverse[order[i]] = run;
        if (starts_run) {
            values[run] = convert<Value>(sorted.x[i]);
            if (firsts) firsts[run] = order[i];
            if (counts && run > 0) counts[run - 1] = i - before.last_start;
        }
        if (counts && i == sorted.size - 1)
            counts[run] = sorted.size - (starts_run ? i : before.last_start);
    });
}
