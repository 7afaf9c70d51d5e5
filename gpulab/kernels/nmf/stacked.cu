// An operand for gemm that appends a factor to X along M or N, with no copy of either.
// An update needs two products that share their other operand, and so gets both from one launch:
//   [X; H] H' = [X H'; H H']        W' [X, W] = [W'X, W'W]
#include "../matmul/gemm.cu"

template <class T, bool IS_K_MAJOR, int N> struct Stacked {
    static constexpr bool K_MAJOR = IS_K_MAJOR;
    static constexpr int VECTOR_WIDTH = N;
    using Element = T;
    struct Iterator {
        const T* first;
        int stride;
    };
    const T *x, *factor;
    int x_stride, factor_stride;
    int x_extent, rank;

    __device__ Iterator iterator(int i) const {
        if (i < x_extent) return {x + (K_MAJOR ? size_t(i) * x_stride : i), x_stride};
        int j = i - x_extent;
        j = j < rank ? j : 0;  // past the edge any index will do, as in Matrix
        return {factor + (K_MAJOR ? size_t(j) * factor_stride : j), factor_stride};
    }
    __device__ Iterator advance(Iterator it, int k) const {
        return {it.first + (K_MAJOR ? k : (long long)k * it.stride), it.stride};
    }
    __device__ AlignedVector<T, N> load(Iterator it) const { return vector_at<N>(it.first); }
};
