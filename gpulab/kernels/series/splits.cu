// How well a shapelet divides the series into near and far ones, at the best threshold.
// Launch: one thread per shapelet. Each row of `sorted` holds one shapelet's distances, in order.

// The entropy in bits of a set with these two kinds of member, times its size.
__device__ double weighted_entropy(double some, double others) {
    if (some == 0 || others == 0) return 0;
    return -some * log2(some / (some + others)) - others * log2(others / (some + others));
}

// The information gain about whether a series is of the shapelet's own class.
// order[shapelet][i] is the series that has the distance sorted[shapelet][i].
template <class T>
__global__ void information_gain(const T* sorted, const long long* order, const int* classes,
                                 const int* class_sizes, const int* own_classes, int shapelets,
                                 int series, double* gains) {
    int shapelet = blockIdx.x * blockDim.x + threadIdx.x;
    if (shapelet >= shapelets) return;
    sorted += size_t(shapelet) * series, order += size_t(shapelet) * series;
    int own = own_classes[shapelet], members = class_sizes[own], near_members = 0;

    double before = weighted_entropy(members, series - members), least = before;
    for (int near = 1; near < series; near++) {
        near_members += classes[order[near - 1]] == own;
        if (sorted[near] == sorted[near - 1]) continue;  // no threshold falls between equals
        int far_members = members - near_members;
        least = fmin(least, weighted_entropy(near_members, near - near_members) +
                                weighted_entropy(far_members, series - near - far_members));
    }
    gains[shapelet] = (before - least) / series;
}

struct Sums {
    double count, sum, squares;
    __device__ void add(double x, int sign) {
        count += sign, sum += sign * x, squares += sign * x * x;
    }
    __device__ double mean() const { return sum / count; }
    __device__ double deviation() const {
        return sqrt(fmax(squares / count - mean() * mean(), 0.0));
    }
};

// The room between the two sides, each taken to reach one standard deviation from its mean. It
// needs no labels. Each side must have `min_side` series, or else an outlier would win.
template <class T>
__global__ void gap_score(const T* sorted, int shapelets, int series, int min_side, double* gaps) {
    int shapelet = blockIdx.x * blockDim.x + threadIdx.x;
    if (shapelet >= shapelets) return;
    sorted += size_t(shapelet) * series;

    Sums near = {}, far = {};
    for (int i = 0; i < series; i++) far.add(sorted[i], 1);
    double widest = -INFINITY;
    for (int i = 0; i < series - min_side; i++) {
        near.add(sorted[i], 1), far.add(sorted[i], -1);
        if (near.count >= min_side)
            widest = fmax(widest, far.mean() - far.deviation() - near.mean() - near.deviation());
    }
    gaps[shapelet] = widest;
}
