// The least root-mean-square difference between each shapelet and any window of each series.
// Launch: any. A thread takes a group of 4 shapelets and a chunk of one series at a time.
//
// Neighbouring windows have all but one point in common. So a thread slides along SPAN windows at
// once: each step loads one point and one value of each shapelet, and adds to 4 * SPAN sums.
#include "windows.cuh"

constexpr int GROUP = 4;  // shapelets per thread
constexpr int TILE_GROUPS = 16;  // groups that neighbouring threads take

template <class T> struct alignas(16) Group { T at[GROUP]; };

// Packs the shapelets as [tile][point][group], so that each step of a warp is one coalesced
// load, and normalises them if there are `moments`. The last shapelet fills up the last tile.
template <class T>
__global__ void pack_shapelets(Windows<T> shapelets, const Moments<T>* moments, T* tiles,
                               size_t size) {
    constexpr int TILE_WIDTH = TILE_GROUPS * GROUP;
    for (size_t i = global_thread_index(); i < size; i += grid_size()) {
        size_t shapelet = min(i / TILE_WIDTH / shapelets.width * TILE_WIDTH + i % TILE_WIDTH,
                              shapelets.series - 1);
        const T* points = shapelets[shapelet];
        T point = points[i / TILE_WIDTH % shapelets.width];
        tiles[i] = moments ? (point - points[0] - moments[shapelet].shift) * moments[shapelet].scale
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
#pragma unroll SPAN  // after SPAN steps every point is back in its register, so none is moved
    for (int k = 0; k < width; k++) {
#pragma unroll
        for (int w = 1; w < SPAN; w++) points[w - 1] = points[w];
        points[SPAN - 1] = x[SPAN - 1] - origin;
        Group<T> values = *group;
        x++, group += TILE_GROUPS;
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
                       shapelet[size_t(k) * TILE_GROUPS * GROUP];
        sum += difference * difference;
    }
    return sum;
}

// `out` is [chunk][series][shapelet]. SPAN is at most the width, and at most the number of
// windows.
//
// Normalised windows all have one norm, so the nearest has the largest dot product, which takes
// half the instructions of a distance. But a distance worked out from it would be inaccurate near
// 0. So the dot products only choose the window, and its distance is then summed point by point.
template <class T, bool NORMALIZE, int SPAN, int MAX_THREADS>
__global__ void __launch_bounds__(MAX_THREADS)
    nearest_windows(Windows<T> windows, const Moments<T>* moments, const Group<T>* tiles,
                    int shapelets, int chunk, T* out) {
    int groups = (shapelets - 1) / GROUP + 1, groups_per_tile = min(groups, TILE_GROUPS);
    int count = windows.per_series();
    size_t chunks = windows.series * ((count - 1) / chunk + 1);  // of all series together
    size_t work_items = chunks * groups_per_tile * ((groups - 1) / TILE_GROUPS + 1);

    // Threads that run at the same time share a tile, which therefore stays in the L1 cache.
    for (size_t item = global_thread_index(); item < work_items; item += grid_size()) {
        size_t group_in_tile = item % groups_per_tile, tile = item / groups_per_tile / chunks;
        size_t out_row = item / groups_per_tile % chunks, series = out_row % windows.series;
        int first_shapelet = (tile * TILE_GROUPS + group_in_tile) * GROUP;
        int start = out_row / windows.series * chunk;
        const Group<T>* group = tiles + tile * windows.width * TILE_GROUPS + group_in_tile;
        const T* x = windows.points + series * windows.length;
        const Moments<T>* x_moments = NORMALIZE ? moments + series * count : nullptr;

        T least[GROUP], nan_or_zero = 0;
        int nearest[GROUP];
#pragma unroll
        for (int s = 0; s < GROUP; s++) least[s] = INFINITY, nearest[s] = start;
        for (int next = start, end = start + min(chunk, count - start); next < end; next += SPAN) {
            int first = min(next, count - SPAN);  // it does no harm to see a window twice
            T sums[SPAN][GROUP] = {};
            slide<NORMALIZE>(x + first, group, windows.width, sums);
#pragma unroll
            for (int w = 0; w < SPAN; w++) {
                T scale = NORMALIZE ? x_moments[first + w].scale : 0;
                T half_norm = scale == 0 ? 0 : T(0.5) * windows.width;
                // NaN loses every comparison, but must not get lost.
                if (NORMALIZE) nan_or_zero += 0 * scale;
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
                least[s] = nan_or_zero + normalized_squares(x + nearest[s], x_moments[nearest[s]],
                                                            group->at + s, windows.width);
            if (first_shapelet + s < shapelets)
                out[out_row * shapelets + first_shapelet + s] = sqrt(least[s] / windows.width);
        }
    }
}
