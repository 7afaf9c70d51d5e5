// A segmented reduction: each segment of an array, such as a row or a column, becomes one value.
// A long segment is split among several blocks, and a second launch reduces their partial results.
// No atomics are used, so the result is the same on every run.
// Launch: block THREADS, with blocks_per_segment blocks per THREADS / threads_per_segment segments.
#include "operations.cuh"

constexpr int THREADS = 256;

// A reduction has an identity, turns element k into a state, and combines two states.
template <class Combine, class T, class Transform = Identity> struct TransformReduce {
    using State = T;
    State identity;
    template <class In> __device__ State transform(In x, long long) const {
        if constexpr (is_complex<In> && !is_same<Transform, Identity>) return Transform{}(x);
        else return Transform{}(convert<T>(x));
    }
    __device__ State combine(State a, State b) const { return Combine{}(a, b); }
};

// The sum of x[k] * weights[k]: a dot product, or with many segments a matrix times a vector.
template <class T, class Weight> struct Dot {
    using State = T;
    State identity;
    const Weight* weights;
    long long stride;
    __device__ State transform(Weight x, long long k) const {
        return convert<T>(x) * convert<T>(weights[k * stride]);
    }
    __device__ State combine(State a, State b) const { return a + b; }
};

// argmin or argmax: the first index of the best value. As in NumPy, NaN beats everything.
template <class IsBetter, class T> struct ArgReduce {
    struct State {
        T value;
        long long index;
    };
    State identity;
    template <class In> __device__ State transform(In x, long long k) const {
        return {convert<T>(x), k};
    }
    __device__ State transform(State partial, long long) const { return partial; }
    __device__ static bool beats(T a, T b) { return IsBetter{}(a, b) || (a != a && b == b); }
    __device__ State combine(State a, State b) const {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
    }
};

// Segment n starts at n / inner * outer_stride + n % inner * inner_stride.
struct Segments {
    long long count, inner, outer_stride, inner_stride;
    long long length, stride;
};

// How the threads share the work. `interleave` consecutive threads take consecutive segments: when
// those lie side by side in memory, as columns do, that is what makes the reads coalesce.
//
//   interleave = 2, threads_per_segment = 2:   thread    0 1 2 3   4 5 6 7
//                                              group     0 0 0 0   1 1 1 1
//                                              segment   0 1 0 1   2 3 2 3
//                                              rank      0 0 1 1   0 0 1 1
struct Split {
    int interleave, threads_per_segment, blocks_per_segment;
    int chunk;  // the elements of a segment that one block takes
};

template <class Reduction, class In>
__global__ void reduce(Reduction reduction, const In* __restrict__ x, Segments segments,
                       typename Reduction::State* out, Split split) {
    __shared__ typename Reduction::State states[THREADS];
    auto [interleave, threads_per_segment, blocks_per_segment, chunk] = split;
    int t = threadIdx.x;
    int rank = t / interleave % threads_per_segment;  // among the threads of its segment
    int group = t / interleave / threads_per_segment;
    int chunk_index = blockIdx.x % blocks_per_segment;
    long long first_segment =
        (long long)(blockIdx.x / blocks_per_segment) * (THREADS / threads_per_segment);
    long long segment = first_segment + group * interleave + t % interleave;

    auto state = reduction.identity;
    if (segment < segments.count) {
        long long outer = segment / segments.inner, inner = segment % segments.inner;
        x += outer * segments.outer_stride + inner * segments.inner_stride;
        long long first = (long long)chunk_index * chunk;
        int length = min((long long)chunk, segments.length - first);
#pragma unroll 8
        for (int k = rank; k < length; k += threads_per_segment) {
            In element = x[(first + k) * segments.stride];
            state = reduction.combine(state, reduction.transform(element, first + k));
        }
    }

    // A tree reduction among the threads of each segment.
    for (int half = threads_per_segment / 2; half > 0; half /= 2) {
        if (rank >= half && rank < 2 * half) states[t] = state;
        __syncthreads();  // the lower half reads what the upper half wrote
        if (rank < half) state = reduction.combine(state, states[t + half * interleave]);
    }
    if (rank == 0 && segment < segments.count)
        out[segment * blocks_per_segment + chunk_index] = state;
}
