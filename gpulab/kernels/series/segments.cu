// PAA, the mean of each segment of each window, and SAX, which turns those means into symbols.
// Launch: any. A thread takes a segment at a time.
#include "windows.cuh"

// Stretch the window to width * segments units. Then a point is `segments` units long, a segment is
// `width` units long, and the share of a point that lies in a segment is a whole number.
template <class T>
__device__ double segment_mean(const T* window, int width, int segment, int segments,
                               double origin) {
    long long start = 1ll * segment * width, end = start + width;
    double sum = 0;
    for (long long point = start / segments; point * segments < end; point++) {
        int share = min(end, (point + 1) * segments) - max(start, point * segments);
        sum += share * (window[point] - origin);
    }
    return sum / width;
}

template <class T> __global__ void paa(Windows<T> windows, int segments, T* means) {
    for (size_t i = thread_number(); i < windows.count() * segments; i += thread_count())
        means[i] = segment_mean(windows[i / segments], windows.width, i % segments, segments, 0);
}

// Normalising the mean of a segment gives the same as the mean of the normalised points.
// Without `moments`, nothing is normalised.
template <class T>
__global__ void sax(Windows<T> windows, const Moments<double>* moments, int segments,
                    const double* cutoffs, int alphabet, int* symbols) {
    for (size_t i = thread_number(); i < windows.count() * segments; i += thread_count()) {
        const T* window = windows[i / segments];
        double mean =
            segment_mean(window, windows.width, i % segments, segments, moments ? window[0] : 0);
        if (moments) mean = (mean - moments[i / segments].shift) * moments[i / segments].scale;

        int low = 0,
            high = alphabet - 1;  // a binary search for the number of cutoffs below the mean
        while (low < high) {
            int middle = low + (high - low) / 2;
            if (cutoffs[middle] < mean) low = middle + 1;
            else high = middle;
        }
        symbols[i] = low;
    }
}
