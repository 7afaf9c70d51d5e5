// PAA, the mean of each segment of each window, and SAX, which turns those means into symbols.
// Launch: any. A thread takes a segment at a time.
#include "windows.cuh"

// Stretch the window to width * segments units. Then a point is `segments` units long, a segment is
// `width` units long, and the share of a point that lies in a segment is a whole number.
template <class T>
__device__ double segment_mean(const Windows<T>& windows, const T* window, int segment,
                               int segments, double origin) {
    long long start = 1ll * segment * windows.width, end = start + windows.width;
    double sum = 0;
    int weights = 0;
    for (long long point = start / segments; point * segments < end; point++) {
        if (windows.is_masked(window + point)) continue;
        int weight = min(end, (point + 1) * segments) - max(start, point * segments);
        sum += weight * (window[point] - origin), weights += weight;
    }
    return sum / weights;
}

template <class T> __global__ void paa(Windows<T> windows, int segments, T* means) {
    for (size_t i = global_thread_index(); i < windows.count() * segments; i += grid_size())
        means[i] = segment_mean(windows, windows[i / segments], i % segments, segments, 0);
}

// Normalising the mean of a segment gives the same as the mean of the normalised points.
// Without `moments`, nothing is normalised.
template <class T>
__global__ void sax(Windows<T> windows, const Moments<double>* moments, int segments,
                    const double* cutoffs, int alphabet, int* symbols) {
    for (size_t i = global_thread_index(); i < windows.count() * segments; i += grid_size()) {
        const T* window = windows[i / segments];
        double origin = moments ? windows.origin(window) : 0;
        double mean = segment_mean(windows, window, i % segments, segments, origin);
        if (moments) mean = (mean - moments[i / segments].shift) * moments[i / segments].scale;

        // A binary search for the number of cutoffs below the mean.
        int low = 0, high = alphabet - 1;
        while (low < high) {
            int middle = low + (high - low) / 2;
            if (cutoffs[middle] < mean) low = middle + 1;
            else high = middle;
        }
        symbols[i] = low;
    }
}
