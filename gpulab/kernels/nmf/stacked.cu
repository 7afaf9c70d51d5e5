// An operand for gemm that has the lines of a factor after those of X, with no copy of either.
// An update needs two products that share their other operand, and so gets both from one launch:
//   [X; H] H' = [X H'; H H']        W' [X, W] = [W'X, W'W]
#include "../matmul/gemm.cu"

template <class T, bool K_IS_FASTEST, int N> struct Stacked {
    static constexpr bool ALONG_K = K_IS_FASTEST;
    static constexpr int WIDTH = N;
    using Element = T;
    struct Line {
        const T* first;
        int stride;
    };
    const T *x, *factor;
    int x_stride, factor_stride;
    int x_lines, rank;

    __device__ Line line(int i) const {
        if (i < x_lines) return {x + (ALONG_K ? size_t(i) * x_stride : i), x_stride};
        int j = i - x_lines;
        j = j < rank ? j : 0;  // past the edge any line will do, since those sums are never stored
        return {factor + (ALONG_K ? size_t(j) * factor_stride : j), factor_stride};
    }
    __device__ Line skip(Line line, int k) const {
        return {line.first + (ALONG_K ? k : (long long)k * line.stride), line.stride};
    }
    __device__ AlignedVector<T, N> fetch(Line line) const { return vector_at<N>(line.first); }
};
