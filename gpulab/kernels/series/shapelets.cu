// The least root-mean-square difference between each shapelet and any window of each series.
// Launch: any. A thread takes a group of 4 shapelets and a stretch of one series at a time.
//
// Neighbouring windows have all but one point in common. So a thread slides along SPAN windows at
// once: each step loads one point and one value of each shapelet, and adds to 4 * SPAN sums.
#include "windows.cuh"

constexpr int GROUP = 4;  // shapelets per thread
constexpr int BUNDLE = 16;  // groups that neighbouring threads take

template <class T> struct alignas(16) Group { T at[GROUP]; };

// Lays the shapelets out as [bundle][point][group], so that each step of a warp is one coalesced
// load, and normalises them if there are `moments`. The last shapelet fills up the last bundle.
template <class T>
__global__ void bundle_shapelets(Windows<T> shapelets, const Moments<T>* moments, T* bundles,
                                 size_t size) {
    constexpr int ACROSS = BUNDLE * GROUP;
    for (size_t i = thread_number(); i < size; i += thread_count()) {
        size_t shapelet =
            min(i / ACROSS / shapelets.width * ACROSS + i % ACROSS, shapelets.series - 1);
        const T* points = shapelets[shapelet];
        T point = points[i / ACROSS % shapelets.width];
        bundles[i] = moments
                         ? (point - points[0] - moments[shapelet].shift) * moments[shapelet].scale
                         : point;
    }
}

// For SPAN windows from x on: the dot products with the shapelets, or else the squared differences.
template <bool DOT, int SPAN, class T>
__device__ void slide(const T* x, const Group<T>* group, int width, T (&sums)[SPAN][GROUP]) {
    // A normalised shapelet sums to 0, so moving a window up or down changes no dot product.
    // This point is in all the windows, and measuring from it keeps the products small.
    T origin = DOT ? x[SPAN - 1] : 0, points[SPAN];
#pragma unroll
    for (int w = 1; w < SPAN; w++) points[w] = x[w - 1] - origin;
#pragma unroll SPAN  // after SPAN steps every point is back in its register, so none has to be
                     // moved
    for (int k = 0; k < width; k++) {
#pragma unroll
        for (int w = 1; w < SPAN; w++) points[w - 1] = points[w];
        points[SPAN - 1] = x[SPAN - 1] - origin;
        Group<T> values = *group;
        x++, group += BUNDLE;
#pragma unroll
        for (int w = 0; w < SPAN; w++)
#pragma unroll
            for (int s = 0; s < GROUP; s++) {
                T a = points[w], b = values.at[s];
                sums[w][s] += DOT ? a * b : (a - b) * (a - b);
            }
    }
}

template <class T>
__device__ T normalized_squares(const T* window, Moments<T> moments, const T* shapelet, int width) {
    T sum = 0;
    for (int k = 0; k < width; k++) {
        T difference = (window[k] - window[0] - moments.shift) * moments.scale -
                       shapelet[size_t(k) * BUNDLE * GROUP];
        sum += difference * difference;
    }
    return sum;
}

// `out` is [stretch][series][shapelet]. SPAN is at most the width, and at most the number of
// windows.
//
// Normalised windows all have one norm, so the nearest has the largest dot product, which takes
// half the instructions of a distance. But a distance worked out from it would be inaccurate near
// 0. So the dot products only choose the window, and its distance is then summed point by point.
template <class T, bool NORMALIZE, int SPAN, int MOST_THREADS>
__global__ void __launch_bounds__(MOST_THREADS)
    nearest_windows(Windows<T> windows, const Moments<T>* moments, const Group<T>* bundles,
                    int shapelets, int stretch, T* out) {
    int groups = (shapelets - 1) / GROUP + 1, across = min(groups, BUNDLE),
        count = windows.per_series();
    size_t places = windows.series * ((count - 1) / stretch + 1);
    size_t jobs = places * across * ((groups - 1) / BUNDLE + 1);

    // Threads that run at the same time share a bundle, which therefore stays in the L1 cache.
    for (size_t job = thread_number(); job < jobs; job += thread_count()) {
        size_t bundle = job / across / places, place = job / across % places,
               series = place % windows.series;
        int first_shapelet = (bundle * BUNDLE + job % across) * GROUP,
            start = place / windows.series * stretch;
        const Group<T>* group = bundles + bundle * windows.width * BUNDLE + job % across;
        const T* x = windows.points + series * windows.length;
        const Moments<T>* of_x = NORMALIZE ? moments + series * count : nullptr;

        T least[GROUP], spoiled = 0;
        int nearest[GROUP];
#pragma unroll
        for (int s = 0; s < GROUP; s++) least[s] = INFINITY, nearest[s] = start;
        for (int next = start, end = start + min(stretch, count - start); next < end;
             next += SPAN) {
            int first = min(next, count - SPAN);  // it does no harm to see a window twice
            T sums[SPAN][GROUP] = {};
            slide<NORMALIZE>(x + first, group, windows.width, sums);
#pragma unroll
            for (int w = 0; w < SPAN; w++) {
                T scale = NORMALIZE ? of_x[first + w].scale : 0,
                  half_norm = scale == 0 ? 0 : T(0.5) * windows.width;
                if (NORMALIZE)
                    spoiled += 0 * scale;  // NaN loses every comparison, but must not get lost
#pragma unroll
                for (int s = 0; s < GROUP; s++) {
                    T score = NORMALIZE ? half_norm - scale * sums[w][s] : sums[w][s];
                    if (score < least[s] || (!NORMALIZE && score != score))
                        least[s] = score, nearest[s] = first + w;
                }
            }
        }
#pragma unroll
        for (int s = 0; s < GROUP; s++) {
            if (NORMALIZE)
                least[s] = spoiled + normalized_squares(x + nearest[s], of_x[nearest[s]],
                                                        group->at + s, windows.width);
            if (first_shapelet + s < shapelets)
                out[place * shapelets + first_shapelet + s] = sqrt(least[s] / windows.width);
        }
    }
}
