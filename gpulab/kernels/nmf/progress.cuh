// How far a factorisation has come. This lives on the device, which decides for itself when to
// stop: the host queues many steps at a time, and those after the last one change neither factor.
#pragma once

constexpr int REMEMBERED = 32, SHARES = 16;

struct Progress {
    double recent[REMEMBERED];  // the loss after step s is in recent[s % REMEMBERED]
    double
        shares[SHARES];  // of the newest estimate of the loss, one from each block of estimate_loss
    double x_squared, least;  // |X|^2, and the estimate above which it can be trusted
    long long steps, is_done;

    __device__ double estimate() const {
        double sum = x_squared;
#pragma unroll
        for (int block = 0; block < SHARES; block++) sum += shares[block];
        return sum;
    }
};
