// Each row of logits as probabilities, with the most likely class and its probability.
// Launch: one thread per row, which suits the few classes of a classifier.
__global__ void softmax(const float* logits, float* probabilities, long long* labels,
                        float* confidences, int rows, int classes) {
    size_t row = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const float* x = logits + row * classes;

    int best = 0;
    for (int i = 1; i < classes; i++)
        if (x[i] > x[best]) best = i;

    // expf(1000) overflows. With the largest logit subtracted, every exponent is at most 0.
    float sum = 0;
    for (int i = 0; i < classes; i++) sum += expf(x[i] - x[best]);
    for (int i = 0; i < classes; i++) probabilities[row * classes + i] = expf(x[i] - x[best]) / sum;
    labels[row] = best;
    confidences[row] = 1 / sum;
}
