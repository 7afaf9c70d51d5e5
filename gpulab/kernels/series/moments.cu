// The mean and the standard deviation of every window.
// Launch: any. A thread takes a window at a time.
#include "windows.cuh"

template <class T, class Out>
__global__ void window_moments(Windows<T> windows, Moments<Out>* moments) {
    for (size_t i = global_thread_index(); i < windows.count(); i += grid_size()) {
        const T* window = windows[i];
        // Measured from a point of the window, the mean is never large beside the spread. So one
        // pass is accurate, and the variance of a constant window is exactly 0.
        double origin = windows.origin(window), sum = 0, squares = 0;
        int count = 0;
        for (int k = 0; k < windows.width; k++) {
            if (windows.is_masked(window + k)) continue;
            double step = window[k] - origin;
            sum += step, squares += step * step, count++;
        }
        double shift = sum / count, variance = squares / count - shift * shift;
        moments[i] = {Out(shift), Out(variance <= 0 ? 0 : 1 / sqrt(variance))};
    }
}
