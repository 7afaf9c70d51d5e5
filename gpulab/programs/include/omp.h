// What timing code takes from OpenMP. As with nvcc's defaults, `#pragma omp` starts no threads.
#pragma once

#include <sys/time.h>

static inline double omp_get_wtime(void) {
    struct timeval now;
    gettimeofday(&now, 0);
    return now.tv_sec + now.tv_usec * 1e-6;
}
static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
