// Finds promising shapelets without measuring a distance. Windows of a similar shape have similar
// SAX words, and with a few letters masked they have the same word. This is called random
// projection, and counting the words is cheap.
// Launch: one thread per window along x. For count_words, one mask per block along y.

constexpr int LETTERS = 4;  // the alphabet

struct Words {
    const int* symbols;  // [series][window][segment]
    const int* unmasked;  // [mask][unmasked_count]: the segments that each mask leaves unmasked
    size_t windows;  // of all series together
    int per_series, segments, masks, unmasked_count;
    int vocabulary;  // the number of possible words: LETTERS ^ unmasked_count

    __device__ int masked(size_t window, int mask) const {
        const int *letters = symbols + window * segments, *kept = unmasked + mask * unmasked_count;
        int word = 0;
        for (int i = 0; i < unmasked_count; i++) word = word * LETTERS + letters[kept[i]];
        return word;
    }
};

// Counts the series that hold each masked word, in counts[class][mask][word] and in
// totals[mask][word]. `seen` has a bit for each series, mask and word. All three start as zeros.
__global__ void count_words(Words words, const int* classes, unsigned* seen, int* counts,
                            int* totals) {
    size_t window = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (window >= words.windows) return;
    size_t series = window / words.per_series, table = size_t(words.masks) * words.vocabulary;
    size_t word = size_t(blockIdx.y) * words.vocabulary + words.masked(window, blockIdx.y);

    size_t flag = series * table + word;
    unsigned bit = 1u << flag % 32;
    if (atomicOr(&seen[flag / 32], bit) & bit) return;  // another window of this series came first
    atomicAdd(&counts[classes[series] * table + word], 1);
    atomicAdd(&totals[word], 1);
}

// A window scores if its words are common in its own class, and rare in the others. If all series
// are of one class, it scores if its words are in about half of them.
__global__ void score_words(Words words, const int* classes, const int* class_sizes,
                            const int* counts, const int* totals, float* scores) {
    size_t window = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (window >= words.windows) return;
    int own = classes[window / words.per_series];
    float members = class_sizes[own], others = words.windows / words.per_series - class_sizes[own];
    float score = 0;

    for (int mask = 0; mask < words.masks; mask++) {
        size_t word = size_t(mask) * words.vocabulary + words.masked(window, mask);
        int inside = counts[size_t(own) * words.masks * words.vocabulary + word];
        float share = inside / members;
        score += others > 0 ? share - (totals[word] - inside) / others : share * (1 - share);
    }
    scores[window] = score / words.masks;
}
