// The gradient of y = softmax(x), for each segment: dx = y (dy - sum(dy y)). A larger logit raises
// its own probability, and lowers every other in proportion, which gives the sum.
// Launch: a block as in segments.cuh, and blocks that cover the segments. All are laid out alike.
#include "../array/segments.cuh"
#include "batched_loads.cuh"

template <class T, class Real>
__global__ void __launch_bounds__(MAX_THREADS)
    softmax_backward(const T* __restrict__ dy, const T* __restrict__ y, T* __restrict__ dx,
                     Segments segments) {
    long long segment = my_segment(), start = segments.start_of(segment);
    int length = segment < segments.count ? segments.length : 0;
    struct Pair { T dy, y; };
    auto at = [&](int i) { return start + i * segments.stride; };
    auto load = [&](int i) { return Pair{dy[at(i)], y[at(i)]}; };

    Real sum = 0;
    for_each_element<8>(length, load,
                        [&](int, Pair p) { sum += convert<Real>(p.dy) * convert<Real>(p.y); });
    sum = all_reduce(sum, [](Real a, Real b) { return a + b; });

    // These loads mostly hit in a cache.
    for_each_element<8>(length, load, [&](int i, Pair p) {
        dx[at(i)] = convert<T>(convert<Real>(p.y) * (convert<Real>(p.dy) - sum));
    });
}
