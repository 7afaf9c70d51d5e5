// Folds many lines of an array at once, each into one value per part. With more than one part, a
// second launch folds those. No atomics are used, so the result is the same on every run.
// Launch: block THREADS, with `parts` blocks for every THREADS / along lines.
#include "operations.cuh"

constexpr int THREADS = 256;

// A reduction says what an element starts as, and how two states are combined.
template <class Combine, class T, class Prepare = Positive> struct Fold {
    using State = T;
    State nothing;
    template <class In> __device__ State start(In x, long long) const {
        if constexpr (is_complex<In> && !is_same<Prepare, Positive>) return Prepare{}(x);
        else return Prepare{}(convert<T>(x));
    }
    __device__ State combine(State a, State b) const { return Combine{}(a, b); }
};

// The sum of x[k] * weights[k]: a dot product, or with many lines a matrix times a vector.
template <class T, class Weight> struct Dot {
    using State = T;
    State nothing;
    const Weight* weights;
    long long stride;
    __device__ State start(Weight x, long long k) const {
        return convert<T>(x) * convert<T>(weights[k * stride]);
    }
    __device__ State combine(State a, State b) const { return a + b; }
};

// The first place of the best value. As in NumPy, NaN beats everything.
template <class IsBetter, class T> struct Find {
    struct State {
        T value;
        long long place;
    };
    State nothing;
    template <class In> __device__ State start(In x, long long k) const {
        return {convert<T>(x), k};
    }
    __device__ State start(State found, long long) const { return found; }
    __device__ static bool beats(T a, T b) { return IsBetter{}(a, b) || (a != a && b == b); }
    __device__ State combine(State a, State b) const {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.place < a.place) ? b : a;
    }
};

// Line number n starts at n / inner * outer_stride + n % inner * inner_stride.
struct Lines {
    long long count, inner, outer_stride, inner_stride;
    long long length, stride;
};

// `along` threads share a line. `across` neighbouring threads take neighbouring lines: when those
// lie side by side in memory, as columns do, that is what makes the reads coalesce.
template <class Reduction, class In>
__global__ void reduce(Reduction reduction, const In* __restrict__ x, Lines lines,
                       typename Reduction::State* out, int across, int along, int parts,
                       int part_length) {
    __shared__ typename Reduction::State states[THREADS];
    int t = threadIdx.x, lane = t / across % along, part = blockIdx.x % parts;
    long long line = (long long)(blockIdx.x / parts) * (THREADS / along) +
                     t / across / along * across + t % across;

    auto state = reduction.nothing;
    if (line < lines.count) {
        x += line / lines.inner * lines.outer_stride + line % lines.inner * lines.inner_stride;
        long long first = (long long)part * part_length;
        int length = min((long long)part_length, lines.length - first);
#pragma unroll 8
        for (int k = lane; k < length; k += along)
            state =
                reduction.combine(state, reduction.start(x[(first + k) * lines.stride], first + k));
    }

    for (int half = along / 2; half > 0; half /= 2) {
        if (lane >= half && lane < 2 * half) states[t] = state;
        __syncthreads();  // the lower half reads what the upper half wrote
        if (lane < half) state = reduction.combine(state, states[t + half * across]);
    }
    if (lane == 0 && line < lines.count) out[line * parts + part] = state;
}
